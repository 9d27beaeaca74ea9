"""Decides which accounts may get an alert, and which may enter the review queue."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from detector.model import Model
from enwalk.alerting import alerts
from enwalk.settings import Settings
from graphstore.accounts.state import GENUINE, SPAMMER, Accounts
from graphstore.columns import DAY, Array
from graphstore.records.collection import RecordCollection, in_key
from graphstore.records.tombstones import are_erased
from graphstore.store import Transaction
from ingest.edge_lists import read_ids


class _Activity(NamedTuple):
    """Says what an account that is labelled genuine has done by some time, and the time of that label."""

    label_time: int
    tweets: int
    fraud_tweets: int
    following: int


_WHEN_CLEARED = RecordCollection("cleared", _Activity, accounts=in_key)
"""What each account that is labelled genuine had done when that label was first seen here."""
_ADMITTED = RecordCollection(
    "review queue",
    dict[str, float],
    accounts=lambda _, scores: scores,
    redact=lambda scores, erased: {account: scores[account] for account in scores if account not in erased},
)
"""The scores of the accounts that entered the review queue today, under the number of the day."""


@dataclass(frozen=True)
class AlertPolicy:
    """Holds the settings that govern alerts."""

    target_precision: float = 0.9
    daily_budget: int | None = None
    """If given, this number of alerts a day sets the threshold, in place of the precision."""
    review_budget: int = 50
    shadow: bool = False
    allowlist: frozenset[str] = frozenset()

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        """Return the policy that the settings describe, reading the allowlist's file."""
        allowlist = frozenset(read_ids(settings.allowlist_file, "genuine") if settings.allowlist_file else ())
        return cls(settings.target_precision, settings.daily_budget, settings.review_budget, settings.shadow, allowlist)

    def threshold(self, model: Model) -> float | None:
        """Return the score from which this model alerts, or None while its labels cannot support a threshold."""
        if model.learned is None or not model.report.verified:
            return None
        if self.daily_budget is None:
            return model.learned.held_out.threshold_for_precision(self.target_precision)
        share = self.daily_budget / model.report.accounts_per_day
        return max(model.review_threshold, model.learned.held_out.threshold_for_share(share))

    def eligible(self, tx: Transaction, accounts: Accounts, outward: Array, noteworthy: Array) -> Array:
        """Return a mask of the accounts that may now get an `outward` alert or, if `noteworthy`, a place in the queue.

        An account whose alert still waits gets no other, unless that one is only queued and the new one is outward.
        """
        eligible: Array = (outward | noteworthy) & (accounts.state["label"] != SPAMMER) & accounts.has_evidence
        eligible &= ~_still_cleared(tx, accounts)
        candidates = accounts.ids.filter(eligible).to_list()
        # The labels are those that were scored. With newer ones, a verdict given since would make room for a new alert.
        standing, labels, label_times = alerts.ALERTS.get(tx, candidates), accounts.labels, accounts.state["label_time"]
        for row, account in zip(np.flatnonzero(eligible).tolist(), candidates, strict=True):
            alert = standing.get(account)
            if alert and not alert.is_reviewed(labels[row], label_times[row]):
                eligible[row] = outward[row] and not alert.outward
            eligible[row] &= account not in self.allowlist
        eligible[eligible] = ~are_erased(tx, accounts.ids.filter(eligible))  # One may have been erased since its score.
        return eligible


def admit(tx: Transaction, scores: dict[str, float], budget: int, now: int) -> set[str]:
    """Return the accounts whose scores are among today's `budget` highest. They push the lowest out of the queue."""
    if not scores:
        return set()
    day = str(now // DAY)
    today = _ADMITTED.one(tx, day, lock=True) or {}
    best = dict(sorted((scores | today).items(), key=lambda each: -each[1])[:budget])
    pushed_out = alerts.find(tx, today.keys() - best.keys())
    alerts.ALERTS.delete(tx, [alert.account for alert in pushed_out if alert.status == "queued"])
    if best != today:
        _ADMITTED.put(tx, {**dict.fromkeys(_ADMITTED.all(tx)), day: best})
    return best.keys() - today.keys()


def _still_cleared(tx: Transaction, accounts: Accounts) -> Array:
    """Return a mask of the accounts that are labelled genuine, and behave much as they did when they got that label."""
    state = accounts.state
    cleared = np.array(state["label"] == GENUINE)
    ids = accounts.ids.filter(cleared).to_list()
    counts = np.column_stack([state["label_time"], state["tweets"], state["fraud_tweets"], accounts.following])
    earlier = _WHEN_CLEARED.get(tx, ids)
    newly_cleared = {}
    for row, account in zip(np.flatnonzero(cleared), ids, strict=True):
        now = _Activity(*counts[row].tolist())
        if account in earlier and earlier[account].label_time == now.label_time:
            cleared[row] = not _changed_sharply(earlier[account], now)
        else:
            newly_cleared[account] = now
    _WHEN_CLEARED.put(tx, newly_cleared)
    return cleared


def _changed_sharply(then: _Activity, now: _Activity) -> bool:
    """Return whether the account's share of fraud tweets has risen by a half, or it follows three times as many."""
    tweets, fraud = now.tweets - then.tweets, now.fraud_tweets - then.fraud_tweets
    advertises = tweets >= 5 and fraud / tweets >= then.fraud_tweets / max(1, then.tweets) + 0.5
    return advertises or now.following >= 3 * then.following + 100
