"""Health, readiness and Prometheus metrics over HTTP. They hold counts only, and no account's id."""

import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import TYPE_CHECKING, Self

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from enwalk.service.ports import address, listen
from graphstore.runtime.errors import EnwalkError

if TYPE_CHECKING:
    from enwalk.project import Enwalk

_GAUGES = {
    "accounts": "Accounts in the store.",
    "rejected": "Rejected events that are kept.",
    "lag": "Kafka offsets that are not stored yet.",
    "stale_accounts": "Accounts whose edges wait for the refresher.",
    "stale_seconds": "Age of the oldest stale mark.",
    "model_age_seconds": "Time since the current model was trained.",
    "undelivered_alerts": "Deliveries that wait in the outbox.",
    "dead_letter_alerts": "Deliveries that were set aside, because their sink would not take them.",
}


class Monitor(Collector):
    def __init__(self, project: "Enwalk") -> None:
        self._project, self._registry, self.started = project, CollectorRegistry(), False
        self._registry.register(self)
        self._scored = Counter("enwalk_scored", "Accounts scored.", registry=self._registry)
        self._alerts = Counter("enwalk_alerts", "Alerts raised.", ["to"], registry=self._registry)
        buckets = (0.1, 0.25, 0.5, 1, 2, 5, 10, 30, 120)
        self._latency = Histogram(
            "enwalk_score_latency_seconds",
            "From a batch's commit to its scores.",
            buckets=buckets,
            registry=self._registry,
        )

    def __enter__(self) -> Self:
        answer, settings = self._answer, self._project.settings

        class Handler(BaseHTTPRequestHandler):
            timeout = 10

            def do_GET(self) -> None:
                status, body = answer(self.path.partition("?")[0])
                self.send_response(status)
                self.send_header("content-type", CONTENT_TYPE_LATEST)
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_: object) -> None:
                return None

        listener = listen("Health and metrics", settings.monitor_host, settings.monitor_port, 9464)
        self._server = ThreadingHTTPServer(listener.getsockname(), Handler, bind_and_activate=False)
        self._server.socket.close()
        self._server.socket, self.address = listener, address(listener)
        Thread(target=self._server.serve_forever, args=(0.1,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def scored(self, accounts: int, queued_at: list[int], alerts_outward: list[bool]) -> None:
        self._scored.inc(accounts)
        for at in queued_at:
            self._latency.observe(time.time() - at / 1e6)
        for outward in alerts_outward:
            self._alerts.labels("sinks" if outward else "review_queue").inc()

    def collect(self) -> Iterator[GaugeMetricFamily]:
        status = self._project.status()
        for name, meaning in _GAUGES.items():
            if (value := status[name] or 0 if name == "stale_seconds" else status[name]) is not None:
                yield GaugeMetricFamily(f"enwalk_{name}", meaning, value)

    def _answer(self, path: str) -> tuple[int, bytes]:
        if path == "/healthz":
            return 200, b"alive\n"
        if path not in ("/readyz", "/metrics"):
            return 404, b"Try /healthz, /readyz or /metrics.\n"
        try:
            if self.started and path == "/metrics":
                return 200, generate_latest(self._registry)
            if self.started and (self._project.status()["lag"] is not None or not self._project.settings.kafka):
                return 200, b"ready\n"
        except EnwalkError:
            pass
        return 503, b"not ready\n"
