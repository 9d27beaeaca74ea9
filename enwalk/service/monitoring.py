"""Serves health, readiness and Prometheus metrics over HTTP. They hold counts only, and no account's id."""

import time
from collections.abc import Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any, Self

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from enwalk.alerting.live_scorer import ScoredBatch
from enwalk.operations import stores
from enwalk.service.ports import address, listen
from enwalk.settings import Settings
from enwalk.settings.kafka import lag
from graphstore.runtime.errors import EnwalkError
from graphstore.store import Store

_GAUGES = {
    "accounts": "Accounts in the store.",
    "rejected": "Rejected events that are kept.",
    "lag": "Kafka offsets that are not stored yet.",
    "stale_accounts": "Accounts whose edges wait for the refresher.",
    "stale_seconds": "Time for which the longest stale account has waited.",
    "model_age_seconds": "Time since the current model was trained.",
    "undelivered_alerts": "Deliveries that wait in the outbox.",
    "dead_letter_alerts": "Deliveries that were set aside, because their sink would not take them.",
}
_LATENCY_BUCKETS = (0.1, 0.25, 0.5, 1, 2, 5, 10, 30, 120)


class Monitor(Collector):
    """Answers /healthz from the start of a `with` block, and /readyz and /metrics once it has been given a `store`."""

    def __init__(self, settings: Settings) -> None:
        self.store: Store | None = None
        self._settings = settings
        self._registry = registry = CollectorRegistry()
        registry.register(self)
        self._scored = Counter("enwalk_scored", "Accounts scored.", registry=registry)
        self._alerts = Counter("enwalk_alerts", "Alerts raised.", ["to"], registry=registry)
        meaning = "From a batch's commit to its scores."
        self._latency = Histogram("enwalk_score_latency_seconds", meaning, buckets=_LATENCY_BUCKETS, registry=registry)

    def __enter__(self) -> Self:
        answer = self._answer

        class Handler(BaseHTTPRequestHandler):
            timeout = 10

            def do_GET(self) -> None:
                status, body = answer(self.path.partition("?")[0])
                self.send_response(status)
                self.send_header("content-type", CONTENT_TYPE_LATEST)
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_: object) -> None:
                """Log no requests."""

        listener = listen("Health and metrics", self._settings.monitor_host, self._settings.monitor_port, 9464)
        self._server = ThreadingHTTPServer(listener.getsockname(), Handler, bind_and_activate=False)
        self._server.socket.close()
        self._server.socket, self.address = listener, address(listener)
        Thread(target=self._server.serve_forever, args=(0.1,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def record(self, scored: ScoredBatch) -> None:
        """Count a batch's scores and alerts, and note how long its events waited."""
        self._scored.inc(len(scored.scores))
        for time_stored in scored.stored_at:
            self._latency.observe(time.time() - time_stored / 1e6)
        for alert in scored.alerts:
            self._alerts.labels("sinks" if alert.outward else "review_queue").inc()

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """Yield the figures of the store's status that are known."""
        status = self._status()
        status["stale_seconds"] = status["stale_seconds"] or 0
        for name, meaning in _GAUGES.items():
            if status[name] is not None:
                yield GaugeMetricFamily(f"enwalk_{name}", meaning, status[name])

    def _status(self) -> dict[str, Any]:
        assert self.store
        return stores.status(self.store, self._settings, lag(self.store, self._settings))

    def _answer(self, path: str) -> tuple[int, bytes]:
        if path == "/healthz":
            return 200, b"alive\n"
        if path not in ("/readyz", "/metrics"):
            return 404, b"Try /healthz, /readyz or /metrics.\n"
        with suppress(EnwalkError):
            if self.store and path == "/metrics":
                return 200, generate_latest(self._registry)
            if self.store and (self._status()["lag"] is not None or not self._settings.kafka):
                return 200, b"ready\n"
        return 503, b"not ready\n"
