"""Alerts as they are stored, with their ranking and their counts.

An alert is either sent outward, to the sinks, or only put in the review queue. Its status follows from its account's
label, which any event may change. So the stored status is a copy for the ranking and the counts: a verdict updates it
at once, `update_all_statuses` catches up with other labels, and whoever shows an alert calls `with_current_status`.
"""

from collections.abc import Iterable

import msgspec
from xxhash import xxh3_64_hexdigest

from graphstore.accounts.state import Accounts
from graphstore.columns import DAY, UNDATED, as_ids
from graphstore.records import lifecycle
from graphstore.records.collection import Index, RecordCollection, Retention, in_key
from graphstore.store import Store, Transaction

WAITING = ("open", "queued")
"""The statuses of alerts that nobody has reviewed: one that was sent outward, and one that is only in the queue."""
STATUSES = (*WAITING, "spammer", "genuine", "unknown")


class Alert(msgspec.Struct, frozen=True):
    """Describes an account that the detector has flagged, with its score and its reasons at that time."""

    id: str
    """Stays the same however often the alert is delivered."""
    account: str
    handle: str | None
    score: float
    basis: str
    kind: str
    evidence: int
    reasons: list[str]
    model: str
    time: int
    outward: bool
    """False if the alert is only in the review queue."""
    label_time: int
    label: str | None = None
    """The account's label when the alert was raised. `label_time` is the time of that label."""
    reviewed_as: str | None = None
    """The label that the account has been given since, if any."""

    @property
    def status(self) -> str:
        """Return the alert's status, which is one of STATUSES."""
        return self.reviewed_as or ("open" if self.outward else "queued")

    @property
    def rank(self) -> str:
        """Return a key that sorts the highest score first, the same in every back end, and that names no account."""
        return f"{round((1 - self.score) * 999_999_999):09}{xxh3_64_hexdigest(self.account.encode())}"

    def is_reviewed(self, label: str | None, label_time: int) -> bool:
        """Return whether the account's label has changed since. An undated label can only be told by its value."""
        return label_time != self.label_time or (label_time == UNDATED and label != self.label)


BY_RANK = Index[Alert]("ranked alert", lambda a: [f"{a.status} {kind} {a.rank}" for kind in ("*", a.kind)])
ALERTS = RecordCollection(
    "alert",
    Alert,
    accounts=in_key,
    indexes=(BY_RANK,),
    counted_as=lambda a: [a.status, f"{a.status} {a.outward}", f"{a.time // DAY} {a.outward}"],
    # An alert that only waits in the review queue has been seen by nobody, so it does not expire.
    retention=Retention("keep_alerts_days", lambda a, cutoff: a if a.time >= cutoff or a.status == "queued" else None),
)
"""Each account's newest alert."""
SPOT_CHECKS = RecordCollection("spot check", Alert, accounts=in_key, counted_as=lambda a: [a.status])
"""The accounts that were drawn at random for review, each in the form of an alert."""


def save(tx: Transaction, alerts: Iterable[Alert]) -> None:
    """Store these alerts in place of their accounts' earlier ones."""
    ALERTS.put(tx, {alert.account: alert for alert in with_current_status(tx, alerts)})


def find(tx: Transaction, accounts: Iterable[str]) -> list[Alert]:
    """Return the alerts of these accounts, each with its current status."""
    return with_current_status(tx, ALERTS.get(tx, accounts).values())


def with_current_status(tx: Transaction, alerts: Iterable[Alert]) -> list[Alert]:
    """Return the alerts whose accounts exist, each with the status that its account's label now gives it."""
    by_account = {alert.account: alert for alert in alerts}
    if not by_account:
        return []
    accounts = Accounts.decode(tx.accounts(as_ids(by_account)))
    current = []
    for account, state, label in zip(accounts.ids, accounts.state, accounts.labels, strict=True):
        if not state["erased"]:
            alert = by_account[account]
            reviewed_as = (label or "unknown") if alert.is_reviewed(label, state["label_time"]) else None
            current.append(msgspec.structs.replace(alert, reviewed_as=reviewed_as))
    return current


def update_statuses(tx: Transaction, accounts: list[str]) -> None:
    """Store the current status of these accounts' alerts and spot checks."""
    for collection in (ALERTS, SPOT_CHECKS):
        collection.put(tx, _changed_statuses(tx, collection.get(tx, collection.get(tx, accounts), lock=True)))


def update_all_statuses(store: Store) -> None:
    """Store the current status of every alert and spot check, as is needed after labels that came as events."""
    for collection in (ALERTS, SPOT_CHECKS):
        lifecycle.rewrite(store, collection, _changed_statuses)


def _changed_statuses(tx: Transaction, stored: dict[str, Alert]) -> dict[str, Alert]:
    current = with_current_status(tx, stored.values())
    return {alert.account: alert for alert in current if alert != stored[alert.account]}
