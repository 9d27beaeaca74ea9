"""Says how the whole service is doing: what comes in, what is flagged, and how right that turns out to be."""

from dataclasses import dataclass
from datetime import date, datetime
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np

from detector.model import Model
from detector.registry.last_training import LAST_TRAINING, is_training
from detector.registry.versions import Registry
from enwalk.alerting.alerts import ALERTS, WAITING
from enwalk.review import spot_checks, times, verdicts
from graphstore.columns import DAY
from graphstore.records.collection import RecordCollection, Singleton
from graphstore.records.totals import totals
from graphstore.store import Store, Transaction

_EVENT_COUNTS = Singleton(RecordCollection("pulse", list[tuple[int, int]], accounts=None), "last hour")
"""Times of the last hour, each with the number of tweets and follows that the store held then."""
_FROM_STATUS = ("accounts", "tweets", "follows", "rejected", "lag", "undelivered_alerts", "dead_letter_alerts")
_DAYS_SHOWN = 30
_CURVE_POINTS = 60
_MIN_RELATIVE_PRECISION = 0.25


@dataclass(frozen=True)
class Rate:
    """Holds the rate at which tweets and follows were stored, up to some time."""

    time: datetime
    per_minute: float


@dataclass(frozen=True)
class Flagged:
    """Holds the numbers of one day's alerts that were sent, and that were only queued."""

    day: date
    sent: int
    queued: int


@dataclass(frozen=True)
class Precision:
    """Says how the reviewed alerts turned out."""

    spammers: int
    genuine: int
    precision: float | None


@dataclass(frozen=True)
class Choice:
    """Says what a threshold is expected to give."""

    threshold: float
    alerts_per_day: float
    precision: float


@dataclass(frozen=True)
class ModelVersion:
    """Describes a trained model."""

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
    """Holds the kept models, newest first, and the state of training."""

    versions: list[ModelVersion]
    can_roll_back: bool
    training: bool
    asked: bool
    """A training is due, and waits for a walker."""
    new_verdicts: int
    """The number of accounts that were judged since the model in use was trained."""


@dataclass(frozen=True)
class Overview:
    """Holds the figures of the console's overview page."""

    accounts: int
    tweets: int
    follows: int
    rejected: int
    lag: int | None
    undelivered_alerts: int
    dead_letter_alerts: int
    """The number of deliveries that were set aside, because their sink would not take them."""
    ingest: list[Rate]
    """The rates of the last hour."""
    waiting: int
    flagged: list[Flagged]
    sent_precision: Precision
    queued_precision: Precision
    recall: spot_checks.Recall
    choices: list[Choice]
    """Thresholds, from the one with the fewest alerts up."""
    chosen: Choice | None


def sample_event_count(tx: Transaction) -> None:
    """Note how many tweets and follows the store holds now, and drop the notes that are over an hour old."""
    now, counts = tx.now(), totals(tx)
    recent = [sample for sample in _EVENT_COUNTS.get(tx) or () if sample[0] > now - DAY // 24]
    _EVENT_COUNTS.put(tx, [*recent, (now, counts["tweets"] + counts["follows"])])


def overview(tx: Transaction, status: dict[str, Any], model: Model | None, threshold: float | None) -> Overview:
    """Return the overview, given the store's status, the model in use and its threshold."""
    days = range(tx.now() // DAY - _DAYS_SHOWN + 1, tx.now() // DAY + 1)
    groups = [f"{group} {outward}" for group in ("spammer", "genuine", *days) for outward in (True, False)]
    counts = ALERTS.counts(tx, [*groups, *WAITING, "spammer"])

    def precision(outward: bool) -> Precision:
        spammers, genuine = counts[f"spammer {outward}"], counts[f"genuine {outward}"]
        return Precision(spammers, genuine, spammers / (spammers + genuine) if spammers + genuine else None)

    choices = _choices(model, threshold) if model else []
    return Overview(
        **{name: status[name] for name in _FROM_STATUS},
        ingest=[
            Rate(times.to_datetime(end), round(max(0, after - before) * 60e6 / max(1, end - start), 1))
            for (start, before), (end, after) in pairwise(_EVENT_COUNTS.get(tx) or ())
        ],
        waiting=sum(counts[each] for each in WAITING),
        flagged=[
            Flagged(times.to_datetime(day * DAY).date(), counts[f"{day} True"], counts[f"{day} False"]) for day in days
        ],
        sent_precision=precision(outward=True),
        queued_precision=precision(outward=False),
        recall=spot_checks.recall(tx, counts["spammer"]),
        choices=choices,
        chosen=next((each for each in choices if each.threshold == threshold), None),
    )


def models(store: Store, registry: Registry) -> Models:
    """Return the kept models and the state of training."""
    catalog = registry.catalog()
    versions = []
    for version in reversed(catalog.versions):
        fields: dict[str, Any] = msgspec.structs.asdict(version) | {"time": times.to_datetime(int(version.time * 1e6))}
        versions.append(ModelVersion(**fields, in_use=version == catalog.current))
    judged = verdicts.accounts_judged(store, next((each.time for each in versions if each.in_use), None))
    training, asked = store.read(lambda tx: (is_training(tx), LAST_TRAINING.get(tx) is None))
    return Models(versions, len(catalog.promoted) > 1, training, asked, len(judged))


def _choices(model: Model, threshold: float | None) -> list[Choice]:
    """Return thresholds along the held-out scores, as far as their precision is of any use, and the one in use."""
    if model.learned is None or not model.report.verified:
        return []
    held_out = model.learned.held_out
    share, precision = held_out.curve()
    furthest = share[np.flatnonzero(precision >= _MIN_RELATIVE_PRECISION * precision.max())[-1]]
    spaced = held_out.scores[np.searchsorted(share, np.linspace(0, furthest, _CURVE_POINTS)).clip(max=len(share) - 1)]
    thresholds = np.unique([*spaced.tolist(), *([] if threshold is None else [threshold])])[::-1]
    lasts = (np.searchsorted(-held_out.scores, -thresholds, side="right") - 1).clip(0)
    rates = share[lasts] * model.report.accounts_per_day
    return list(map(Choice, thresholds.tolist(), rates.tolist(), precision[lasts].tolist()))
