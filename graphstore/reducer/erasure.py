"""Erasing an account: a tombstone with the batch, then a sweep in chunks that any process can resume."""

import numpy as np
import polars as pl

from graphstore.accounts import BLANK
from graphstore.records import scoped
from graphstore.reducer import follows, tweets
from graphstore.reducer.claim import Claim
from graphstore.store import SWEEPS, Transaction
from graphstore.tombstones import ERASED, ERASED_NAMES, folded, tombstone
from graphstore.totals import Ledger

UNFORGOTTEN = "to forget"
"""The erased ids that may still stand outside the graph, in alerts, rejects or models. Whoever knows those takes them off."""

CHUNK = 5_000


def begin(claim: Claim, ids: pl.Series) -> None:
    """Blank the accounts that are erased now, and those that were erased before and that the claim made anew."""
    records, accounts = claim.tx.records, claim.accounts
    erased = np.zeros(len(accounts), bool)
    erased[claim.rows(ids)] = True
    records.put(ERASED, dict.fromkeys(map(tombstone, ids), ""))
    records.put(UNFORGOTTEN, dict.fromkeys(ids, ""))
    note_names(claim.tx, ids)
    note_names(claim.tx, accounts.handles.filter(erased))
    if len(claim.erased_earlier):
        erased[claim.rows(claim.erased_earlier)] = True
    erased &= ~accounts.state["erased"]
    if not erased.any():
        return
    claim.absent |= erased & claim.created
    records.put(SWEEPS, dict.fromkeys(accounts.ids.filter(erased & ~claim.created), str(claim.tx.now())))
    accounts.forget_tweets(erased)
    accounts.state[erased] = BLANK
    accounts.state["erased"][erased] = True
    accounts.handles = accounts.handles.set(pl.Series(erased), None)
    claim.profile_times.replace(erased, {})
    claim.sources = claim.sources.set(pl.Series(erased), None)


def note_names(tx: Transaction, names: pl.Series) -> None:
    """Keep the hashes of erased accounts' ids or handles, so that mentions of them can be recognised."""
    tx.records.put(ERASED_NAMES, {tombstone(folded(name)): "" for name in names.drop_nulls()})


def pending(tx: Transaction, before: int) -> list[str]:
    """Some of the accounts that were erased by that time and are not yet swept."""
    return [account for account, time in tx.records.each(SWEEPS) if int(time) <= before][:CHUNK]


def sweep(tx: Transaction, erased: list[str]) -> None:
    """Remove one chunk of what these accounts left, and the accounts themselves once that is all."""
    ledger, ids = Ledger(tx), pl.Series(erased, dtype=pl.String)
    # Only the sweep changes an erased account's pairs, and the lease admits one sweeper, so no second look is needed.
    pairs = tx.pairs_of(ids, limit=CHUNK)
    pairs = pairs if len(pairs) else tx.pairs_of(ids, incoming=True, limit=CHUNK)
    claim = Claim(tx, ledger, pl.concat([ids, pairs["follower"], pairs["followed"]]))
    follows.remove(claim, pairs)
    follows.unbind_keys(tx, pairs)
    posts = tx.tweets_of(ids, limit=CHUNK)
    tx.remove_tweets(posts.select("account", "id"))
    if pairs.is_empty() and posts.is_empty():
        for kind in filter(tx.records.any, (follows.KEYS, tweets.DELETED)):
            tx.records.put(kind, {key: None for account in erased for key, _ in tx.records.each(kind, scoped(account))})
        tx.records.put(SWEEPS, dict.fromkeys(erased))
        claim.absent[:] = True
    claim.save()
    ledger.save()
