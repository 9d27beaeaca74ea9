"""How the whole service is doing: what comes in, what is flagged, and how right that turns out."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, datetime
from itertools import pairwise
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from detector.model import Model
from detector.registry.last_training import LastTraining, is_training
from enwalk.alerting import ranking
from enwalk.alerting.watcher import threshold
from enwalk.review import spot_checks, times, verdicts
from enwalk.review.spot_checks import Recall
from graphstore.columns import DAY
from graphstore.records.totals import totals
from graphstore.store import Transaction

if TYPE_CHECKING:
    from enwalk.project import Enwalk

PULSE = "pulse"
"""The number of tweets and follows in the store, at each beat of the last hour."""

_HOUR = DAY // 24
_DAYS = 30
_CURVE_POINTS = 60
_USEFUL = 0.25


@dataclass(frozen=True)
class Rate:
    time: datetime
    per_minute: float


@dataclass(frozen=True)
class Flagged:
    day: date
    sent: int
    queued: int


@dataclass(frozen=True)
class Precision:
    spammers: int
    genuine: int
    precision: float | None


@dataclass(frozen=True)
class Choice:
    threshold: float
    alerts_per_day: float
    precision: float


@dataclass(frozen=True)
class Trained:
    name: str
    time: datetime
    auprc: float | None
    verified: bool
    objection: str | None
    spammers: int | None
    genuine: int | None
    in_use: bool


@dataclass(frozen=True)
class Models:
    versions: list[Trained]
    """Newest first."""
    can_roll_back: bool
    training: bool
    asked: bool
    """A training is due, and waits for a walker."""
    new_verdicts: int
    """Accounts judged since the model in use was trained."""


@dataclass(frozen=True)
class Overview:
    accounts: int
    tweets: int
    follows: int
    rejected: int
    lag: int | None
    undelivered_alerts: int
    dead_letter_alerts: int
    """Deliveries that were set aside, because their sink would not take them."""
    ingest: list[Rate]
    """Tweets and follows stored, over the last hour."""
    waiting: int
    flagged: list[Flagged]
    sent_precision: Precision
    queued_precision: Precision
    recall: Recall
    choices: list[Choice]
    """What each threshold is expected to give, from the lowest number of alerts up."""
    chosen: Choice | None


def beat(tx: Transaction) -> None:
    now, counts = tx.now(), totals(tx)
    beats = [*(each for each in _beats(tx) if each[0] > now - _HOUR), (now, counts["tweets"] + counts["follows"])]
    tx.records.put(PULSE, {"last hour": msgspec.json.encode(beats).decode()})


def overview(project: "Enwalk", model: Model | None) -> Overview:
    store, status, today = project.store, project.status(), times.now() // DAY
    by_day, by_status = Counter[tuple[int, bool]](), Counter[tuple[str, bool]]()
    for each in ranking.STATUSES:
        for entry in ranking.entries(store, each):
            by_day[entry.time // DAY, entry.outward] += 1
            by_status[each, entry.outward] += 1

    def precision(outward: bool) -> Precision:
        spammers, genuine = by_status["spammer", outward], by_status["genuine", outward]
        return Precision(spammers, genuine, spammers / (spammers + genuine) if spammers + genuine else None)

    line = threshold(model, project.policy()) if model else None
    choices = _choices(model, line) if model else []
    return Overview(
        **{name: status[name] for name in ("accounts", "tweets", "follows", "rejected", "lag")},
        **{name: status[name] for name in ("undelivered_alerts", "dead_letter_alerts")},
        ingest=[
            Rate(times.moment(end), round(max(0, after - before) * 60e6 / max(1, end - start), 1))
            for (start, before), (end, after) in pairwise(store.read(_beats))
        ],
        waiting=by_status["open", True] + by_status["queued", False],
        flagged=[
            Flagged(times.moment(day * DAY).date(), by_day[day, True], by_day[day, False])
            for day in range(today - _DAYS + 1, today + 1)
        ],
        sent_precision=precision(True),
        queued_precision=precision(False),
        recall=spot_checks.recall(store, by_status["spammer", True] + by_status["spammer", False]),
        choices=choices,
        chosen=next((each for each in choices if each.threshold == line), None),
    )


def models(project: "Enwalk") -> Models:
    catalog = project.models.catalog()
    versions = [
        Trained(
            v.name,
            times.moment(int(v.time * 1e6)),
            v.auprc,
            v.verified,
            v.objection,
            v.spammers,
            v.genuine,
            v == catalog.current,
        )
        for v in reversed(catalog.versions)
    ]
    since = next((each.time for each in versions if each.in_use), times.moment(0))
    training, asked = project.store.read(lambda tx: (is_training(tx), LastTraining.noted(tx) is None))
    return Models(
        versions, len(catalog.promoted) > 1, training, asked, len(verdicts.accounts_judged(project.store, since))
    )


def _beats(tx: Transaction) -> list[tuple[int, int]]:
    return msgspec.json.decode(tx.records.get(PULSE, ["last hour"]).get("last hour", "[]"), type=list[tuple[int, int]])


def _choices(model: Model, line: float | None) -> list[Choice]:
    """Along the held-out scores, for as long as a useful part of the alerts would be right, and at the line in use."""
    if model.learned is None or not model.report.verified:
        return []
    held_out = model.learned.held_out
    share, precision = held_out.curve()
    furthest = share[np.flatnonzero(precision >= _USEFUL * precision.max())[-1]]
    spaced = held_out.scores[np.searchsorted(share, np.linspace(0, furthest, _CURVE_POINTS)).clip(max=len(share) - 1)]
    lines = np.unique([*spaced.tolist(), *([] if line is None else [line])])[::-1]
    lasts = (np.searchsorted(-held_out.scores, -lines, side="right") - 1).clip(0)
    rates = share[lasts] * model.report.accounts_per_day
    return list(map(Choice, lines.tolist(), rates.tolist(), precision[lasts].tolist()))
