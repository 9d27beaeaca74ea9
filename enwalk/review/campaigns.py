"""Stores and shows campaigns, which are groups of suspects that work together.

A campaign keeps its id from one search to the next while most of its members stay. What its members share is a *tie*.
"""

import secrets
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime

import msgspec
import polars as pl

from detector.campaigns.grouping import Group
from detector.registry.catalog import base_name
from enwalk.review import times
from enwalk.review.accounts import Identity, identities
from graphstore.records.collection import Index, RecordCollection, Singleton
from graphstore.records.tombstones import distinctive_words
from graphstore.records.totals import totals
from graphstore.runtime.errors import NotFound
from graphstore.store import Transaction

_SEARCH_INTERVAL = 3_600_000_000
_MAX_AUTHORS, _MAX_TWEETS = 30, 1_000
"""A shared text is looked for among so many members, and so many of each one's tweets."""
_TABLE = pl.Schema({**dict.fromkeys(("campaign", "account", "handle", "label"), pl.String()), "score": pl.Float64()})


@dataclass(frozen=True)
class Tie:
    """Describes something that members of a campaign share."""

    sort: str
    """link, site, text, hashtag, mention, follows, timing or vectors."""
    accounts: int
    """How many members it ties."""
    value: str | None
    """A text is left out of lists, and is missing if no recent tweet still has it."""


@dataclass(frozen=True)
class Member(Identity):
    """Describes a member of a campaign, with its score at the last search."""

    score: float


@dataclass(frozen=True)
class Campaign:
    """Describes a group of suspects that work together."""

    id: str
    members: list[Member]
    """Those without a label come first, and then the highest scores."""
    unjudged: int
    ties: list[Tie]


class _Stored(msgspec.Struct):
    """A campaign as it is stored. Only the hash of a shared text is kept, so that the text goes when its tweets do."""

    scores: dict[str, float]
    ties: list[Tie]


class _Search(msgspec.Struct):
    """Says when the last search ran, with which model, and after how many writes to the store."""

    time: int
    model: str
    writes: int


def _names_in(tie: Tie) -> set[str]:
    """Return the ids and handles that a tie may spell out."""
    if tie.value is None or tie.sort not in ("mention", "hashtag", "link", "site"):
        return set()
    return distinctive_words(tie.value) | ({tie.value.removeprefix("@")} if tie.sort == "mention" else set())


def _without(campaign: _Stored, erased: set[str]) -> _Stored | None:
    """Take erased accounts out of a campaign, as members and as what ties the members."""
    scores = {account: score for account, score in campaign.scores.items() if account not in erased}
    ties = [replace(t, accounts=min(t.accounts, len(scores))) for t in campaign.ties if not erased & _names_in(t)]
    return _Stored(scores, ties) if scores else None


BY_MEMBER = Index[_Stored]("campaign member", lambda campaign: campaign.scores)
_CAMPAIGNS = RecordCollection(
    "campaign",
    _Stored,
    accounts=lambda _, campaign: campaign.scores,
    # Other accounts' posts go on naming an erased account, so every search would otherwise find it again.
    mentions=lambda campaign: [name for tie in campaign.ties for name in _names_in(tie)],
    redact=_without,
    indexes=(BY_MEMBER,),
)
_LAST_SEARCH = Singleton(RecordCollection("campaign search", _Search, accounts=None), "last")


def save(tx: Transaction, groups: Iterable[Group], model: str, writes: int) -> None:
    """Store what a search with this model has found, after so many writes, in place of the last search's campaigns."""
    _LAST_SEARCH.get(tx, lock=True)
    found: dict[str, _Stored] = {}
    for group in groups:
        earlier = Counter(BY_MEMBER.get(tx, group.scores).values()).most_common(1)
        same = [id for id, count in earlier if 2 * count > len(group.scores) and id not in found]
        found[same[0] if same else secrets.token_hex(4)] = _Stored(group.scores, [Tie(**vars(t)) for t in group.ties])
    _CAMPAIGNS.put(tx, {**dict.fromkeys(_CAMPAIGNS.all(tx)), **found})
    _LAST_SEARCH.put(tx, _Search(tx.now(), base_name(model), writes))


def is_search_due(tx: Transaction, model: str) -> bool:
    """Return whether the last search was with another model, or is an hour old while the store has changed."""
    if (last := _LAST_SEARCH.get(tx)) is None or last.model != base_name(model):
        return True
    return tx.now() - last.time > _SEARCH_INTERVAL and totals(tx)["writes"] != last.writes


def last_search_time(tx: Transaction) -> datetime | None:
    """Return when the last search ran, if any has."""
    return times.to_datetime(last.time) if (last := _LAST_SEARCH.get(tx)) else None


def list_all(tx: Transaction, with_texts: bool = False) -> list[Campaign]:
    """Return every campaign, those with the most members to judge first."""
    stored = _CAMPAIGNS.all(tx)
    known = identities(tx, (account for campaign in stored.values() for account in campaign.scores))
    found = [_shown(tx, id, campaign, known, with_texts) for id, campaign in stored.items()]
    return sorted(found, key=lambda each: (-each.unjudged, -len(each.members), each.id))


def get(tx: Transaction, id: str) -> Campaign:
    """Return one campaign with the texts that its members share, or raise `NotFound`."""
    stored = _require(tx, id)
    return _shown(tx, id, stored, identities(tx, stored.scores), with_texts=True)


def members(tx: Transaction, id: str) -> list[str]:
    """Return the ids of a campaign's members, or raise `NotFound`."""
    return list(_require(tx, id).scores)


def table(campaigns: Iterable[Campaign]) -> pl.DataFrame:
    """Return a table with a row for each member of each campaign."""
    rows = [(each.id, m.account, m.handle, m.label, m.score) for each in campaigns for m in each.members]
    return pl.DataFrame(rows, schema=_TABLE, orient="row")


def _shown(tx: Transaction, id: str, stored: _Stored, known: dict[str, Identity], with_texts: bool) -> Campaign:
    members = [Member(**vars(known[a]), score=round(score, 6)) for a, score in stored.scores.items() if a in known]
    members.sort(key=lambda member: member.label is not None)
    hashes = {tie.value for tie in stored.ties if tie.sort == "text" and with_texts}
    texts: dict[str | None, str] = {}
    for member in members[:_MAX_AUTHORS]:
        if hashes - texts.keys():
            tweets = tx.latest_tweets(member.account, _MAX_TWEETS).drop_nulls("text")
            texts |= dict(tweets.select(pl.col("wording").cast(pl.String), "text").iter_rows())
    ties = [replace(tie, value=texts.get(tie.value)) if tie.sort == "text" else tie for tie in stored.ties]
    return Campaign(id, members, sum(member.label is None for member in members), ties)


def _require(tx: Transaction, id: str) -> _Stored:
    if (stored := _CAMPAIGNS.one(tx, id)) is None:
        raise NotFound("There is no such campaign. It may have dissolved in a later search.")
    return stored
