"""Runs the detector role. One process at a time scores accounts and delivers alerts, and any others stand by."""

import logging
import time
from contextlib import suppress
from functools import partial

from detector.registry.packed import UnusableModel
from enwalk.alerting import sinks, suspects
from enwalk.alerting.delivery import DeliveryWorker
from enwalk.alerting.live_scorer import LiveScorer
from enwalk.operations.training import scan_for_suspects
from enwalk.service.context import Job, ServiceContext
from enwalk.service.monitoring import Monitor
from graphstore.records import watchlist
from graphstore.records.lease import Lease, LeaseLost
from graphstore.runtime.errors import EnwalkError
from ingest.live.bluesky import ProfileFetcher

log = logging.getLogger("enwalk.detector")

_LEASE_SECONDS = 10
_IDLE_SECONDS = 0.05


class DetectorRole:
    """Runs the live scorer and the delivery workers, for as long as this process holds the detector's lease."""

    def __init__(self, context: ServiceContext, monitor: Monitor) -> None:
        self._context, self._store, self._monitor = context, context.store, monitor
        self._sinks = sinks.configured(context.settings)
        self._lease, self._held_until = Lease("detector", _LEASE_SECONDS), 0.0
        self._renewed = False
        """Whether the lease has been renewed since the store was last told that the watchlist is being read."""
        self._announced_model = ""
        self._scorer = LiveScorer.from_settings(context.store, context.settings)
        self._scorer.sinks = [sink.name for sink in self._sinks]
        self._scorer.fence = self._lease.fence
        self._scorer.profiles = ProfileFetcher(url) if (url := context.settings.bluesky_url) else None

    def jobs(self) -> list[Job]:
        """Return the role's jobs. Each sink has its own, so that one that is down holds up nothing else."""
        context, settings = self._context, self._context.settings
        scan = partial(context.in_subprocess, scan_for_suspects)
        is_due = partial(suspects.is_scan_due, registry=self._scorer.registry)
        jobs: list[Job] = [self._keep_scoring, context.periodic("Queueing suspects", scan, 1, is_due)]
        for sink in [] if settings.shadow else self._sinks:
            worker = DeliveryWorker(self._store, sink, settings.alerts_per_hour, self._scorer.policy.allowlist)
            jobs.append(partial(context.repeat, partial(self._deliver, worker)))
        return jobs

    def _keep_scoring(self) -> None:
        try:
            self._context.repeat(self._score)
        finally:
            with suppress(EnwalkError):
                self._store.write(self._lease.release)

    def _deliver(self, worker: DeliveryWorker) -> float:
        """Deliver one alert if this process holds the lease, and return the seconds until the next try."""
        return 0 if time.monotonic() < self._held_until and worker.step(self._context.stop) else _IDLE_SECONDS

    def _score(self) -> float:
        """Renew the lease if that is due, score one batch, and return the seconds until the next try."""
        if (now := time.monotonic()) > self._held_until - _LEASE_SECONDS * 0.7:
            if not self._store.write(self._lease.acquire):
                return 1
            self._held_until = now + _LEASE_SECONDS
            self._renewed = True
        try:
            if self._renewed and (loaded := self._scorer.model()):
                self._store.write(watchlist.record_reader)
                self._announce(loaded[0], self._scorer.policy.threshold(loaded[1]))
                self._renewed = False
            if not (scored := self._scorer.step()):
                return _IDLE_SECONDS
        except LeaseLost:
            self._held_until = 0
            return _IDLE_SECONDS
        except UnusableModel as error:  # An erasure or a training may replace it, so the other roles go on.
            log.error("Scoring waits for a model: %s", error)
            return _LEASE_SECONDS / 2
        self._monitor.record(scored)
        for alert in filter(lambda alert: alert.outward, scored.alerts):
            log.info("Alert %s: a score of %.3f.", alert.id, alert.score)
        return 0

    def _announce(self, model: str, threshold: float | None) -> None:
        """Log a model's threshold, once."""
        if model != self._announced_model and threshold is None:
            log.warning("Model %s has no threshold that its labels support, so only the review queue fills.", model)
        elif model != self._announced_model:
            log.info("Model %s alerts from a score of %.3f.", model, threshold)
        self._announced_model = model
