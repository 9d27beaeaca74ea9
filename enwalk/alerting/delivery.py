"""Sends the outbox's alerts to a sink, and decides what to do when that fails.

A failed alert is not tried again in a loop, as a retry library would do it. Its next try is stored with it, so that
other alerts go past it, and a restart forgets nothing.
"""

import time
from dataclasses import dataclass, field, replace
from hashlib import sha256
from http import HTTPStatus
from threading import Event

from enwalk.alerting import alerts, outbox
from enwalk.alerting.alerts import Alert
from enwalk.alerting.outbox import Delivery
from enwalk.alerting.sinks.base import Sink, log
from graphstore.records.collection import RecordCollection
from graphstore.runtime.errors import EnwalkError, HttpError, RateLimited
from graphstore.store import Store, Transaction

_SENT = RecordCollection("sent", list[int], accounts=None)
"""For each sink, when it took each alert of the last hour, in seconds."""
_HOUR = 3_600
_MAX_PAUSE = 60.0
_MAX_DELAY = 600.0
_PAUSE_AFTER_REFUSAL, _PAUSE_AFTER_RETRY = 0.05, 0.5
_SINK_IS_DOWN = (408, 502, 503, 504)
_ALERT_IS_WRONG = (400, 409, 410, 413, 415, 422)
_TRIES_IF_WRONG = 3
_TRIES_IF_IN_DOUBT = 7
"""With any other failure, an alert is set aside once it has failed so often since the sink took another one."""


@dataclass
class DeliveryWorker:
    """Delivers alerts to one sink, oldest first. Past `per_hour`, it holds them back until there is room again."""

    store: Store
    sink: Sink
    per_hour: int
    allowlist: frozenset[str] = frozenset()
    _pause: float = 0.0
    _failed: set[str] = field(default_factory=set)
    """The alerts that have failed since the sink last took one."""
    _overtaken: dict[str, int] = field(default_factory=dict)
    """The alerts that failed before the sink took another, and how often each has failed since."""
    _is_throttled: bool = False

    def step(self, stop: Event) -> bool:
        """Deal with the alert that is due first, and return whether it has left the outbox."""
        delivery = self.store.read(lambda tx: outbox.first(tx, self.sink.name))
        if delivery is None or (delivery.failures and delivery.due > _now()):
            return False
        cleared, disabled, sent = self.store.read(
            lambda tx: (self._is_cleared(tx, delivery.alert), self._is_disabled(tx), self._sent_this_hour(tx))
        )
        if cleared or disabled:
            self.store.write(lambda tx: self._put_aside(tx, delivery))
            return True
        if len(sent) >= self.per_hour and not self._is_throttled:
            log.warning("%s has had %d alerts in an hour, so further ones are held back.", self.sink.name, len(sent))
        self._is_throttled = len(sent) >= self.per_hour
        if self._is_throttled:
            return False
        try:
            self.sink.send(delivery.alert)
        except EnwalkError as error:
            stop.wait(self._after_failure(delivery, error))
            return False
        self._overtaken = dict.fromkeys(self._failed, 0) | self._overtaken
        self._overtaken.pop(delivery.alert.id, None)
        self._pause, self._failed = 0.0, set()

        def acknowledge(tx: Transaction) -> None:
            outbox.OUTBOX.delete(tx, [delivery.key])
            _SENT.put(tx, {self.sink.name: [*sent, int(time.time())]})

        self.store.write(acknowledge)
        return True

    def _after_failure(self, delivery: Delivery, error: EnwalkError) -> float:
        """Put the alert off or set it aside, and return how long to wait before the next one."""
        status, id = error.status if isinstance(error, HttpError) else None, delivery.alert.id
        if isinstance(error, RateLimited):
            log.warning("%s Trying again in %.1f s.", error, error.seconds)
            return error.seconds
        if status == HTTPStatus.GONE and self.sink.endpoint:
            log.error("%s It gets no more alerts until its address changes or you run: enwalk resend", error)
            self.store.write(lambda tx: outbox.DISABLED.put(tx, {self.sink.name: self._endpoint_hash()}))
            return 0
        self._failed.add(id)
        if id in self._overtaken:
            self._overtaken[id] += 1
        failures, is_down = delivery.failures + 1, status is None or status in _SINK_IS_DOWN
        is_wrong = status in _ALERT_IS_WRONG and failures >= _TRIES_IF_WRONG
        if is_wrong or self._overtaken.get(id, 0) >= _TRIES_IF_IN_DOUBT:
            log.error("%s Alert %s is set aside. To send it again, run: enwalk resend", error, id)
            self.store.write(lambda tx: outbox.move(tx, delivery, delivery, outbox.DEAD_LETTERS))
            self._failed.discard(id)
            self._overtaken.pop(id, None)
        else:
            delay = min(0.25 * 2 ** min(failures, 20), _MAX_PAUSE if is_down else _MAX_DELAY)
            log.warning("%s Trying alert %s again in %.1f s.", error, id, delay)
            later = replace(delivery, due=_now() + int(delay * 1e6), failures=failures)
            self.store.write(lambda tx: outbox.move(tx, delivery, later, outbox.OUTBOX))
        if not is_down:
            return _PAUSE_AFTER_REFUSAL
        if delivery.failures:  # This alert may itself be the cause, so only a first try says that the sink is down.
            return _PAUSE_AFTER_RETRY
        self._pause = min(max(0.5, 2 * self._pause), _MAX_PAUSE)
        return self._pause

    def _put_aside(self, tx: Transaction, delivery: Delivery) -> None:
        """Withhold the alert or make it a dead letter. The reason is checked again, since an undo may have come."""
        if self._is_cleared(tx, delivery.alert):
            outbox.withhold(tx, delivery)
        elif self._is_disabled(tx):
            outbox.move(tx, delivery, delivery, outbox.DEAD_LETTERS)

    def _sent_this_hour(self, tx: Transaction) -> list[int]:
        return [at for at in _SENT.one(tx, self.sink.name) or () if at > time.time() - _HOUR]

    def _is_disabled(self, tx: Transaction) -> bool:
        return outbox.DISABLED.one(tx, self.sink.name) == self._endpoint_hash()

    def _endpoint_hash(self) -> str:
        """Return a hash of the sink's address, which is often a secret that the store must not hold."""
        return sha256((self.sink.endpoint or "").encode()).hexdigest()

    def _is_cleared(self, tx: Transaction, alert: Alert) -> bool:
        current = alerts.with_current_status(tx, [alert])
        return alert.account in self.allowlist or any(each.status == "genuine" for each in current)


def _now() -> int:
    return time.time_ns() // 1_000
