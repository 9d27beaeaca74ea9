"""The detector role: one process at a time watches accounts and delivers alerts, and any others stand by."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from threading import Event
from typing import TYPE_CHECKING

from detector.registry.checksums import UnusableModel
from enwalk.alerting import sinks
from enwalk.alerting.delivery import DeliveryWorker
from enwalk.alerting.suspects import SuspectScan
from enwalk.alerting.watcher import LiveScorer, threshold
from enwalk.service.monitoring import Monitor
from enwalk.service.periodic_jobs import PeriodicJob
from enwalk.service.subprocesses import run_in_subprocess
from graphstore.records import watchlist
from graphstore.records.lease import Lease, LeaseLost
from graphstore.runtime.errors import EnwalkError
from graphstore.runtime.retry import retry_unavailable
from ingest.live.bluesky import ProfileFetcher

if TYPE_CHECKING:
    from enwalk.project import Enwalk

log = logging.getLogger("enwalk.detector")

_LEASE_SECONDS = 10
_IDLE = 0.05


class Detection:
    def __init__(self, project: "Enwalk", monitor: Monitor, stop: Event) -> None:
        settings, self._store, self._monitor, self._stop = project.settings, project.store, monitor, stop
        outlets = sinks.configured(settings)
        self._lease, self._held_until, self._announced = Lease("detector", _LEASE_SECONDS), 0.0, ""
        self._renewed = False
        """Whether the lease has been renewed since the store was last told that the watchlist is being read."""
        names = [sink.name for sink in outlets]
        profiles = ProfileFetcher(settings.bluesky_url) if settings.bluesky_url else None
        self._watcher = LiveScorer(
            self._store, project.models, project.policy(), names, fence=self._lease.fence, profiles=profiles
        )
        scan = SuspectScan(self._watcher)
        self._scan = PeriodicJob("Queueing suspects", partial(run_in_subprocess, _scan, settings, stop), 1, scan.is_due)
        self._couriers = [
            DeliveryWorker(self._store, sink, settings.alerts_per_hour, self._watcher.policy.allowed)
            for sink in outlets
            if not settings.shadow
        ]

    def jobs(self) -> list[Callable[[], object]]:
        """Each sink has a thread, so that one that is down holds up nothing else."""
        deliveries = (partial(self._repeat, partial(self._deliver, courier)) for courier in self._couriers)
        return [self._watch, partial(self._scan.repeat, self._store, self._stop), *deliveries]

    def _watch(self) -> None:
        try:
            self._repeat(self._score)
        finally:
            with suppress(EnwalkError):
                self._store.write(self._lease.release)

    def _repeat(self, step: Callable[[], bool]) -> None:
        while not self._stop.is_set():
            if not retry_unavailable(step, self._stop):
                self._stop.wait(_IDLE)

    def _deliver(self, courier: DeliveryWorker) -> bool:
        return time.monotonic() < self._held_until and courier.step(self._stop)

    def _score(self) -> bool:
        if (now := time.monotonic()) > self._held_until - _LEASE_SECONDS * 0.7:
            if not self._store.write(self._lease.take):
                return self._stop.wait(1)
            self._held_until = now + _LEASE_SECONDS
            self._renewed = True
        try:
            if self._renewed and self._watcher.model():
                self._store.write(watchlist.note_reader)
                self._announce()
                self._renewed = False
            done = self._watcher.step()
        except LeaseLost:
            self._held_until = 0
            return False
        except UnusableModel as error:  # An erasure or a training may replace it, so the other roles go on.
            log.error("Scoring waits for a model: %s", error)
            return self._stop.wait(_LEASE_SECONDS / 2)
        if done:
            self._monitor.scored(len(done.scores), done.queued_at, [alert.outward for alert in done.alerts])
            for alert in filter(lambda alert: alert.outward, done.alerts):
                log.info("Alert %s: a score of %.3f.", alert.id, alert.score)
        return done is not None

    def _announce(self) -> None:
        if (loaded := self._watcher.model()) and loaded[0] != self._announced:
            self._announced, line = loaded[0], threshold(loaded[1], self._watcher.policy)
            if line is None:
                log.warning(
                    "Model %s has no threshold that its labels support, so only the review queue fills.", loaded[0]
                )
            else:
                log.info("Model %s alerts from a score of %.3f.", loaded[0], line)


def _scan(project: "Enwalk") -> None:
    SuspectScan(LiveScorer(project.store, project.models, project.policy())).run(project.snapshot())
