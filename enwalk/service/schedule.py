"""Runs the walker role. It retrains when that is due, in a subprocess, and never twice at once."""

import logging
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial

from cronsim import CronSim, CronSimError

from detector.registry.last_training import LAST_TRAINING, TRAINING_LEASE, LastTraining
from enwalk.operations import training
from enwalk.review import times
from enwalk.service.context import Job, ServiceContext
from enwalk.settings import Settings
from enwalk.settings.parsing import parse_seconds
from graphstore.records.lease import Lease, LeaseLost
from graphstore.records.totals import totals
from graphstore.runtime.errors import EnwalkError, Unavailable, UsageError
from graphstore.runtime.threads import cpu_count
from graphstore.store import Store, Transaction

log = logging.getLogger("enwalk.walker")

_LEASE_SECONDS = 15
_SECONDS_AFTER_FAILURE = 300


@dataclass(frozen=True)
class Schedule:
    """Says when a training is due: at a time, or after so many new `labels`."""

    when: str
    """An interval such as 6h, or a cron expression in UTC."""
    labels: int

    def __post_init__(self) -> None:
        self.after(datetime.now(UTC))

    def after(self, last: datetime) -> datetime:
        """Return the time of the first scheduled training after this one."""
        when = self.when.strip().lower()
        try:
            if when[-1:].isalpha() and len(when.split()) < 5:
                if (interval := timedelta(seconds=parse_seconds(when))) > timedelta(0):
                    return last + interval
                raise ValueError
            return next(CronSim(when, last))
        except (ValueError, OverflowError, CronSimError, StopIteration):
            allowed = "an interval such as 6h, or a cron expression"
            raise UsageError(f'retrain must be {allowed}, but it is "{self.when}".') from None

    def is_due(self, last: LastTraining | None, now: LastTraining) -> bool:
        """Return whether to train now.

        One training makes up for all that were missed, and a young store is trained on again each time that it doubles.
        """
        if last is None:
            return now.accounts > now.labels or now.accounts > 1
        on_time = self.after(times.to_datetime(last.time)) <= times.to_datetime(now.time)
        enough = min(self.labels, max(5, last.labels)) if last.labels < 100 * self.labels else last.labels // 100
        return on_time or now.labels - last.labels >= enough or now.accounts >= 2 * last.accounts + 100


def walker_job(context: ServiceContext) -> Job:
    """Return the job that checks every second whether a training is due, and runs it under a lease."""
    store, schedule = context.store, Schedule(context.settings.retrain, context.settings.retrain_labels)
    lease = Lease(TRAINING_LEASE, _LEASE_SECONDS)

    def is_due(tx: Transaction) -> bool:
        counts = totals(tx)
        return schedule.is_due(LAST_TRAINING.get(tx), LastTraining.now(tx)) and counts["follows"] + counts["tweets"] > 0

    def step() -> float:
        pause = 1
        if not store.read(is_due) or not store.write(lease.acquire):
            return pause
        try:
            if store.read(is_due):  # Another walker may have finished one while this one asked for the lease.
                log.info("Retraining.")
                if outcome := context.in_subprocess(_retrain, lambda: store.write(lease.fence)):
                    log.info("%s", outcome)
        except LeaseLost:
            return pause
        except Unavailable:
            raise
        except EnwalkError as error:
            log.error("Retraining failed: %s", error)
            pause = _SECONDS_AFTER_FAILURE
        store.write(lease.release)
        return pause

    return partial(context.repeat, step)


def _retrain(store: Store, settings: Settings) -> str:
    version = training.train(store, settings, threads=max(1, cpu_count() - 1)).version
    return f"Model {version.name} is " + (f"not promoted: {version.objection}." if version.objection else "promoted.")
