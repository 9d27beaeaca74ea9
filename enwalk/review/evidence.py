"""All that a moderator is shown of one account. The work is bounded, however large the account is."""

from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Literal, Self

import msgspec
import numpy as np
import polars as pl

from detector import live, scoring
from detector.campaigns.grouping import unit_vectors
from detector.model import Model
from enwalk.alerting import alerts, history
from enwalk.review import campaigns, passages, times, verdicts
from enwalk.review.errors import NotFound
from enwalk.review.passages import Passage
from enwalk.review.verdicts import Verdict
from graphstore import dynamics
from graphstore.accounts.state import DAY_ZERO, SPAMMER, Accounts
from graphstore.batch import Mark
from graphstore.columns import DAY, Array, as_ids, is_unset
from graphstore.store import Store, Transaction
from ingest.content.checks import Lists

_TWEETS = 20
_CANDIDATES = 100
"""Of the follows in each direction, so many are looked at for the picture."""
_NEIGHBOURS = 12
_LOOKALIKES = 5


@dataclass(frozen=True)
class Score:
    account: str
    handle: str | None
    label: str | None
    score: float
    basis: str
    """probability, lower bound or rank."""
    kind: str
    evidence: int
    reasons: list[str]


@dataclass(frozen=True)
class Tweet:
    id: str
    time: datetime | None
    repost: bool
    marks: list[str]
    passages: list[Passage] | None
    """Its text, cut where marks begin and end. None once it is deleted or aged out."""
    links: list[str]


@dataclass(frozen=True)
class Day:
    day: date
    tweets: int
    follows: int


@dataclass(frozen=True)
class Neighbour:
    account: str
    handle: str | None
    label: str | None
    relation: Literal["follows", "follower", "mutual"]
    ct: float
    sr: float
    fr: float
    me: float


@dataclass(frozen=True)
class Lookalike:
    account: str
    handle: str | None
    similarity: float


@dataclass(frozen=True)
class Point:
    time: datetime
    score: float


@dataclass(frozen=True)
class Evidence:
    account: str
    handle: str | None
    label: str | None
    created: datetime | None
    followers: int
    following: int
    unfollows: int
    tweets: int
    fraud_tweets: int
    duplicate_tweets: int
    scored: Score | None
    """None until there is a model."""
    model: str | None
    alert_status: str | None
    campaign: str | None
    recent_tweets: list[Tweet]
    activity: list[Day]
    neighbours: list[Neighbour]
    similar_spammers: list[Lookalike]
    scores: list[Point]
    verdicts: list[Verdict]


