"""The walker role: retrains when it is due, in another process, never twice at once."""

import logging
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from threading import Event
from typing import TYPE_CHECKING

from cronsim import CronSim, CronSimError

from detector.registry.last_training import WALKER, LastTraining
from enwalk.service.subprocesses import run_in_subprocess
from enwalk.settings.durations import seconds
from graphstore.records.lease import Lease, LeaseLost
from graphstore.records.totals import totals
from graphstore.runtime.errors import EnwalkError, Unavailable, UsageError
from graphstore.runtime.retry import retry_unavailable
from graphstore.runtime.threads import cores
from graphstore.store import Transaction

if TYPE_CHECKING:
    from enwalk.project import Enwalk

log = logging.getLogger("enwalk.walker")

_LEASE_SECONDS = 15
_AFTER_FAILURE = 300


@dataclass(frozen=True)
class Schedule:
    when: str
    """An interval such as 6h, or a cron expression in UTC."""
    labels: int

    def __post_init__(self) -> None:
        self.after(datetime.now(UTC))

    def after(self, last: datetime) -> datetime:
        when = self.when.strip().lower()
        try:
            if when[-1:].isalpha() and len(when.split()) < 5:
                if (interval := timedelta(seconds=seconds(when))) > timedelta(0):
                    return last + interval
                raise ValueError
            return next(CronSim(when, last))
        except (ValueError, OverflowError, CronSimError, StopIteration):
            raise UsageError(
                f'retrain must be an interval such as 6h, or a cron expression, but it is "{self.when}".'
            ) from None

    def is_due(self, last: LastTraining | None, now: LastTraining) -> bool:
        """However many runs were missed, one makes up for them. A young store retrains as it doubles."""
        if last is None:
            return now.accounts > now.labels or now.accounts > 1
        on_time = self.after(datetime.fromtimestamp(last.time / 1e6, UTC)).timestamp() * 1e6 <= now.time
        enough = min(self.labels, max(5, last.labels)) if last.labels < 100 * self.labels else last.labels // 100
        return on_time or now.labels - last.labels >= enough or now.accounts >= 2 * last.accounts + 100


class Scheduler:
    def __init__(self, project: "Enwalk") -> None:
        self._project = project
        self._schedule = Schedule(project.settings.retrain, project.settings.retrain_labels)
        self._lease = Lease(WALKER, _LEASE_SECONDS)

    def run(self, stop: Event) -> None:
        while not stop.is_set():
            retry_unavailable(lambda: self._step(stop), stop)
            stop.wait(1)

    def _due(self, tx: Transaction) -> bool:
        counts = totals(tx)
        return (
            self._schedule.is_due(LastTraining.noted(tx), LastTraining.now(tx))
            and counts["follows"] + counts["tweets"] > 0
        )

    def _step(self, stop: Event) -> None:
        store = self._project.store
        if not store.read(self._due) or not store.write(self._lease.take):
            return
        try:
            # Another walker may have finished one while this one asked for the lease.
            failed = store.read(self._due) and not self._train(stop)
        except LeaseLost:
            return
        store.write(self._lease.release)
        if failed:
            stop.wait(_AFTER_FAILURE)

    def _train(self, stop: Event) -> bool:
        log.info("Retraining.")
        store, settings = self._project.store, self._project.settings
        try:
            outcome = run_in_subprocess(_retrain, settings, stop, meanwhile=lambda: store.write(self._lease.fence))
        except Unavailable:
            raise
        except EnwalkError as error:
            log.error("Retraining failed: %s", error)
            return False
        if outcome:
            log.info("%s", outcome)
        return bool(outcome)


def _retrain(project: "Enwalk") -> str:
    version = project.train(threads=max(1, cores() - 1)).version
    return f"Model {version.name} is " + (f"not promoted: {version.objection}." if version.objection else "promoted.")
