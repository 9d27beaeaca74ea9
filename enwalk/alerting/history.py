"""Keeps how each suspect's score has moved: its last score of each day on which that was worth a moderator's time."""

import polars as pl

from graphstore.columns import DAY, Array
from graphstore.records.collection import RecordCollection, Retention, in_key
from graphstore.store import Transaction

SCORES = RecordCollection(
    "score history",
    list[tuple[int, float]],
    accounts=in_key,
    retention=Retention("keep_scores_days", lambda points, cutoff: [p for p in points if p[0] >= cutoff] or None),
)
"""For each account, pairs of a time and a score, oldest first."""

_MAX_POINTS = 100
_MIN_CHANGE = 0.05
"""Within one day, a smaller change of the score is not worth a write."""


def record(tx: Transaction, ids: pl.Series, scores: Array, noteworthy: float, now: int) -> None:
    """Add the scores that reach `noteworthy` to their accounts' histories."""
    high = scores >= noteworthy
    latest = dict(zip(ids.filter(high), scores[high].round(4).tolist(), strict=True))
    stored = SCORES.get(tx, latest)
    changed = {}
    for account, score in latest.items():
        points = stored.get(account, [])
        earlier_days = [point for point in points if point[0] // DAY != now // DAY]
        if earlier_days == points or abs(score - points[-1][1]) >= _MIN_CHANGE:
            changed[account] = [*earlier_days, (now, score)][-_MAX_POINTS:]
    SCORES.put(tx, changed)
