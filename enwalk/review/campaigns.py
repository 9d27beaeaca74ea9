"""Campaigns as they are kept and shown. One keeps its id from search to search while most of its members stay."""

import secrets
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING

import msgspec
import polars as pl

from detector.registry.versions import base_name
from enwalk.review import times
from enwalk.review.errors import NotFound
from graphstore.accounts.state import Accounts
from graphstore.columns import as_ids
from graphstore.records import tombstones
from graphstore.records.tombstones import (
    are_erased,
    distinctive_words,
)
from graphstore.records.totals import totals
from graphstore.store import Transaction

if TYPE_CHECKING:
    from enwalk.project import Enwalk

CAMPAIGNS = "campaign"
MEMBERS = "campaign member"
SEARCH = "campaign search"

_NAMING_SORTS = ("mention", "hashtag", "link", "site")
_STALE_AFTER = 3_600_000_000
_AUTHORS, _TWEETS = 30, 1_000
"""How far a shared text is looked for."""
_TABLE = pl.Schema({**dict.fromkeys(("campaign", "account", "handle", "label"), pl.String()), "score": pl.Float64()})


@dataclass(frozen=True)
class Tie:
    sort: str
    """link, site, text, hashtag, mention, follows, timing or vectors."""
    accounts: int
    """How many members it ties."""
    value: str | None
    """A text is left out of lists, and is missing if no recent tweet still has it."""


@dataclass(frozen=True)
class Member:
    account: str
    handle: str | None
    label: str | None
    score: float


@dataclass(frozen=True)
class Campaign:
    id: str
    members: list[Member]
    """Those without a label first, and then by score."""
    unjudged: int
    ties: list[Tie]


class _Kept(msgspec.Struct):
    scores: dict[str, float]
    ties: list[Tie]


class _Search(msgspec.Struct):
    time: int
    model: str
    writes: int


def search(project: "Enwalk") -> None:
    """Find the campaigns in the whole graph, and keep them in place of the last search's."""
    from detector.campaigns import grouping

    name, writes = project.models.current(), project.store.read(totals)["writes"]
    groups = grouping.find(project.snapshot(), project.models.load(name))

    def write(tx: Transaction) -> None:
        tx.records.lock(SEARCH, ["last"])
        before, found = tx.records.scan(MEMBERS, limit=10**9), dict[str, _Kept]()
        for group in groups:
            were_in = Counter(before[account] for account in group.scores if account in before).most_common(1)
            same = [id for id, count in were_in if 2 * count > len(group.scores) and id not in found]
            ties = [Tie(tie.sort, tie.accounts, tie.value) for tie in group.ties]
            found[same[0] if same else secrets.token_hex(4)] = _Kept(group.scores, ties)
        kept = _without_erased(tx, found)
        tx.records.put(MEMBERS, dict.fromkeys(before) | {account: id for id in kept for account in kept[id].scores})
        _save(tx, {id: None for id, _ in tx.records.scan(CAMPAIGNS, limit=10**9).items()} | kept)
        tx.records.put(SEARCH, {"last": msgspec.json.encode(_Search(tx.now(), base_name(name or ""), writes)).decode()})

    project.store.write(write)


def is_due(tx: Transaction, model: str) -> bool:
    if (last := _last(tx)) is None or last.model != base_name(model):
        return True
    return tx.now() - last.time > _STALE_AFTER and totals(tx)["writes"] != last.writes


def searched(tx: Transaction) -> datetime | None:
    return times.moment(last.time) if (last := _last(tx)) else None


def listed(tx: Transaction) -> list[Campaign]:
    """Those with the most members to judge first."""
    found = _shown(tx, {id: _decoded(value) for id, value in tx.records.scan(CAMPAIGNS, limit=10**9).items()})
    found = [
        replace(each, ties=[replace(t, value=None) if t.sort == "text" else t for t in each.ties]) for each in found
    ]
    return sorted(found, key=lambda each: (-each.unjudged, -len(each.members), each.id))


