"""Holds alerts on their way out. A delivery is written with its alert, and removed only once its sink has taken it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Self

from enwalk.alerting.alerts import Alert
from graphstore.records.collection import RecordCollection, Retention, in_key
from graphstore.store import Store, Transaction

OUTBOX = RecordCollection("outbox", Alert, accounts=lambda _, a: [a.account], counted_as=lambda _: ())
"""The deliveries that wait, in the order in which they are due at each sink."""
DEAD_LETTERS = RecordCollection("dead letter alert", Alert, accounts=lambda _, a: [a.account], counted_as=lambda _: ())
"""The deliveries that were set aside, because their sink would not take them."""
WITHHELD = RecordCollection(
    "withheld alert",
    dict[str, Alert],
    accounts=in_key,
    retention=Retention("keep_alerts_days", lambda held, t: {s: a for s, a in held.items() if a.time >= t} or None),
)
"""For each account that was cleared before its alert was sent, that alert by sink. An undo puts it back."""
DISABLED = RecordCollection("disabled sink", str, accounts=None)
"""For each sink that has answered 410, a hash of its address."""


@dataclass(frozen=True)
class Delivery:
    """Describes one alert for one sink. Everything but the alert is stored in the record's key."""

    sink: str
    alert: Alert
    due: int
    failures: int = 0

    @classmethod
    def from_record(cls, key: str, alert: Alert) -> Self:
        """Return the delivery that is stored under this key."""
        sink, due, _, *failures = key.split(" ")
        return cls(sink, alert, *map(int, (due, *failures)))

    @property
    def key(self) -> str:
        """The key of its record, which sorts by the sink and then by the time at which it is due."""
        return f"{self.sink} {self.due} {self.alert.id}" + (f" {self.failures}" if self.failures else "")


def enqueue(tx: Transaction, alerts: Iterable[Alert], sinks: Iterable[str]) -> None:
    """Add a delivery of each alert to each sink, due at the alert's own time."""
    OUTBOX.put(tx, {Delivery(sink, alert, alert.time).key: alert for alert in alerts for sink in sinks})


def first(tx: Transaction, sink: str) -> Delivery | None:
    """Return the delivery to this sink that is due first, which may not be yet."""
    return next((Delivery.from_record(*each) for each in OUTBOX.scan(tx, f"{sink} ", limit=1).items()), None)


def _take(tx: Transaction, delivery: Delivery) -> bool:
    """Remove a delivery, and return whether it was still there. It is not if its account has been erased meanwhile."""
    found = OUTBOX.one(tx, delivery.key, lock=True)
    OUTBOX.delete(tx, [delivery.key])
    return found is not None


def move(tx: Transaction, old: Delivery, new: Delivery, target: RecordCollection[Alert]) -> None:
    """Replace a delivery in the outbox with one in `target`, unless it has gone meanwhile."""
    if _take(tx, old):
        target.put(tx, {new.key: new.alert})


def withhold(tx: Transaction, delivery: Delivery) -> None:
    """Take a cleared account's alert out of the outbox, and keep it in case that verdict is undone."""
    if _take(tx, delivery):
        held = WITHHELD.one(tx, delivery.alert.account, lock=True) or {}
        WITHHELD.put(tx, {delivery.alert.account: held | {delivery.sink: delivery.alert}})


def release(tx: Transaction, accounts: list[str]) -> None:
    """Put back the alerts that were withheld for these accounts. Each is checked again before it is sent."""
    held = WITHHELD.get(tx, WITHHELD.get(tx, accounts), lock=True)
    for sink, alert in (each for by_sink in held.values() for each in by_sink.items()):
        enqueue(tx, [alert], [sink])
    WITHHELD.delete(tx, held)


def resend(store: Store, discard: bool = False) -> int:
    """Enable every sink and put the dead letters back in the outbox, or only `discard` them. Return their number."""

    def take_out(tx: Transaction, keys: list[str]) -> int:
        dead = [Delivery.from_record(*each) for each in DEAD_LETTERS.get(tx, keys, lock=True).items()]
        DEAD_LETTERS.delete(tx, keys)
        if not discard:
            OUTBOX.put(tx, {Delivery(each.sink, each.alert, each.alert.time).key: each.alert for each in dead})
        return len(dead)

    if not discard:
        store.write(lambda tx: DISABLED.delete(tx, DISABLED.all(tx)))
    # All the keys are read first, so that an alert which is set aside again meanwhile is not put back twice.
    pages = [list(page) for page in DEAD_LETTERS.pages(store)]
    return sum(store.write(partial(take_out, keys=keys)) for keys in pages)
