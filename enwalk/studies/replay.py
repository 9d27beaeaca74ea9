"""Measures detection over time, by playing a labelled stream in order through the service's own parts."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import numpy as np
import polars as pl

from detector.ensemble.metrics import recall_at_precision
from detector.registry.retraining import train_version
from detector.registry.versions import Registry
from enwalk.alerting import suspects
from enwalk.alerting.live_scorer import LiveScorer, ScoredBatch
from enwalk.alerting.policy import AlertPolicy
from enwalk.settings import Settings
from graphstore import reducer
from graphstore.accounts.state import SPAMMER
from graphstore.batch import Batch
from graphstore.columns import DAY, UNDATED
from graphstore.records import watchlist
from graphstore.records.totals import totals
from graphstore.runtime.errors import EnwalkError, require
from graphstore.runtime.progress import OnStage
from graphstore.sqlite import SqliteStore
from walker.plans import WalkPlan

RULES = ("follow rate", "follower ratio", "fraudulence")

_MAX_STEPS = 20_000


@dataclass(frozen=True)
class ReplayPlan:
    """Says how a stream is played. `Enwalk.evaluate_replay` explains each field."""

    step_hours: float = 24
    retrain_days: float = 14
    label_delay_days: float = 0
    warm_up_days: float = 0

    def __post_init__(self) -> None:
        require(0 < self.step_hours < 1e6, "step_hours", "above 0", self.step_hours)
        require(0 < self.retrain_days < 1e6, "retrain_days", "above 0", self.retrain_days)
        require(0 <= self.warm_up_days < 1e6, "warm_up_days", "0 or more", self.warm_up_days)
        require(0 <= self.label_delay_days < 1e6, "label_delay_days", "0 or more", self.label_delay_days)


class ReplayResult(msgspec.Struct):
    """Says how well and how soon spammers were caught.

    It covers the accounts that were scored, while not yet known as spammers, by a model that had learned from labels.
    """

    accounts: int
    spammers: int
    trainings: int
    alerts: int
    precision: float | None
    recall: float
    median_days_to_alert: float | None
    """Counted from the first time that such a model scored the spammer."""
    tweets_after_alert: float | None
    """The share of the alerted spammers' tweets that came after their alerts."""
    recall_at_target: dict[str, float]
    """The recall of the detector and of each simple rule, with the best threshold in hindsight."""


