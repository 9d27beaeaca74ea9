"""The ENWalk paper's two kinds of spammer, as they are in a store."""

import math

import msgspec
import numpy as np
import polars as pl

from graphstore.columns import UNDATED, Array, positions
from graphstore.snapshot import Snapshot

CELEBRITY_SHARE = 0.001

_MOST_POINTS = 3_000


class Kind(msgspec.Struct, frozen=True):
    """A figure is None where no account of the kind has what it takes."""

    name: str
    accounts: int
    median_success_rate: float | None
    window_days: float | None
    window_deviation: float | None
    fraudulence: float | None
    celebrity_mentions_per_tweet: float | None
    followers: list[int]
    following: list[int]
    """These two are of a sample of its accounts."""


def kinds(snapshot: Snapshot, spammer: Array, genuine: Array) -> list[Kind]:
    accounts, state = snapshot.accounts, snapshot.accounts.state
    flooding = accounts.success_rate < 1
    masks = {"follow-flood": spammer & flooding, "vigilant": spammer & ~flooding, "genuine": genuine}
    mentions = _celebrity_mentions(snapshot, np.select(list(masks.values()), range(len(masks)), -1))
    found = []
    for number, (name, mask) in enumerate(masks.items()):
        tweets, rows = int(state["tweets"][mask].sum()), np.flatnonzero(mask)
        window = accounts.activity_window[mask & (state["first_tweet"] != UNDATED)]
        sample = np.random.default_rng(0).permutation(rows)[:_MOST_POINTS]
        found.append(
            Kind(
                name,
                len(rows),
                float(np.median(accounts.success_rate[rows])) if len(rows) else None,
                float(window.mean()) if len(window) else None,
                float(window.std()) if len(window) else None,
                float(accounts.fraudulence[mask & (state["tweets"] > 0)].mean()) if tweets else None,
                mentions.get(number, 0) / tweets if tweets else None,
                accounts.followers[sample].tolist(),
                accounts.following[sample].tolist(),
            )
        )
    return found


def _celebrity_mentions(snapshot: Snapshot, group: Array) -> dict[int, int]:
    """How often each group names the most followed accounts, by handle or by id, and the most used hashtags."""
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
    trends = hashtags.sort("len", "name", descending=True)["name"].head(math.ceil(CELEBRITY_SHARE * len(hashtags)))
    top = np.argsort(-accounts.followers, kind="stable")[: math.ceil(CELEBRITY_SHARE * len(accounts))]
    stars = pl.concat([accounts.ids.gather(top), accounts.handles.gather(top).drop_nulls()])
    famous = pl.concat([trends, "@" + stars.str.strip_chars_start("@").str.to_lowercase()])
    return dict(named.filter(pl.col("name").is_in(famous.implode())).group_by("group").agg(pl.sum("len")).iter_rows())
