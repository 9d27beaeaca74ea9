"""Mark stored tweets again after their lists have changed, in short steps that any process can take up.

graphstore/records/marking.py explains lists versions, re-marking passes and late accounts.
"""

import math
from collections.abc import Iterator
from functools import partial

import polars as pl

from graphstore.batch import Mark
from graphstore.records import marking
from graphstore.reducer import tweets
from graphstore.store import Store, Transaction
from ingest.content import checks
from ingest.content.stored_lists import ListsCache

_WRITE_SIZE = 5_000
"""One transaction changes at most this many tweets."""


def is_pending(tx: Transaction, last_pass: float = math.inf) -> bool:
    """Return whether any tweet may have outdated marks. The passes after the one numbered `last_pass` do not count."""
    version = marking.lists_version(tx)
    unfinished = (version.running and version.passes <= last_pass) or (version.due and version.passes < last_pass)
    return bool(unfinished) or not marking.LATE.is_empty(tx)


def run_steps(store: Store, cache: ListsCache) -> Iterator[tuple[int, int]]:
    """Do all the re-marking that is pending now, and yield how many tweets each step has read and has changed.

    The lists are always fetched after a step's accounts, so they are never older than the change that it serves. If
    they change during a pass, it goes on under the newer lists and another pass follows. So even lists that change
    often leave no account unvisited.
    """
    first = store.read(marking.lists_version)
    while store.read(partial(is_pending, last_pass=first.passes + bool(first.due))):
        for key, ids in store.read(lambda tx: marking.LATE.scan(tx, limit=1)).items():
            rows = store.read(lambda tx: tx.accounts(pl.Series(ids)))  # noqa: B023
            yield from _remark_accounts(store, cache, rows, words=True)
            store.write(partial(marking.LATE.delete, keys=[key]))
        if (version := store.write(_begin_pass)).running:
            rows = store.read(lambda tx: tx.accounts_after(version.after, marking.PAGE_ACCOUNTS))
            yield from _remark_accounts(store, cache, rows, words=version.running != Mark.BLOCKLISTED)
            store.write(partial(_advance_pass, before=version, last=rows["id"][-1] if len(rows) else None))
        yield 0, 0  # Many accounts may have no tweets, and the caller must still get its turn.


def _begin_pass(tx: Transaction) -> marking.ListsVersion:
    """Begin a pass if one is due and none is under way, and return the lists version."""
    version = marking.lists_version(tx, lock=True)
    if version.due and not version.running:
        version.running, version.due, version.passes = version.due, 0, version.passes + 1
        marking.LISTS_VERSION.put(tx, version)
    return version


def _advance_pass(tx: Transaction, before: marking.ListsVersion, last: str | None) -> None:
    """Move the pass on to the account `last`, or end it if that is None, unless another process has moved it."""
    version = marking.lists_version(tx, lock=True)
    if version.running and (version.passes, version.after) == (before.passes, before.after):
        version.running, version.after = (0, "") if last is None else (version.running, last)
        marking.LISTS_VERSION.put(tx, version)


def _remark_accounts(store: Store, cache: ListsCache, rows: pl.DataFrame, words: bool) -> Iterator[tuple[int, int]]:
    """Mark these accounts' tweets again, and yield as `run_steps` does. Without `words`, only links are checked.

    Tweets are read with no lock. Only those that would change are locked, and checked once more.
    """
    for ids in marking.author_groups(rows, with_links=not words):
        lists = cache.current()
        marks_of = partial(checks.recompute_marks, lists=lists)
        stored = store.read(lambda tx: tx.tweets_of(ids, text=words))  # noqa: B023
        outdated = stored.filter(pl.col("marks") != marks_of(stored)).select("account", "id")
        write = partial(tweets.remark, marks_of=marks_of, version=lists.version)
        yield len(stored), sum(store.write(partial(write, keys=keys)) for keys in outdated.iter_slices(_WRITE_SIZE))