def play(
    stream: Batch, truth: pl.DataFrame | None, plan: ReplayPlan, settings: Settings, progress: OnStage
) -> tuple[ReplayResult, pl.DataFrame]:
    """Play a stream in a scratch store, and return the result and each account's record.

    `truth` holds the true labels. By default those are each account's last label in the stream.
    """
    policy = replace(AlertPolicy.from_settings(settings), shadow=False)
    truth = stream.labels.sort("time").unique("account", keep="last") if truth is None else truth
    spammers = truth.filter(label="spammer")["account"]
    late = stream.labels.with_columns(pl.col("time") + int(plan.label_delay_days * DAY))
    frames = {name: frame for name, frame in (stream.frames | {"labels": late}).items() if "time" in frame}
    times = pl.concat([stream.tweets["time"], stream.follows["time"]]).drop_nulls().to_numpy()
    if not len(times) or spammers.is_empty():
        raise EnwalkError("A replay needs tweets or follows with times, and accounts that are labelled spammer.")
    step = int(plan.step_hours * DAY / 24)
    require(np.ptp(times) < _MAX_STEPS * step, "step_hours", f"large enough for {_MAX_STEPS:,} steps", plan.step_hours)
    ends = range(int(times.min()) + max(step, int(plan.warm_up_days * DAY)), int(times.max()) + step + 1, step)
    require(len(ends) > 0, "warm_up_days", "less than the stream lasts", plan.warm_up_days)
    frames = {name: frame.sort("time") for name, frame in frames.items()}
    event_times = {name: frame["time"].fill_null(UNDATED).to_numpy() for name, frame in frames.items()}
    bounds = {name: event_times[name].searchsorted([UNDATED, *ends]).tolist() for name in frames}

    advance, observations = progress("Replaying", len(ends)), []
    trainings, trained_at, now = 0, int(times.min()), 0
    with TemporaryDirectory(prefix="enwalk-replay-") as home, SqliteStore(Path(home, "replay.db")) as store:
        registry = Registry(store, Path(home, "models"))
        scorer = LiveScorer(store, registry, policy, clock=lambda _: now)
        for number, now in enumerate(ends):
            parts = {name: frame[bounds[name][number] : bounds[name][number + 1]] for name, frame in frames.items()}
            store.write(partial(reducer.apply, batch=Batch(**parts), live=True))  # type: ignore[arg-type]
            store.write(watchlist.record_reader)
            if now - trained_at >= plan.retrain_days * DAY:
                version, _, snapshot = train_version(store, registry, WalkPlan())
                if version.objection is None:
                    suspects.scan_after_training(scorer, snapshot, store.read(totals)["writes"])
                trainings, trained_at = trainings + 1, now
            while scored := scorer.step():
                if (loaded := scorer.model()) and loaded[1].report.beats_chance:
                    observations.append(_observed(scored, now))
            advance(1)
    if not observations:
        raise EnwalkError("No model could learn from this stream: it is too short, or its labels too few or too late.")
    earliest = "since", "alerted"
    record = pl.concat(observations).group_by("account").agg(pl.col(earliest).min(), pl.exclude(earliest).max())
    record = record.with_columns(spammer=pl.col("account").is_in(spammers.implode()))
    return _outcome(record, stream.tweets, trainings, policy.target_precision), record


def _observed(scored: ScoredBatch, now: int) -> pl.DataFrame:
    """Return each account's score and its value under each rule.

    Each rule is tried with several minimum amounts of evidence, and its best result counts.
    """
    accounts = scored.batch.accounts
    days = np.nan_to_num(scored.batch.age) + 1
    values = accounts.state["out_degree"] / days, 1 / (accounts.success_rate + 0.01), accounts.fraudulence
    amounts = accounts.state["out_degree"], accounts.following, accounts.state["tweets"]
    rules = {
        f"{rule}/{minimum}": value * (amount >= minimum)
        for rule, value, amount in zip(RULES, values, amounts, strict=True)
        for minimum in (1, 5, 10, 20, 50)
    }
    alerted = pl.col("account").is_in([alert.account for alert in scored.alerts if alert.outward])
    table = pl.DataFrame({"account": accounts.ids, "enwalk/": scored.scores, **rules})
    table = table.filter(accounts.state["label"] != SPAMMER)
    return table.with_columns(since=pl.lit(now, pl.Int64), alerted=pl.when(alerted).then(pl.lit(now, pl.Int64)))


def _outcome(record: pl.DataFrame, tweets: pl.DataFrame, trainings: int, target: float) -> ReplayResult:
    alerted, spammer = record.drop_nulls("alerted"), record["spammer"].to_numpy()
    caught = alerted.filter("spammer")
    theirs = tweets.drop_nulls("time").join(caught, on="account")
    recalls = {
        name: recall_at_precision(target, spammer, record[name].to_numpy()) for name in record.columns if "/" in name
    }
    return ReplayResult(
        accounts=len(record),
        spammers=int(spammer.sum()),
        trainings=trainings,
        alerts=len(alerted),
        precision=len(caught) / len(alerted) if len(alerted) else None,
        recall=len(caught) / max(1, int(spammer.sum())),
        median_days_to_alert=caught.select(((pl.col("alerted") - pl.col("since")) / DAY).median()).item(),
        tweets_after_alert=theirs.select((pl.col("time") >= pl.col("alerted")).mean()).item(),
        recall_at_target={
            method: max(v for name, v in recalls.items() if name.startswith(f"{method}/"))
            for method in ("enwalk", *RULES)
        },
    )
