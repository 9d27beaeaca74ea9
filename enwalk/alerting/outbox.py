"""Alerts on their way out. One is written here with its alert, and struck off only once its sink has taken it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Self

import msgspec

from enwalk.alerting.alerts import Alert, decoded
from graphstore.store import Store, Transaction

OUTBOX = "outbox"
"""The deliveries that wait, in the order in which they are due at each sink."""
DEAD_LETTERS = "dead letter alert"
"""The deliveries that were set aside, because their sink would not take them."""
WITHHELD = "withheld alert"
"""For each account that was cleared before its alert was sent, that alert by sink. An undo puts it back."""
DISABLED = "disabled sink"
"""For each sink that has answered 410, a hash of its address."""


@dataclass(frozen=True)
class Delivery:
    """One alert for one sink."""

    sink: str
    alert: Alert
    due: int
    failures: int = 0

    @classmethod
    def stored(cls, key: str, value: str) -> Self:
        sink, due, _, *failures = key.split(" ")
        return cls(sink, decoded(value), *map(int, (due, *failures)))

    @property
    def key(self) -> str:
        return f"{self.sink} {self.due} {self.alert.id}" + (f" {self.failures}" if self.failures else "")


def enqueue(tx: Transaction, alerts: Iterable[Alert], sinks: Iterable[str]) -> None:
    put(tx, [Delivery(sink, alert, alert.time) for alert in alerts for sink in sinks])


def put(tx: Transaction, deliveries: Iterable[Delivery], kind: str = OUTBOX) -> None:
    tx.records.put(kind, {each.key: msgspec.json.encode(each.alert).decode() for each in deliveries})


def first(tx: Transaction, sink: str) -> Delivery | None:
    """Return the delivery to this sink that is due first, which may not be yet."""
    return next((Delivery.stored(*each) for each in tx.records.scan(OUTBOX, f"{sink} ", limit=1).items()), None)


def take(tx: Transaction, delivery: Delivery) -> bool:
    """Remove a delivery, and return whether it was still there. It is not if its account has been erased meanwhile."""
    found = tx.records.lock(OUTBOX, [delivery.key])
    tx.records.put(OUTBOX, {delivery.key: None})
    return bool(found)


def withhold(tx: Transaction, delivery: Delivery) -> None:
    account = delivery.alert.account
    held = _by_sink(tx.records.lock(WITHHELD, [account]).get(account, "{}"))
    tx.records.put(WITHHELD, {account: msgspec.json.encode(held | {delivery.sink: delivery.alert}).decode()})


def release(tx: Transaction, accounts: list[str]) -> None:
    """Put back the alerts that were withheld for these accounts. Each is checked again before it is sent."""
    held = tx.records.lock(WITHHELD, list(tx.records.get(WITHHELD, accounts)))
    put(tx, [Delivery(sink, alert, alert.time) for value in held.values() for sink, alert in _by_sink(value).items()])
    tx.records.put(WITHHELD, dict.fromkeys(held))


def resend(store: Store, discard: bool = False) -> int:
    """Enable every sink and put the dead letters back in the outbox, or only `discard` them. Return their number."""

    def take_out(tx: Transaction, keys: list[str]) -> int:
        dead = [Delivery.stored(*each) for each in tx.records.lock(DEAD_LETTERS, keys).items()]
        tx.records.put(DEAD_LETTERS, dict.fromkeys(keys))
        put(tx, [] if discard else [Delivery(each.sink, each.alert, each.alert.time) for each in dead])
        return len(dead)

    if not discard:
        store.write(lambda tx: tx.records.put(DISABLED, dict.fromkeys(tx.records.scan(DISABLED))))
    # All the keys are read first, so that an alert which is set aside again meanwhile is not put back twice.
    pages = [list(page) for page in store.record_pages(DEAD_LETTERS)]
    return sum(store.write(partial(take_out, keys=keys)) for keys in pages)


def waiting(tx: Transaction) -> int:
    return sum(1 for _ in tx.records.scan(OUTBOX, limit=10**9).items())


def dead_letters(tx: Transaction) -> int:
    return sum(1 for _ in tx.records.scan(DEAD_LETTERS, limit=10**9).items())


def forget(tx: Transaction, accounts: set[str]) -> None:
    for kind in (OUTBOX, DEAD_LETTERS):
        tx.records.put(
            kind,
            {
                key: None
                for key, value in tx.records.scan(kind, limit=10**9).items()
                if decoded(value).account in accounts
            },
        )
    tx.records.put(WITHHELD, dict.fromkeys(accounts))


def _by_sink(value: str) -> dict[str, Alert]:
    return msgspec.json.decode(value, type=dict[str, Alert])
