"""Erases accounts from the graph, in two steps.

The batch that holds an erase event blanks the account and writes its tombstone. An account may have too many
relationships and tweets for one transaction, so the refresher then *sweeps* them away in chunks. Any process can resume
a sweep.
"""

import numpy as np
import polars as pl

from graphstore.accounts.state import BLANK_STATE
from graphstore.records import lifecycle, tombstones
from graphstore.records.collection import RecordCollection
from graphstore.records.totals import TotalsUpdate
from graphstore.reducer import follows, tweets
from graphstore.reducer.locked_accounts import LockedAccounts
from graphstore.store import Transaction, endpoints

# These two are the erasure's own lists of work. They hold erased ids on purpose, until that work is done.
SWEEPS = RecordCollection("sweep", int, accounts=None)
"""The erased accounts that still have follows or tweets to remove, each with the time of its erasure."""
UNFINISHED = RecordCollection("to forget", str, accounts=None)
"""The erased ids that may still stand outside the graph: in other collections, or in models."""
_CHUNK_SIZE = 5_000


def begin(locked: LockedAccounts, ids: pl.Series) -> None:
    """Erase the accounts with these ids: write their tombstones, blank their state, and queue their sweeps.

    Locking also gives a row to an id that was erased earlier. That row is marked as erased too, and is never stored.
    """
    if ids.is_empty() and locked.erased_earlier.is_empty():
        return
    tx, accounts = locked.tx, locked.accounts
    erased = np.zeros(len(accounts), bool)
    erased[locked.rows(ids)] = True
    tombstones.add_ids(tx, ids)
    tombstones.add_names(tx, [*ids, *accounts.handles.filter(erased).drop_nulls()])
    UNFINISHED.put(tx, dict.fromkeys(ids, ""))
    erased[locked.rows(locked.erased_earlier)] = True
    erased &= ~accounts.state["erased"]
    locked.to_remove |= erased & locked.created
    SWEEPS.put(tx, dict.fromkeys(accounts.ids.filter(erased & ~locked.created), tx.now()))
    accounts.reset_tweet_counts(erased)
    accounts.state[erased] = BLANK_STATE
    accounts.state["erased"][erased] = True
    accounts.handles = accounts.handles.set(pl.Series(erased), None)
    locked.profile_times.replace(erased, {})
    locked.sources = locked.sources.set(pl.Series(erased), None)


def pending_sweeps(tx: Transaction, before: int) -> list[str]:
    """Return one chunk of the accounts that were erased by the time `before` and are not yet swept."""
    return [account for account, time in SWEEPS.all(tx).items() if time <= before][:_CHUNK_SIZE]


def sweep(tx: Transaction, erased: list[str]) -> None:
    """Remove one chunk of these accounts' relationships and tweets, or the accounts themselves if none are left."""
    totals = TotalsUpdate(tx)
    ids = pl.Series(erased, dtype=pl.String)
    # These are read before they are locked. That is safe, since only the one sweeper with the lease can change them.
    relationships = tx.relationships_of(ids, limit=_CHUNK_SIZE)
    if relationships.is_empty():
        relationships = tx.relationships_of(ids, incoming=True, limit=_CHUNK_SIZE)
    locked = LockedAccounts(tx, totals, pl.concat([ids, endpoints(relationships)]))
    follows.erase(locked, relationships)
    posts = tx.tweets_of(ids, limit=_CHUNK_SIZE)
    tx.remove_tweets(posts)
    if relationships.is_empty() and posts.is_empty():
        lifecycle.delete_by_prefix(tx, follows.KEYS, erased)
        lifecycle.delete_by_prefix(tx, tweets.DELETED, erased)
        SWEEPS.delete(tx, erased)
        locked.to_remove[:] = True
    locked.save()
    totals.save()
