"""What the roles of one process share, and their two ways to run a job: periodically, and in a subprocess."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from threading import Event

from enwalk.service.subprocesses import Work, run_in_subprocess
from enwalk.settings import Settings
from graphstore.records.lease import Lease
from graphstore.runtime.errors import EnwalkError
from graphstore.store import Store, Transaction

log = logging.getLogger("enwalk")

_LEASE_SECONDS = 60
"""Every periodic job is safe to do twice at once, so one that outlasts its lease only wastes work."""
_SECONDS_AFTER_FAILURE = 60


@dataclass(frozen=True)
class ServiceContext:
    """The store and the settings of a running service, and the event that stops it."""

    store: Store
    settings: Settings
    stop: Event
    open_store: Callable[[], Store]

    def in_subprocess(self, work: Work, every_second: Callable[[], object] = lambda: None) -> object:
        """Run work on the whole graph in a process of its own. Return its result, or None if the service stops."""
        return run_in_subprocess(work, self.open_store, self.settings, self.stop, every_second)

    def periodic(
        self, name: str, work: Callable[[], object], rest: float, is_due: Callable[[Transaction], bool] = lambda _: True
    ) -> Callable[[], None]:
        """Return a job that does the work whenever it is due, and rests at least so many seconds between looks.

        One process at a time does it, and it takes at most a tenth of that process's time.
        """
        return partial(self._repeat, name, work, rest, is_due)

    def _repeat(
        self, name: str, work: Callable[[], object], rest: float, is_due: Callable[[Transaction], bool]
    ) -> None:
        lease = Lease(name, _LEASE_SECONDS)
        while not self.stop.is_set():
            began, pause = time.monotonic(), rest
            try:
                if self.store.read(is_due) and self.store.write(lease.acquire):
                    try:
                        work()
                    finally:
                        self.store.write(lease.release)
            except (EnwalkError, OSError) as error:
                log.error("%s failed, and will be tried again: %s", name, error)
                pause = _SECONDS_AFTER_FAILURE
            self.stop.wait(max(pause, 9 * (time.monotonic() - began)))
