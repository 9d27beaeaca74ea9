"""Small jobs that recur. One process at a time does each, and none takes more than a tenth of its time."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from threading import Event
from typing import TYPE_CHECKING

from graphstore.records.lease import Lease
from graphstore.runtime.errors import EnwalkError
from graphstore.store import Store, Transaction

if TYPE_CHECKING:
    from enwalk.project import Enwalk

log = logging.getLogger("enwalk")

_LEASE_SECONDS = 60
"""Every chore is safe to do twice at once, so one that outlasts its lease only wastes work."""
_AFTER_FAILURE = 60


@dataclass(frozen=True)
class PeriodicJob:
    name: str
    work: Callable[[], object]
    rest: float
    """The least number of seconds between looks."""
    is_due: Callable[[Transaction], bool] = lambda _: True

    def repeat(self, store: Store, stop: Event) -> None:
        lease = Lease(self.name, _LEASE_SECONDS)
        while not stop.is_set():
            began, rest = time.monotonic(), self.rest
            try:
                if store.read(self.is_due) and store.write(lease.take):
                    try:
                        self.work()
                    finally:
                        store.write(lease.release)
            except (EnwalkError, OSError) as error:
                log.error("%s failed, and will be tried again: %s", self.name, error)
                rest = _AFTER_FAILURE
            stop.wait(max(rest, 9 * (time.monotonic() - began)))


def of_any_role(project: "Enwalk", stop: Event) -> list[PeriodicJob]:
    from enwalk.operations import erasure, retention
    from enwalk.review import times

    chores = [PeriodicJob("Erasing", lambda: erasure.finish(project, stop), 1, erasure.is_unfinished)]
    if retention.is_set(project.settings):
        chores.append(
            PeriodicJob(
                "Ageing out", lambda: retention.age_out(project.store, project.settings, times.now(), stop), 3_600
            )
        )
    return chores
