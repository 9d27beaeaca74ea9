"""Describes the ENWalk paper's two kinds of spammer, and the genuine accounts, in a snapshot."""

import math

import msgspec
import numpy as np
import polars as pl

from graphstore.accounts.state import Accounts
from graphstore.columns import UNDATED, Array, positions
from graphstore.snapshot import Snapshot

_CELEBRITY_SHARE = 0.001
_MAX_PLOTTED = 3_000


class AccountKind(msgspec.Struct, frozen=True):
    """These are the statistics of one kind of account. A figure is None if no account of the kind has the data for it.

    Attributes:
        name: "follow-flood" (spammers with a success rate below 1), "vigilant" (the other spammers) or "genuine".
        accounts: The number of accounts of this kind.
        median_success_rate: The median of followers divided by following.
        window_days: The mean number of days from an account's first tweet to its last.
        window_deviation: The standard deviation of that number of days.
        fraudulence: The mean share of an account's tweets that are fraud tweets.
        celebrity_mentions_per_tweet: How often a tweet names one of the 0.1% most followed accounts or most used
            hashtags.
        followers: The followers of each account in a sample of at most 3,000.
        following: The number of accounts that each of the same sample follows.
    """

    name: str
    accounts: int
    median_success_rate: float | None
    window_days: float | None
    window_deviation: float | None
    fraudulence: float | None
    celebrity_mentions_per_tweet: float | None
    followers: list[int]
    following: list[int]


def describe_kinds(snapshot: Snapshot, spammer: Array, genuine: Array) -> list[AccountKind]:
    """Return the statistics of the follow-flood spammers, the vigilant spammers and the genuine accounts."""
    flooding = snapshot.accounts.success_rate < 1
    masks = {"follow-flood": spammer & flooding, "vigilant": spammer & ~flooding, "genuine": genuine}
    mentions = _celebrity_mentions(snapshot, np.select(list(masks.values()), range(len(masks)), -1))
    return [_describe(name, snapshot.accounts, masks[name], mentions.get(kind, 0)) for kind, name in enumerate(masks)]


def _describe(name: str, accounts: Accounts, mask: Array, celebrity_mentions: int) -> AccountKind:
    """Return the statistics of the accounts in a mask."""
    tweets, rows = int(accounts.state["tweets"][mask].sum()), np.flatnonzero(mask)
    window = accounts.activity_window[mask & (accounts.state["first_tweet"] != UNDATED)]
    sample = np.random.default_rng(0).permutation(rows)[:_MAX_PLOTTED]
    return AccountKind(
        name=name,
        accounts=len(rows),
        median_success_rate=float(np.median(accounts.success_rate[rows])) if len(rows) else None,
        window_days=float(window.mean()) if len(window) else None,
        window_deviation=float(window.std()) if len(window) else None,
        fraudulence=float(accounts.fraudulence[mask & (accounts.state["tweets"] > 0)].mean()) if tweets else None,
        celebrity_mentions_per_tweet=celebrity_mentions / tweets if tweets else None,
        followers=accounts.followers[sample].tolist(),
        following=accounts.following[sample].tolist(),
    )


def _celebrity_mentions(snapshot: Snapshot, group: Array) -> dict[int, int]:
    """Return how often each group names the most followed accounts, by handle or by id, and the most used hashtags."""
    accounts, tweets = snapshot.accounts, snapshot.accounts.state["tweets"]
    pages = [
        page.select(name=pl.col("names").str.to_lowercase().str.split(" "))
        .with_columns(group=group[positions(page["account"], accounts.ids)])
        .drop_nulls()
        .explode("name")
        .group_by("group", "name")
        .len()
        for page in snapshot.timelines(accounts.ids.filter(tweets > 0), tweets[tweets > 0])
    ]
    if not pages:
        return {}
    named = pl.concat(pages)
    hashtags = named.filter(pl.col("name").str.starts_with("#")).group_by("name").agg(pl.sum("len"))
    trends = hashtags.sort("len", "name", descending=True)["name"].head(math.ceil(_CELEBRITY_SHARE * len(hashtags)))
    top = np.argsort(-accounts.followers, kind="stable")[: math.ceil(_CELEBRITY_SHARE * len(accounts))]
    celebrities = pl.concat([accounts.ids.gather(top), accounts.handles.gather(top).drop_nulls()])
    famous = pl.concat([trends, "@" + celebrities.str.strip_chars_start("@").str.to_lowercase()])
    return dict(named.filter(pl.col("name").is_in(famous.implode())).group_by("group").agg(pl.sum("len")).iter_rows())
