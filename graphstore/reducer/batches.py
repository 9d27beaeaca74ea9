"""Applies one batch of events: it locks the accounts, hands each kind of event to its module, and saves."""

from collections.abc import Sequence

import polars as pl

from graphstore.batch import BACKLOG_EVENTS, Batch, Reject
from graphstore.records import rejects, tombstones, watchlist
from graphstore.records.totals import TotalsUpdate
from graphstore.reducer import erasure, follows, profiles, tweets
from graphstore.reducer.locked_accounts import LockedAccounts
from graphstore.store import Transaction


def apply(tx: Transaction, batch: Batch, replayed: Sequence[Reject] = (), live: bool | None = None) -> int:
    """Store a batch's events and rejects, and return how many events were dropped for naming an erased account.

    `replayed` are stored rejects that the batch was read from, which it replaces. `live` says that the events have
    just happened, so their accounts are scored ahead of any backlog. By default, a small batch is live.
    """
    # A delete with no account cannot lock the author of a tweet that is still on its way, so it shuts out every writer.
    totals = TotalsUpdate(tx, exclusive=batch.deletes["account"].has_nulls())

    # Deletes and unfollows by key also concern accounts that they do not name, and those must be locked with the rest.
    deletes = tweets.resolve_deletes(tx, batch.deletes)
    keys = follows.read_keys(tx, batch.follows)
    key_targets = pl.Series([target for key in keys.values() for target in key.targets], dtype=pl.String)
    ids = [frame["account"] for frame in (batch.tweets, batch.profiles, batch.labels, batch.erases, deletes)]
    ids += [batch.follows["follower"], batch.follows["followed"], key_targets]
    locked = LockedAccounts(tx, totals, pl.concat(ids))

    erasure.begin(locked, batch.erases["account"])
    erased = locked.erased_ids.implode()
    names_erased = pl.any_horizontal(pl.col("^(account|follower|followed)$").is_in(erased)).fill_null(False)
    frames = [frame for frame in batch.frames.values() if frame is not batch.erases]
    dropped = sum(len(frame.filter(names_erased)) for frame in frames) if len(locked.erased_ids) else 0
    if dropped:
        tombstones.add_names(tx, batch.profiles.filter(names_erased)["handle"].drop_nulls())

    tweets.record_deletes(locked, batch.deletes.filter(~names_erased))
    tweets.reduce(locked, batch.tweets.filter(~names_erased))
    tweets.strip_text(locked, deletes.filter(~names_erased))
    profiles.reduce_profiles(locked, batch.profiles.filter(~names_erased))
    profiles.reduce_labels(locked, batch.labels.filter(~names_erased))
    # Follows come last, so that a new edge gets the dynamics of its accounts as this batch leaves them.
    follows.reduce(locked, batch.follows.filter(~pl.col("follower").is_in(erased)), keys)

    locked.save()
    is_live = len(batch) < BACKLOG_EVENTS if live is None else live
    watchlist.add(tx, locked.ids_to_rescore(), is_live, check_erased=False)
    rejects.replace(tx, replayed, batch.rejects)
    totals.save()
    return dropped
