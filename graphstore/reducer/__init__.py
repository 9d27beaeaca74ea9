"""Folds a batch into the store, so that the graph depends only on the set of events.

Every writer takes its locks in one order: the totals, then accounts by id, then any other record.
"""

from collections.abc import Sequence

import polars as pl

from graphstore.batch import BACKLOG, Batch, Reject
from graphstore.records import rejects, tombstones, watchlist
from graphstore.records.totals import TotalsUpdate
from graphstore.reducer import erasure, follows, profiles, tweets
from graphstore.reducer.locked_accounts import LockedAccounts
from graphstore.store import Transaction

__all__ = ["apply"]


def apply(tx: Transaction, batch: Batch, replayed: Sequence[Reject] = (), live: bool | None = None) -> int:
    """Returns the number of events that were dropped because they name an erased account.

    `replayed` are the kept rejects that this batch was read from, and replaces. A batch is `live` unless it is part of
    a backlog, which by default a large one is.
    """
    # A delete with no account cannot lock the author of a tweet that is still on its way, so it shuts out every writer.
    ledger = TotalsUpdate(tx, exclusive=batch.deletes["account"].has_nulls())
    deletes = tweets.with_authors(tx, batch.deletes)
    keys = follows.look_up_keys(tx, batch.follows)
    named = [frame["account"] for frame in (batch.tweets, batch.profiles, batch.labels, batch.erases, deletes)]
    named += [batch.follows["follower"], batch.follows["followed"], follows.targets_of(keys)]
    claim = LockedAccounts(tx, ledger, pl.concat(named))

    erasure.begin(claim, batch.erases["account"])
    gone = claim.accounts.ids.filter(claim.accounts.state["erased"].copy()).implode()
    names_erased = pl.any_horizontal(pl.col("^(account|follower|followed)$").is_in(gone)).fill_null(False)
    frames = [frame for frame in batch.frames.values() if frame is not batch.erases]
    dropped = sum(len(frame.filter(names_erased)) for frame in frames) if gone.list.len().item() else 0
    if dropped:
        tombstones.add_names(tx, batch.profiles.filter(names_erased)["handle"].drop_nulls())

    tweets.bury(claim, batch.deletes.filter(~names_erased))
    tweets.reduce(claim, batch.tweets.filter(~names_erased))
    tweets.strip_text(claim, deletes.filter(~names_erased))
    profiles.reduce_profiles(claim, batch.profiles.filter(~names_erased))
    profiles.reduce_labels(claim, batch.labels.filter(~names_erased))
    # Last, so that a new edge is born with the dynamics of its ends as this batch leaves them.
    follows.reduce(claim, batch.follows.filter(~pl.col("follower").is_in(gone)), keys)
    claim.save()
    watchlist.add(tx, claim.moved(), len(batch) < BACKLOG if live is None else live, check_erased=False)

    rejects.replace(tx, replayed, batch.rejects)
    ledger.save()
    return dropped
