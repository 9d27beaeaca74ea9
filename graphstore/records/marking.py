"""Keeps the marks of stored tweets consistent with the lists in force, while writers go on writing.

A *mark* is a content flag that a word list or a blocklist gives to a tweet. The lists in force have a *version*, which
changes only while no writer is at work. After a change, a *re-marking pass* visits every stored tweet. A writer may
still store tweets that it marked under an older version. It then records their authors as *late*, so that those are
visited again. ingest/content/remarking.py runs the passes.
"""

import secrets
from collections.abc import Iterator

import msgspec
import numpy as np
import polars as pl

from graphstore.accounts.state import decode_states
from graphstore.records.collection import METADATA, RecordCollection, Singleton
from graphstore.store import Transaction

VERSION_UNIT = 2**16
"""On their way to the store, a tweet's marks carry the number of their lists version, in multiples of this."""
LATE = RecordCollection(
    "marked late",
    list[str],
    accounts=lambda _, ids: ids,
    redact=lambda ids, erased: [account for account in ids if account not in erased] or None,
)
"""The accounts whose tweets were marked under another version than the one in force, a page to each record."""
PAGE_ACCOUNTS = 5_000

_PAGE_TWEETS = 20_000


class ListsVersion(msgspec.Struct):
    """This record says which lists are in force, and how far stored tweets have been marked by them."""

    number: int = 0
    """It rises with each change of a list, and is 0 until lists are first put in force."""
    digests: dict[str, str] = {}
    """The digest of each stored list, and that of the release's own lists and matching rules."""
    due: int = 0
    """The marks that the next pass is for, as bits."""
    running: int = msgspec.field(default=0, name="sweeping")
    """The marks that the pass under way is for, or 0 if there is none."""
    passes: int = msgspec.field(default=0, name="sweeps")
    """The number of passes that have begun."""
    after: str = ""
    """The id of the last account that the pass under way has visited."""


LISTS_VERSION = Singleton(RecordCollection(METADATA.kind, ListsVersion, accounts=None), "lists")
"""The version in force.

Its `after` is an account's id. The record shares its kind with records of other types, so erasure cannot scan for it,
and reaches it through `stored_lists.remove_erased` instead.
"""


def lists_version(tx: Transaction, lock: bool = False) -> ListsVersion:
    """Return the version of the lists in force. With `lock`, no other transaction can change it."""
    return LISTS_VERSION.get(tx, lock) or ListsVersion()


def strip_version(tx: Transaction, tweets: pl.DataFrame) -> pl.DataFrame:
    """Return the tweets without the version in their marks, and record as late the authors of those with an old one.

    The caller must hold a shard of the totals, which keeps the version from changing, and the authors' locks.
    """
    if number := lists_version(tx).number:
        late = tweets.filter(pl.col("marks") // VERSION_UNIT != number).select("account").unique()
        pages = {secrets.token_hex(8): page["account"].to_list() for page in late.iter_slices(PAGE_ACCOUNTS)}
        LATE.put(tx, pages, check_erased=False)
    return tweets.with_columns(pl.col("marks") % VERSION_UNIT)


def author_groups(rows: pl.DataFrame, with_links: bool) -> Iterator[pl.Series]:
    """Yield the ids of the ACCOUNT rows with tweets, or tweets with links, in groups whose tweets fit in memory."""
    state = decode_states(rows)
    is_author = state["link_tweets" if with_links else "tweets"] > 0
    groups = rows.filter(is_author).select("id", group=np.cumsum(state["tweets"][is_author]) // _PAGE_TWEETS)
    return (group["id"] for group in groups.partition_by("group", maintain_order=True))
