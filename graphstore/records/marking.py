"""Keeps the marks of stored tweets true to the lists in force, whoever is writing meanwhile.

The lists have an edition, which changes only while no writer is at work. A sweep then visits every tweet. A writer
whose tweets were marked under another edition leaves a note, so that those accounts are visited again.
"""

import secrets
from collections.abc import Iterator

import msgspec
import numpy as np
import polars as pl

from graphstore.accounts.state import states
from graphstore.records.collection import METADATA, RecordCollection, Singleton
from graphstore.store import Transaction

EDITION = 2**16
"""On their way to the store, a tweet's marks carry their edition, in multiples of this."""
LATE = RecordCollection(
    "marked late",
    list[str],
    accounts=lambda _, ids: ids,
    redact=lambda ids, erased: [account for account in ids if account not in erased] or None,
)
"""Records of the accounts that were written under another edition."""
PAGE_ACCOUNTS = 5_000

_PAGE_TWEETS = 20_000


class ListsVersion(msgspec.Struct):
    number: int = 0
    digests: dict[str, str] = {}
    """Of each thing that marks depend on."""
    inherited: int = 0
    """Marks that lists of an earlier release gave. Those lists are unknown, so the marks stay until others are named."""
    due: int = 0
    """The marks that the next sweep is for."""
    sweeping: int = 0
    """The marks that the sweep under way is for."""
    sweeps: int = 0
    """How many have begun."""
    after: str = ""
    """The last account that the sweep under way has visited."""


_IN_FORCE = Singleton(RecordCollection(METADATA.kind, ListsVersion, accounts=None), "lists")


def edition(tx: Transaction, lock: bool = False) -> ListsVersion:
    return _IN_FORCE.get(tx, lock) or ListsVersion()


def keep(tx: Transaction, edition: ListsVersion) -> None:
    _IN_FORCE.put(tx, edition)


def admit(tx: Transaction, tweets: pl.DataFrame, in_force: ListsVersion) -> pl.DataFrame:
    """The tweets with their bare marks. The writer must hold a shard of the totals, which holds the edition still."""
    if in_force.number:
        late = tweets.filter(pl.col("marks") // EDITION != in_force.number)["account"].unique()
        notes = (late[at : at + PAGE_ACCOUNTS].to_list() for at in range(0, len(late), PAGE_ACCOUNTS))
        LATE.put(tx, {secrets.token_hex(8): ids for ids in notes}, check_erased=False)
    return tweets.with_columns(pl.col("marks") % EDITION)


def authors(rows: pl.DataFrame, with_links: bool) -> Iterator[pl.Series]:
    """Of these ACCOUNT rows, the ids that have tweets, or tweets with links, in groups whose tweets fit in memory."""
    state = states(rows)
    wanted = state["link_tweets" if with_links else "tweets"] > 0
    groups = rows.filter(wanted).select("id", group=np.cumsum(state["tweets"][wanted]) // _PAGE_TWEETS)
    return (group["id"] for group in groups.partition_by("group", maintain_order=True))
