"""Marks stored tweets again after their lists have changed, in short steps that any process can take up."""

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

_WRITE_TWEETS = 5_000


def pending(tx: Transaction, until: float = math.inf) -> bool:
    """Whether any tweet may have outdated marks, leaving aside the sweeps after the one of this number."""
    edition = marking.edition(tx)
    swept = edition.sweeps > until or not (edition.sweeping or (edition.due and edition.sweeps < until))
    return not swept or not marking.LATE.is_empty(tx)


def steps(store: Store, in_force: ListsCache) -> Iterator[tuple[int, int]]:
    """Until all that is pending now is done, yields how many more tweets were read, and how many of them changed.

    The lists are always fetched after the task, so they are never older than it. A sweep goes on under newer lists,
    and another follows, so that lists that change often starve no account.
    """
    first = store.read(marking.edition)
    while store.read(partial(pending, until=first.sweeps + bool(first.due))):
        for key, ids in store.read(lambda tx: marking.LATE.scan(tx, limit=1)).items():
            rows = store.read(lambda tx: tx.accounts(pl.Series(ids)))  # noqa: B023
            yield from _visit(store, in_force, rows, words=True)
            store.write(lambda tx: marking.LATE.delete(tx, [key]))  # noqa: B023
        if (sweep := store.write(_begin)).sweeping:
            rows = store.read(lambda tx: tx.accounts_after(sweep.after, marking.PAGE_ACCOUNTS))
            yield from _visit(store, in_force, rows, words=sweep.sweeping != Mark.BLOCKLISTED)
            store.write(partial(_advance, began=sweep, last=rows["id"][-1] if len(rows) else None))
        yield 0, 0  # many accounts may have no tweets, and the caller must still get its turn


def _begin(tx: Transaction) -> marking.ListsVersion:
    edition = marking.edition(tx, lock=True)
    if edition.due and not edition.sweeping:
        edition.sweeping, edition.due, edition.sweeps = edition.due, 0, edition.sweeps + 1
        marking.keep(tx, edition)
    return edition


def _advance(tx: Transaction, began: marking.ListsVersion, last: str | None) -> None:
    edition = marking.edition(tx, lock=True)
    if edition.sweeping and (edition.sweeps, edition.after) == (began.sweeps, began.after):
        edition.sweeping, edition.after = (0, "") if last is None else (edition.sweeping, last)
        marking.keep(tx, edition)


def _visit(store: Store, in_force: ListsCache, accounts: pl.DataFrame, words: bool) -> Iterator[tuple[int, int]]:
    """Tweets are read with no lock. Only those that would change are locked, and judged once more."""
    for ids in marking.authors(accounts, with_links=not words):
        inherited, lists = store.read(marking.edition).inherited, in_force.now()
        marks_of = partial(_marks, lists=lists, inherited=inherited)
        stored = store.read(lambda tx: tx.tweets_of(ids, text=words))  # noqa: B023
        outdated = stored.filter(pl.col("marks") != marks_of(stored)).select("account", "id")
        write = partial(tweets.remark, marks_of=marks_of, edition=lists.edition)
        yield len(stored), sum(store.write(partial(write, keys=keys)) for keys in outdated.iter_slices(_WRITE_TWEETS))


def _marks(stored: pl.DataFrame, lists: checks.Lists, inherited: int) -> pl.Series:
    return checks.marks_now(stored, lists) | (stored["marks"] & inherited)
