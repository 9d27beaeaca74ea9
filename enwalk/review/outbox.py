"""Alerts on their way out. One is written here with its alert, and struck off only once its sink has taken it."""

import logging
import time
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from threading import Event
from typing import Protocol

import msgspec

from enwalk.review.alerts import Alert, decoded
from graphstore.errors import Busy, EnwalkError
from graphstore.store import Store, Transaction

OUTBOX = "outbox"
SENT = "sent"
"""For each sink, when it took each alert of the last hour."""

log = logging.getLogger("enwalk.alerts")

_HOUR = 3_600
_LONGEST_PAUSE = 60.0


class Sink(Protocol):
    name: str

    def send(self, alert: Alert) -> None:
        """Raises EnwalkError unless the alert was taken."""


def enqueue(tx: Transaction, alerts: Iterable[Alert], sinks: Iterable[str]) -> None:
    letters = {f"{alert.time} {alert.id}": msgspec.json.encode(alert).decode() for alert in alerts}
    tx.records.put(OUTBOX, {f"{sink} {key}": letter for sink in sinks for key, letter in letters.items()})


def waiting(tx: Transaction) -> int:
    return sum(1 for _ in tx.records.each(OUTBOX))


def forget(tx: Transaction, accounts: set[str]) -> None:
    tx.records.put(
        OUTBOX, {key: None for key, letter in tx.records.each(OUTBOX) if decoded(letter).account in accounts}
    )


@dataclass
class Courier:
    """Delivers to one sink, oldest first. Past `per_hour`, the breaker holds alerts back until there is room again."""

    store: Store
    sink: Sink
    per_hour: int
    _pause: float = 0.0
    _refused: deque[str] = field(default_factory=lambda: deque(maxlen=50))
    _holding: bool = False

    def step(self, stop: Event) -> bool:
        """Try one alert, and say whether it was delivered."""
        name = self.sink.name
        letters, sent = self.store.read(
            lambda tx: (tx.records.scan(OUTBOX, f"{name} ", limit=51), tx.records.get(SENT, [name]))
        )
        recent = [at for at in msgspec.json.decode(sent.get(name, "[]")) if at > time.time() - _HOUR]
        holding, self._holding = self._holding, bool(letters) and len(recent) >= self.per_hour
        if self._holding and not holding:
            log.warning("%s has had %d alerts within an hour, so further ones are held back.", name, len(recent))
        if self._holding or not letters:
            return False
        # One alert that the sink will never take must not block the others.
        key = next((key for key in letters if key not in self._refused), None) or self._refused[0]
        if key not in letters:
            self._refused.clear()
            return False
        try:
            self.sink.send(decoded(letters[key]))
        except EnwalkError as error:
            self._refused.append(key) if key not in self._refused else self._refused.rotate(-1)
            self._pause = min(max(0.5, 2 * self._pause), _LONGEST_PAUSE)
            self._pause = error.seconds if isinstance(error, Busy) else self._pause
            log.warning("%s Trying again in %.1f s.", error, self._pause)
            stop.wait(self._pause)
            return False
        self._pause = 0.0

        def strike_off(tx: Transaction) -> None:
            tx.records.put(OUTBOX, {key: None})
            tx.records.put(SENT, {name: msgspec.json.encode([*recent, int(time.time())]).decode()})

        self.store.write(strike_off)
        return True