def one(tx: Transaction, id: str) -> Campaign:
    """Only the hash of a shared text is kept, so that the text goes when its tweets do."""
    (campaign,) = _shown(tx, {id: _kept(tx, id)})
    wanted, texts = {tie.value for tie in campaign.ties if tie.sort == "text"}, dict[str | None, str]()
    for member in campaign.members[:_AUTHORS]:
        if wanted - texts.keys():
            tweets = tx.latest_tweets(member.account, _TWEETS).drop_nulls("text")
            texts |= dict(tweets.select(pl.col("wording").cast(pl.String), "text").iter_rows())
    return replace(
        campaign, ties=[replace(t, value=texts.get(t.value)) if t.sort == "text" else t for t in campaign.ties]
    )


def members(tx: Transaction, id: str) -> list[str]:
    return list(_kept(tx, id).scores)


def of_accounts(tx: Transaction, accounts: list[str]) -> dict[str, str]:
    return tx.records.get(MEMBERS, accounts)


def fresh(project: "Enwalk") -> list[Campaign]:
    search(project)
    return project.store.read(lambda tx: [one(tx, each.id) for each in listed(tx)])


def table(campaigns: Iterable[Campaign]) -> pl.DataFrame:
    rows = [(each.id, m.account, m.handle, m.label, m.score) for each in campaigns for m in each.members]
    return pl.DataFrame(rows, schema=_TABLE, orient="row")


def forget(tx: Transaction, accounts: set[str]) -> None:
    """Take erased accounts out of the campaigns, as members and as what ties the members."""
    tx.records.lock(SEARCH, ["last"])
    before = {id: _decoded(value) for id, value in tx.records.scan(CAMPAIGNS, limit=10**9).items()}
    after = _without_erased(tx, before)
    _save(tx, {id: after.get(id) for id in before if after.get(id) != before[id]})
    tx.records.put(MEMBERS, dict.fromkeys(accounts))


def _without_erased(tx: Transaction, campaigns: dict[str, _Kept]) -> dict[str, _Kept]:
    """Other accounts' posts go on naming an erased account, so every search would otherwise find it again."""
    members = as_ids(account for each in campaigns.values() for account in each.scores)
    erased = set(members.filter(are_erased(tx, members)))
    naming = list({tie for each in campaigns.values() for tie in each.ties if tie.sort in _NAMING_SORTS})
    hidden = {tie for tie in naming if tombstones.erased_among(tx, set(), _names_in(tie))}
    kept = {}
    for id, each in campaigns.items():
        if scores := {account: score for account, score in each.scores.items() if account not in erased}:
            ties = [replace(tie, accounts=min(tie.accounts, len(scores))) for tie in each.ties if tie not in hidden]
            kept[id] = _Kept(scores, ties)
    return kept


def _names_in(tie: Tie) -> set[str]:
    """Return the ids and handles that a tie may spell out."""
    value = tie.value or ""
    names = distinctive_words(value) | ({value.removeprefix("@")} if tie.sort == "mention" else set())
    return names


def _shown(tx: Transaction, kept: dict[str, _Kept]) -> list[Campaign]:
    accounts = Accounts.decode(tx.accounts(as_ids(account for each in kept.values() for account in each.scores)))
    rows = zip(accounts.ids, accounts.handles, accounts.labels, accounts.state["erased"], strict=True)
    known = {account: (handle, label) for account, handle, label, erased in rows if not erased}
    found = []
    for id, each in kept.items():
        present = [Member(a, *known[a], round(score, 6)) for a, score in each.scores.items() if a in known]
        present.sort(key=lambda member: member.label is not None)
        found.append(Campaign(id, present, sum(member.label is None for member in present), each.ties))
    return found


def _kept(tx: Transaction, id: str) -> _Kept:
    if not (value := tx.records.get(CAMPAIGNS, [id]).get(id)):
        raise NotFound("There is no such campaign. It may have dissolved in a later search.")
    return _decoded(value)


def _decoded(value: str) -> _Kept:
    return msgspec.json.decode(value, type=_Kept)


def _save(tx: Transaction, kept: dict[str, _Kept | None]) -> None:
    tx.records.put(CAMPAIGNS, {id: msgspec.json.encode(each).decode() if each else None for id, each in kept.items()})


def _last(tx: Transaction) -> _Search | None:
    return msgspec.json.decode(tx.records.get(SEARCH, ["last"]).get("last", "null"), type=_Search | None)
