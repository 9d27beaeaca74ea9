"""Alerts as they are stored, and the rules for which accounts may get one."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import starmap

import msgspec
import numpy as np
import polars as pl

from enwalk.alerting import ranking
from graphstore.accounts.state import GENUINE, SPAMMER, Accounts
from graphstore.columns import DAY, UNDATED, Array
from graphstore.records.tombstones import are_erased
from graphstore.store import Store, Transaction

ALERTS = "alert"
"""Each account's newest alert."""
CLEARED = "cleared"
"""What each account that is labelled genuine had done by then."""
QUEUE = "review queue"
"""For each day, the scores of the accounts that entered the review queue."""


class Alert(msgspec.Struct, frozen=True):
    id: str
    """Stays the same however often it is delivered."""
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
    """False if it is only in the review queue."""
    label_time: int
    label: str | None = None
    """The account's label when the alert was raised, and the time of that label."""

    def is_reviewed(self, label: str | None, label_time: int) -> bool:
        """Return whether the account's label has changed since. An undated label can only be told by its value."""
        return label_time != self.label_time or (label_time == UNDATED and label != self.label)


class _Cleared(msgspec.Struct, array_like=True):
    label_time: int
    tweets: int
    fraud_tweets: int
    following: int


@dataclass(frozen=True)
class AlertPolicy:
    target_precision: float = 0.9
    daily_budget: int | None = None
    """If given, this sets the threshold in place of the precision."""
    review_budget: int = 50
    shadow: bool = False
    allowed: frozenset[str] = frozenset()


def eligible(tx: Transaction, accounts: Accounts, policy: AlertPolicy, outward: Array, noteworthy: Array) -> Array:
    """Whether each may get an alert now: an `outward` one, or else a place in the review queue if it is `noteworthy`."""
    ids, state = accounts.ids.to_list(), accounts.state
    may: Array = (
        (outward | noteworthy) & (state["label"] != SPAMMER) & accounts.has_evidence & ~_still_cleared(tx, accounts)
    )
    rows = np.flatnonzero(may).tolist()
    standing, labels = find(tx, [ids[row] for row in rows]), accounts.labels
    for row in rows:
        alert = standing.get(ids[row])
        waits = alert and not alert.is_reviewed(labels[row], state["label_time"][row])
        may[row] = not (alert and waits and (alert.outward or not outward[row])) and ids[row] not in policy.allowed
    # One may have been erased since it was scored.
    may[may] = ~are_erased(tx, accounts.ids.filter(may))
    return may


def admitted(tx: Transaction, scores: dict[str, float], budget: int, now: int) -> set[str]:
    """Those that are among today's highest. They push the lowest of today's out of the review queue."""
    if not scores:
        return set()
    day = str(now // DAY)
    today: dict[str, float] = msgspec.json.decode(tx.records.lock(QUEUE, [day]).get(day, "{}"))
    best = dict(sorted((scores | today).items(), key=lambda each: -each[1])[:budget])
    pushed_out = find(tx, list(today.keys() - best.keys()))
    remove(tx, [alert.account for alert, status in statuses(tx, pushed_out.values()) if status == "queued"])
    if best != today:
        earlier = dict.fromkeys(tx.records.scan(QUEUE))
        tx.records.put(QUEUE, {**earlier, day: msgspec.json.encode(best).decode()})
    return best.keys() - today.keys()


def keep(tx: Transaction, alerts: list[Alert]) -> None:
    ranking.remove(tx, _locked(tx, [alert.account for alert in alerts]))
    tx.records.put(ALERTS, {alert.account: msgspec.json.encode(alert).decode() for alert in alerts})
    ranking.file(tx, statuses(tx, alerts))


def remove(tx: Transaction, accounts: list[str]) -> None:
    ranking.remove(tx, _locked(tx, accounts))
    tx.records.put(ALERTS, dict.fromkeys(accounts))


def forget(tx: Transaction, accounts: set[str]) -> None:
    remove(tx, list(accounts))
    tx.records.put(CLEARED, dict.fromkeys(accounts))
    for day, value in tx.records.scan(QUEUE).items():
        scores = {account: score for account, score in msgspec.json.decode(value).items() if account not in accounts}
        tx.records.put(QUEUE, {day: msgspec.json.encode(scores).decode()})


def find(tx: Transaction, accounts: list[str], kind: str = ALERTS) -> dict[str, Alert]:
    return {account: decoded(value) for account, value in tx.records.get(kind, accounts).items()}


def decoded(value: str) -> Alert:
    return msgspec.json.decode(value, type=Alert)


def statuses(tx: Transaction, alerts: Iterable[Alert]) -> list[tuple[Alert, str]]:
    """Those whose account exists, each with "open", "queued" or the label that it was reviewed as."""
    by_account = {alert.account: alert for alert in alerts}
    if not by_account:
        return []
    accounts, found = Accounts.decode(tx.accounts(pl.Series(list(by_account)))), []
    for account, state, label in zip(accounts.ids, accounts.state, accounts.labels, strict=True):
        alert = by_account[account]
        if not state["erased"]:
            reviewed = alert.is_reviewed(label, state["label_time"])
            found.append((alert, (label or "unknown") if reviewed else "open" if alert.outward else "queued"))
    return found


def with_status(store: Store) -> Iterator[tuple[Alert, str]]:
    for page in store.record_pages(ALERTS):
        yield from store.read(partial(statuses, alerts=list(map(decoded, page.values()))))


def refile(tx: Transaction, accounts: list[str]) -> None:
    """Rank these accounts' alerts under the status that their labels now give them."""
    ranking.file(tx, statuses(tx, _locked(tx, list(find(tx, accounts)))))


def refile_all(store: Store) -> None:
    """After labels that came as events, and for alerts that an earlier release stored."""
    for page in store.record_pages(ALERTS):
        alerts = list(map(decoded, page.values()))
        if misfiled := store.read(lambda tx: ranking.misfiled(tx, statuses(tx, alerts))):  # noqa: B023
            store.write(partial(refile, accounts=misfiled))


def _locked(tx: Transaction, accounts: list[str]) -> list[Alert]:
    """Whoever changes an alert's place in the ranking holds the alert."""
    return list(map(decoded, tx.records.lock(ALERTS, accounts).values()))


def _still_cleared(tx: Transaction, accounts: Accounts) -> Array:
    """Labelled genuine, and behaving much as it did then. That behaviour is noted when the label is first seen here."""
    state, cleared = accounts.state, np.array(accounts.state["label"] == GENUINE)
    ids = accounts.ids.filter(cleared).to_list()
    counts = np.column_stack([state["label_time"], state["tweets"], state["fraud_tweets"], accounts.following])
    before, noted = tx.records.get(CLEARED, ids), {}
    for row, account, now in zip(
        np.flatnonzero(cleared), ids, starmap(_Cleared, counts[cleared].tolist()), strict=True
    ):
        then = msgspec.json.decode(before[account], type=_Cleared) if account in before else None
        if then is None or then.label_time != now.label_time:
            noted[account], then = msgspec.json.encode(now).decode(), now
        cleared[row] = not _changed_sharply(then, now)
    tx.records.put(CLEARED, noted)
    return cleared


def _changed_sharply(then: _Cleared, now: _Cleared) -> bool:
    """Its share of fraud tweets has risen by a half, or it follows three times as many."""
    tweets, fraud = now.tweets - then.tweets, now.fraud_tweets - then.fraud_tweets
    advertises = tweets >= 5 and fraud / tweets >= then.fraud_tweets / max(1, then.tweets) + 0.5
    return advertises or now.following >= 3 * then.following + 100
