"""Sending the outbox's alerts to a sink, and deciding what to do when that fails."""

import logging
import time
from dataclasses import dataclass, replace
from hashlib import sha256
from http import HTTPStatus
from threading import Event
from typing import Protocol

import msgspec

from enwalk.review import alerts, outbox
from enwalk.review.alerts import Alert
from enwalk.review.outbox import Delivery
from graphstore.errors import Busy, EnwalkError, Refused
from graphstore.store import Store, Transaction

SENT = "sent"
"""For each sink, when it took each alert of the last hour."""

log = logging.getLogger("enwalk.alerts")

_HOUR = 3_600
_LONGEST_PAUSE = 60.0
_LONGEST_DELAY = 600.0
_PAUSE_AFTER_REFUSAL = 0.05
_SINK_IS_DOWN = (408, 502, 503, 504)
_ALERT_IS_WRONG = (400, 409, 410, 413, 415, 422)
_TRIES_IF_WRONG = 3
_TRIES_IF_IN_DOUBT = 8
"""After so many refusals with another status, an alert is set aside if its sink has been taking other alerts."""


class Sink(Protocol):
    name: str

    @property
    def endpoint(self) -> str | None:
        """The address of a webhook, which may ask for no more alerts by answering 410."""

    def send(self, alert: Alert) -> None:
        """Raises EnwalkError unless the alert was taken."""


@dataclass
class Courier:
    """Delivers to one sink, oldest first. Past `per_hour`, the breaker holds alerts back until there is room again."""

    store: Store
    sink: Sink
    per_hour: int
    _pause: float = 0.0
    _holding: bool = False

    def step(self, stop: Event) -> bool:
        """Deal with the alert that is due first, and return whether it has left the outbox."""
        delivery = self.store.read(lambda tx: outbox.first(tx, self.sink.name))
        if delivery is None or (delivery.refusals and delivery.due > _now()):
            return False
        cleared, disabled, sent = self.store.read(
            lambda tx: (_is_cleared(tx, delivery.alert), self._is_disabled(tx), self._sent(tx))
        )
        if cleared or disabled:
            self.store.write(lambda tx: self._put_aside(tx, delivery))
            return True
        holding, self._holding = self._holding, len(sent) >= self.per_hour
        if self._holding:
            if not holding:
                log.warning(
                    "%s has had %d alerts in an hour, so further ones are held back.", self.sink.name, len(sent)
                )
            return False
        try:
            self.sink.send(delivery.alert)
        except EnwalkError as error:
            if isinstance(error, Refused) and error.status not in _SINK_IS_DOWN:
                stop.wait(self._refused(delivery, error, last_taken=max(sent, default=0)))
            else:
                stop.wait(self._back_off(delivery, error))
            return False
        self._pause = 0.0

        def strike_off(tx: Transaction) -> None:
            outbox.take(tx, delivery)
            tx.records.put(SENT, {self.sink.name: msgspec.json.encode([*sent, int(time.time())]).decode()})

        self.store.write(strike_off)
        return True

    def _back_off(self, delivery: Delivery, error: EnwalkError) -> float:
        """Return how long to leave alone a sink that is down. The alert goes to the back, in case it is the cause."""
        self._pause = min(max(0.5, 2 * self._pause), _LONGEST_PAUSE)
        pause = error.seconds if isinstance(error, Busy) else self._pause
        log.warning("%s Trying again in %.1f s.", error, pause)
        self._move(delivery, replace(delivery, due=_now()))
        return pause

    def _refused(self, delivery: Delivery, error: Refused, last_taken: int) -> float:
        """Put off or set aside an alert that the sink has refused, and return the pause before the next alert."""
        refusals, delay = delivery.refusals + 1, min(0.5 * 2 ** min(delivery.refusals, 20), _LONGEST_DELAY)
        if error.status in _ALERT_IS_WRONG:
            hopeless = refusals >= _TRIES_IF_WRONG
        else:
            hopeless = refusals >= _TRIES_IF_IN_DOUBT and last_taken >= time.time() - 2 * delay
        if error.status == HTTPStatus.GONE and self.sink.endpoint:
            log.error("%s It gets no more alerts until its address changes or you run: enwalk resend", error)
            self.store.write(lambda tx: tx.records.put(outbox.DISABLED, {self.sink.name: self._endpoint_hash()}))
        elif hopeless:
            log.error("%s Alert %s is set aside. To send it again, run: enwalk resend", error, delivery.alert.id)
            self._move(delivery, delivery, outbox.DEAD_LETTERS)
        else:
            log.warning("%s Trying alert %s again in %.1f s.", error, delivery.alert.id, delay)
            self._move(delivery, replace(delivery, due=_now() + int(delay * 1e6), refusals=refusals))
        return _PAUSE_AFTER_REFUSAL

    def _move(self, old: Delivery, new: Delivery, kind: str = outbox.OUTBOX) -> None:
        self.store.write(lambda tx: outbox.put(tx, [new] if outbox.take(tx, old) else [], kind))

    def _put_aside(self, tx: Transaction, delivery: Delivery) -> None:
        """Both reasons are checked again, since an undo or a resend may have come in between."""
        if _is_cleared(tx, delivery.alert):
            if outbox.take(tx, delivery):
                outbox.withhold(tx, delivery)
        elif self._is_disabled(tx) and outbox.take(tx, delivery):
            outbox.put(tx, [delivery], outbox.DEAD_LETTERS)

    def _sent(self, tx: Transaction) -> list[int]:
        sent = tx.records.get(SENT, [self.sink.name]).get(self.sink.name, "[]")
        return [at for at in msgspec.json.decode(sent, type=list[int]) if at > time.time() - _HOUR]

    def _is_disabled(self, tx: Transaction) -> bool:
        return tx.records.get(outbox.DISABLED, [self.sink.name]).get(self.sink.name) == self._endpoint_hash()

    def _endpoint_hash(self) -> str:
        """A webhook's address is often a secret, so the store never holds it."""
        return sha256((self.sink.endpoint or "").encode()).hexdigest()


def _is_cleared(tx: Transaction, alert: Alert) -> bool:
    return any(status == "genuine" for _, status in alerts.statuses(tx, [alert]))


def _now() -> int:
    return time.time_ns() // 1_000
