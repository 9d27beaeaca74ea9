"""Holds what the roles of one process share, and runs their jobs: in a loop, periodically, or in a subprocess."""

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
from graphstore.runtime.retry import retry_unavailable
from graphstore.store import Store, Transaction

log = logging.getLogger("enwalk")

Job = Callable[[], object]
"""A role is a list of jobs, each of which runs on a thread of its own until the service stops."""

_LEASE_SECONDS = 60
"""Every periodic job is safe to do twice at once, so one that outlasts its lease only wastes work."""
_SECONDS_AFTER_FAILURE = 60


@dataclass(frozen=True)
class ServiceContext:
    """Holds the store and the settings of a running service, and the event that stops it."""

    store: Store
    settings: Settings
    stop: Event
    open_store: Callable[[], Store]

    def in_subprocess(self, work: Work, every_second: Callable[[], object] = lambda: None) -> object:
        """Run work on the whole graph in a process of its own. Return its result, or None if the service stops."""
        return run_in_subprocess(work, self.open_store, self.settings, self.stop, every_second)

    def repeat(self, step: Callable[[], float]) -> None:
        """Call `step` until the service stops, waiting out any outage. Each call returns the seconds until the next."""
        while not self.stop.is_set():
            self.stop.wait(retry_unavailable(step, self.stop))

    def periodic(
        self, name: str, work: Job, rest: float, is_due: Callable[[Transaction], bool] = lambda _: True
    ) -> Job:
        """Return a job that does the work whenever it is due, and rests at least so many seconds between checks.

        One process at a time does it, and it takes at most a tenth of that process's time.
        """
        lease = Lease(name, _LEASE_SECONDS)

        def step() -> float:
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
            return max(pause, 9 * (time.monotonic() - began))

        return partial(self.repeat, step)
