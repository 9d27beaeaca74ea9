"""Erasing an account: a tombstone with the batch, then a sweep in chunks that any process can resume."""

import numpy as np
import polars as pl

from graphstore.accounts.state import BLANK
from graphstore.records import lifecycle, tombstones
from graphstore.records.collection import RecordCollection
from graphstore.records.totals import TotalsUpdate
from graphstore.reducer import follows, tweets
from graphstore.reducer.locked_accounts import LockedAccounts
from graphstore.store import Transaction

# These two are the erasure's own lists of work. They hold erased ids on purpose, until that work is done.
SWEEPS = RecordCollection("sweep", int, accounts=None)
"""The erased accounts that still have follows or tweets to remove, each with the time of its erasure."""
UNFINISHED = RecordCollection("to forget", str, accounts=None)
"""The erased ids that may still stand outside the graph: in other collections, or in models."""
CHUNK = 5_000


def begin(claim: LockedAccounts, ids: pl.Series) -> None:
    """Blank the accounts that are erased now, and those that were erased before and that the claim made anew."""
    tx, accounts = claim.tx, claim.accounts
    erased = np.zeros(len(accounts), bool)
    erased[claim.rows(ids)] = True
    tombstones.add_ids(tx, ids)
    tombstones.add_names(tx, [*ids, *accounts.handles.filter(erased).drop_nulls()])
    UNFINISHED.put(tx, dict.fromkeys(ids, ""))
    if len(claim.erased_earlier):
        erased[claim.rows(claim.erased_earlier)] = True
    erased &= ~accounts.state["erased"]
    if not erased.any():
        return
    claim.absent |= erased & claim.created
    SWEEPS.put(tx, dict.fromkeys(accounts.ids.filter(erased & ~claim.created), tx.now()))
    accounts.forget_tweets(erased)
    accounts.state[erased] = BLANK
    accounts.state["erased"][erased] = True
    accounts.handles = accounts.handles.set(pl.Series(erased), None)
    claim.profile_times.replace(erased, {})
    claim.sources = claim.sources.set(pl.Series(erased), None)


def pending(tx: Transaction, before: int) -> list[str]:
    """Some of the accounts that were erased by that time and are not yet swept."""
    return [account for account, time in SWEEPS.all(tx).items() if time <= before][:CHUNK]


def sweep(tx: Transaction, erased: list[str]) -> None:
    """Remove one chunk of what these accounts left, and the accounts themselves once that is all."""
    ledger, ids = TotalsUpdate(tx), pl.Series(erased, dtype=pl.String)
    # Only the sweep changes an erased account's pairs, and the lease admits one sweeper, so no second look is needed.
    pairs = tx.pairs_of(ids, limit=CHUNK)
    pairs = pairs if len(pairs) else tx.pairs_of(ids, incoming=True, limit=CHUNK)
    claim = LockedAccounts(tx, ledger, pl.concat([ids, pairs["follower"], pairs["followed"]]))
    follows.remove(claim, pairs)
    follows.unbind_keys(tx, pairs)
    posts = tx.tweets_of(ids, limit=CHUNK)
    tx.remove_tweets(posts.select("account", "id"))
    if pairs.is_empty() and posts.is_empty():
        lifecycle.delete_by_prefix(tx, follows.KEYS, erased)
        lifecycle.delete_by_prefix(tx, tweets.DELETED, erased)
        SWEEPS.delete(tx, erased)
        claim.absent[:] = True
    claim.save()
    ledger.save()