@dataclass(frozen=True)
class ActiveModel:
    """A model in use, with the vectors of the spammers that were known when it was set up."""

    name: str
    model: Model
    spammers: pl.Series
    vectors: Array
    centre: Array

    @classmethod
    def of(cls, store: Store, name: str, model: Model) -> Self:
        if model.learned is None:
            return cls(name, model, as_ids([]), np.zeros((0, 1)), np.zeros(1))
        ids, vectors = as_ids(store.read(lambda tx: tx.ids_labelled("spammer"))), model.learned.vectors
        numbers, centre = model.numbers(ids), vectors[:: 1 + len(vectors) // 20_000].mean(axis=0)
        return cls(name, model, ids.filter(numbers >= 0), unit_vectors(vectors[numbers[numbers >= 0]], centre), centre)

    def scores(self, store: Store, ids: pl.Series) -> list[Score]:
        scored = scoring.of_store(store, self.model, ids).with_columns(pl.col("reasons").str.split("; ").fill_null([]))
        return msgspec.convert(scored.to_dicts(), list[Score])

    def lookalikes(self, tx: Transaction, account: str, neighbours: pl.Series) -> list[Lookalike]:
        """An account that came after training stands where its neighbours do."""
        own, theirs = self.model.numbers(as_ids(account)), self.model.numbers(neighbours)
        rows = own if own[0] >= 0 else theirs[theirs >= 0]
        if self.model.learned is None or not len(rows):
            return []
        near = self.vectors @ unit_vectors(self.model.learned.vectors[rows].mean(axis=0), self.centre)
        best = np.argsort(-near)[: 2 * _LOOKALIKES]
        cosines = dict(zip(self.spammers.gather(best), near[best].tolist(), strict=True))
        found = Accounts.decode(tx.accounts(as_ids(cosines)))
        return [
            Lookalike(other, handle, round(cosines[other], 3))
            for other, handle, label in zip(found.ids, found.handles, found.state["label"], strict=True)
            if label == SPAMMER and other != account and cosines[other] > 0
        ][:_LOOKALIKES]


def gather(store: Store, judge: ActiveModel | None, lists: Lists, account: str) -> Evidence:
    ids = as_ids(account)

    def read(tx: Transaction) -> Evidence:
        rows = tx.accounts(ids)
        known = Accounts.decode(rows)
        if not len(known) or (state := known.state[0])["erased"]:
            raise NotFound("There is no such account. It may have been erased.")
        whole = state["out_degree"] <= live.MAX_EDGES  # a part of its follows would draw a false history
        made = tx.follows_of(ids, False, live.MAX_EDGES if whole else _CANDIDATES)
        received = tx.follows_of(ids, True, _CANDIDATES)
        others = pl.concat([made["followed"].head(_CANDIDATES), received["follower"]]).unique().sort()
        standing = alerts.statuses(tx, alerts.find(tx, [account]).values())
        return Evidence(
            account,
            known.handles[0],
            known.labels[0],
            None if is_unset(known.state["created"])[0] else times.moment(state["created"]),
            int(known.followers[0]),
            int(known.following[0]),
            **{name: int(state[name]) for name in ("unfollows", "tweets", "fraud_tweets")},
            duplicate_tweets=int(known.duplicate_tweets[0]),
            scored=None,
            model=judge.name if judge else None,
            alert_status=standing[0][1] if standing else None,
            campaign=campaigns.of_accounts(tx, [account]).get(account),
            recent_tweets=_tweets(tx.latest_tweets(account, _TWEETS), lists),
            activity=_activity(known, made["time"] if whole else made["time"].clear()),
            neighbours=_neighbours(tx, rows, others),
            similar_spammers=judge.lookalikes(tx, account, others) if judge else [],
            scores=[Point(times.moment(time), score) for time, score in history.of(tx, account)],
            verdicts=verdicts.on_account(tx, account, rows["sources"][0]),
        )

    found = store.read(read)
    return replace(found, scored=judge.scores(store, ids)[0]) if judge else found


def _tweets(tweets: pl.DataFrame, lists: Lists) -> list[Tweet]:
    return [
        Tweet(
            row["id"],
            None if row["time"] is None else times.moment(row["time"]),
            bool(row["marks"] & Mark.REPOST),
            passages.mark_names(row["marks"]),
            None if row["text"] is None else cut,
            (row["urls"] or "").split(),
        )
        for row, cut in zip(tweets.iter_rows(named=True), passages.cut(tweets, lists), strict=True)
    ]


def _activity(known: Accounts, follow_times: pl.Series) -> list[Day]:
    tweets = {day - DAY_ZERO: count for day, count in known.days.entries.tolist()}
    follows = dict((follow_times.drop_nulls() // DAY).value_counts().iter_rows())
    return [
        Day(times.moment(day * DAY).date(), tweets.get(day, 0), follows.get(day, 0)) for day in sorted(tweets | follows)
    ]


def _neighbours(tx: Transaction, own: pl.DataFrame, others: pl.Series) -> list[Neighbour]:
    """Those that behave most like it, with the dynamics as they are now."""
    accounts = Accounts.decode(pl.concat([own, tx.accounts(others)]))
    rows = 1 + np.flatnonzero(~accounts.state["erased"][1:])
    values = dynamics.dynamics(accounts, np.zeros(len(rows)), rows).round(3)
    best = np.argsort(-values.sum(axis=1), kind="stable")[:_NEIGHBOURS]
    account, shown = own["id"][0], accounts.take(rows[best])
    pairs = [pair for other in shown.ids for pair in ((account, other), (other, account))]
    ends = pl.DataFrame(pairs, schema={"follower": pl.String, "followed": pl.String}, orient="row")
    follows = set(tx.follows_among(ends)["follower", "followed"].rows())
    return [
        Neighbour(
            other,
            handle,
            label,
            "follower" if (account, other) not in follows else "mutual" if (other, account) in follows else "follows",
            *four,
        )
        for other, handle, label, four in zip(
            shown.ids, shown.handles, shown.labels, values[best].tolist(), strict=True
        )
    ]
