"""Alerts as they are stored, and the rules for which accounts may get one."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import starmap

import msgspec
import numpy as np
import polars as pl

from graphstore.accounts import GENUINE, SPAMMER, Accounts
from graphstore.columns import DAY, Array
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
    """Of the account's label when it was raised. Once that changes, the alert has been reviewed."""


class _Cleared(msgspec.Struct, array_like=True):
    label_time: int
    tweets: int
    fraud_tweets: int
    following: int


@dataclass(frozen=True)
class Policy:
    target_precision: float = 0.9
    daily_budget: int | None = None
    """If given, this sets the threshold in place of the precision."""
    review_budget: int = 50
    shadow: bool = False
    allowed: frozenset[str] = frozenset()


def eligible(tx: Transaction, accounts: Accounts, policy: Policy, outward: Array, noteworthy: Array) -> Array:
    """Whether each may get an alert now: an `outward` one, or else a place in the review queue if it is `noteworthy`."""
    ids, state = accounts.ids.to_list(), accounts.state
    may: Array = (
        (outward | noteworthy) & (state["label"] != SPAMMER) & accounts.observed & ~_still_cleared(tx, accounts)
    )
    rows = np.flatnonzero(may).tolist()
    standing = find(tx, [ids[row] for row in rows])
    for row in rows:
        alert = standing.get(ids[row])
        unreviewed = alert and alert.label_time == state["label_time"][row] and (alert.outward or not outward[row])
        may[row] = not unreviewed and ids[row] not in policy.allowed
    return may


def admitted(tx: Transaction, scores: dict[str, float], budget: int, now: int) -> set[str]:
    """Those that are among today's highest. They push the lowest of today's out of the review queue."""
    if not scores:
        return set()
    day = str(now // DAY)
    today: dict[str, float] = msgspec.json.decode(tx.records.get(QUEUE, [day]).get(day, "{}"))
    best = dict(sorted((scores | today).items(), key=lambda each: -each[1])[:budget])
    pushed_out = find(tx, list(today.keys() - best.keys()))
    tx.records.put(ALERTS, {account: None for account, alert in pushed_out.items() if not alert.outward})
    if best != today:
        earlier = dict.fromkeys(tx.records.scan(QUEUE))
        tx.records.put(QUEUE, {**earlier, day: msgspec.json.encode(best).decode()})
    return best.keys() - today.keys()


def keep(tx: Transaction, alerts: list[Alert]) -> None:
    tx.records.put(ALERTS, {alert.account: msgspec.json.encode(alert).decode() for alert in alerts})


def find(tx: Transaction, accounts: list[str]) -> dict[str, Alert]:
    return {
        account: msgspec.json.decode(value, type=Alert) for account, value in tx.records.get(ALERTS, accounts).items()
    }


def with_status(store: Store) -> Iterator[tuple[Alert, str]]:
    """Every alert whose account exists, and "open", "queued" or the label that it was reviewed as."""
    for page in store.record_pages(ALERTS):
        accounts = Accounts.decode(store.read(lambda tx: tx.accounts(pl.Series(list(page)))))  # noqa: B023
        for account, state, label in zip(accounts.ids, accounts.state, accounts.labels, strict=True):
            alert = msgspec.json.decode(page[account], type=Alert)
            if not state["erased"]:
                reviewed = alert.label_time != state["label_time"]
                yield alert, (label or "unknown") if reviewed else "open" if alert.outward else "queued"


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
