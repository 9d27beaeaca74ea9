"""Gathers all that a moderator is shown of one account. The work is bounded, however large the account is."""

from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Literal

import numpy as np
import polars as pl

from detector import live
from enwalk.alerting import alerts, history
from enwalk.review import campaigns, passages, times, verdicts
from enwalk.review.accounts import Identity
from enwalk.review.active_model import ActiveModel, Lookalike, Score
from graphstore import dynamics
from graphstore.accounts.state import DAY_OFFSET, Accounts
from graphstore.batch import Mark
from graphstore.columns import DAY, as_ids, is_placeholder_time
from graphstore.runtime.errors import NotFound
from graphstore.store import Store, Transaction
from ingest.content.checks import Lists

Relation = Literal["follows", "follower", "mutual"]

_MAX_TWEETS = 20
_MAX_CANDIDATES = 100
"""The neighbours that are shown are chosen among so many follows in each direction."""
_MAX_NEIGHBOURS = 12


@dataclass(frozen=True)
class Tweet:
    """Describes one of an account's recent tweets."""

    id: str
    time: datetime | None
    repost: bool
    marks: list[str]
    passages: list[passages.Passage] | None
    """Its text, split where marks begin and end. None once the text is deleted or has expired."""
    links: list[str]


@dataclass(frozen=True)
class Day:
    """Says what an account did on one day."""

    day: date
    tweets: int
    follows: int


@dataclass(frozen=True)
class Neighbour(Identity):
    """Describes an account at the other end of an edge, with that edge's four dynamics."""

    relation: Relation
    ct: float
    sr: float
    fr: float
    me: float


@dataclass(frozen=True)
class Point:
    """Holds a score that an account had at some time."""

    time: datetime
    score: float


@dataclass(frozen=True)
class Evidence(Identity):
    """An account's counts, its score, and what a moderator can read to check that score."""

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
    verdicts: list[verdicts.Verdict]


def gather(store: Store, model: ActiveModel | None, lists: Lists, account: str) -> Evidence:
    """Return the evidence on an account, or raise `NotFound`."""
    ids = as_ids(account)

    def read(tx: Transaction) -> Evidence:
        rows = tx.accounts(ids)
        known = Accounts.decode(rows)
        if not len(known) or (state := known.state[0])["erased"]:
            raise NotFound("There is no such account. It may have been erased.")
        has_all_follows = state["out_degree"] <= live.MAX_EDGES  # A sample of them would draw a false history.
        outgoing = tx.follows_of(ids, False, live.MAX_EDGES if has_all_follows else _MAX_CANDIDATES)
        incoming = tx.follows_of(ids, True, _MAX_CANDIDATES)
        others = pl.concat([outgoing["followed"].head(_MAX_CANDIDATES), incoming["follower"]]).unique().sort()
        return Evidence(
            account,
            known.handles[0],
            known.labels[0],
            created=None if is_placeholder_time(known.state["created"])[0] else times.to_datetime(state["created"]),
            followers=int(known.followers[0]),
            following=int(known.following[0]),
            **{name: int(state[name]) for name in ("unfollows", "tweets", "fraud_tweets")},
            duplicate_tweets=int(known.duplicate_tweets[0]),
            scored=None,
            model=model.name if model else None,
            alert_status=next((alert.status for alert in alerts.find(tx, [account])), None),
            campaign=campaigns.BY_MEMBER.get(tx, [account]).get(account),
            recent_tweets=_tweets(tx.latest_tweets(account, _MAX_TWEETS), lists),
            activity=_activity(known, outgoing["time"] if has_all_follows else outgoing["time"].clear()),
            neighbours=_neighbours(tx, rows, others),
            similar_spammers=model.lookalikes(tx, account, others) if model else [],
            scores=[Point(times.to_datetime(time), score) for time, score in history.SCORES.one(tx, account) or ()],
            verdicts=verdicts.on_account(tx, account, rows["sources"][0]),
        )

    evidence = store.read(read)
    return replace(evidence, scored=model.scores(store, ids)[0]) if model else evidence


def _tweets(tweets: pl.DataFrame, lists: Lists) -> list[Tweet]:
    return [
        Tweet(
            row["id"],
            None if row["time"] is None else times.to_datetime(row["time"]),
            bool(row["marks"] & Mark.REPOST),
            passages.mark_names(row["marks"]),
            None if row["text"] is None else text,
            (row["urls"] or "").split(),
        )
        for row, text in zip(tweets.iter_rows(named=True), passages.split(tweets, lists), strict=True)
    ]


def _activity(account: Accounts, follow_times: pl.Series) -> list[Day]:
    tweets = {day - DAY_OFFSET: count for day, count in account.days.entries.tolist()}
    follows = dict((follow_times.drop_nulls() // DAY).value_counts().iter_rows())
    days = sorted(tweets | follows)
    return [Day(times.to_datetime(day * DAY).date(), tweets.get(day, 0), follows.get(day, 0)) for day in days]


def _neighbours(tx: Transaction, own: pl.DataFrame, others: pl.Series) -> list[Neighbour]:
    """Return those of the others that behave most like the account, with their dynamics as they are now."""
    accounts = Accounts.decode(pl.concat([own, tx.accounts(others)]))
    rows = 1 + np.flatnonzero(~accounts.state["erased"][1:])
    values = dynamics.dynamics(accounts, np.zeros(len(rows)), rows).round(3)
    best = np.argsort(-values.sum(axis=1), kind="stable")[:_MAX_NEIGHBOURS]
    account, shown = own["id"][0], accounts.take(rows[best])
    pairs = [pair for other in shown.ids for pair in ((account, other), (other, account))]
    ends = pl.DataFrame(pairs, schema={"follower": pl.String, "followed": pl.String}, orient="row")
    follows = set(tx.follows_among(ends)["follower", "followed"].rows())
    neighbours = []
    for other, handle, label, edge in zip(shown.ids, shown.handles, shown.labels, values[best].tolist(), strict=True):
        relation: Relation = "follower"
        if (account, other) in follows:
            relation = "mutual" if (other, account) in follows else "follows"
        neighbours.append(Neighbour(other, handle, label, relation, *edge))
    return neighbours
