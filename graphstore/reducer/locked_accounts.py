"""Holds the accounts that a transaction has locked, from when it reads them until it writes them back."""

import numpy as np
import polars as pl

from graphstore.accounts.profile_times import ProfileTimes
from graphstore.accounts.state import UNLABELLED, Accounts
from graphstore.columns import Array, positions
from graphstore.dynamics import fingerprint
from graphstore.records import tombstones, watchlist
from graphstore.records.totals import TotalsUpdate
from graphstore.store import Transaction

_RARELY_CHANGED = ("handle", "sources", "stale_since")
"""These columns are written only when one of them changes, since two are indexed and so cost more."""


class LockedAccounts:
    """These accounts are locked, created if they were missing, and decoded into arrays with one row for each.

    The reducer changes `accounts`, `profile_times` and `sources` in place. `save` then compares them with what was
    read, and from that works out what to write, which accounts are stale, and how the totals change.
    """

    def __init__(self, tx: Transaction, totals: TotalsUpdate, ids: pl.Series) -> None:
        self.tx = tx
        self.totals = totals
        self.erased_earlier = ids.clear()
        """The ids that have a tombstone and no account. They have a row here, but need not be in the store."""
        self._stored = tx.lock_or_create(ids.drop_nulls().unique().sort(), self._not_erased)
        self.accounts = Accounts.decode(self._stored)
        self.profile_times = ProfileTimes.decode(self._stored["state"], self.accounts)
        self.sources = self._stored["sources"].clone()
        self.created = self._stored["state"].is_null().to_numpy()
        """A mask of the accounts that did not exist before."""
        self.to_remove = np.zeros(len(self.accounts), bool)
        """A mask of the accounts that `save` removes from the store."""
        self.rebuilt = np.zeros(len(self.accounts), bool)
        """A mask of the accounts that may have lost days or mentions, which their fingerprint need not show."""
        self._had_edges = self.accounts.degree > 0
        self._old_labels = self.accounts.state["label"].copy()
        self._old_fingerprint = fingerprint(self.accounts)
        self._old_levels = watchlist.levels(self.accounts)
        self._old_totals = self._totals(~self.created)

    @property
    def erased_ids(self) -> pl.Series:
        """Return the ids of the accounts that are erased."""
        return self.accounts.ids.filter(self.accounts.state["erased"].copy())

    def rows(self, ids: pl.Series) -> Array:
        """Return the row of each of these accounts."""
        return positions(ids, self.accounts.ids)

    def save(self) -> None:
        """Write the accounts that changed. One becomes stale if its behaviour changed and it had edges before."""
        behaviour_changed = self.rebuilt | (fingerprint(self.accounts) != self._old_fingerprint).any(axis=1)
        becomes_stale = pl.Series(behaviour_changed & self._had_edges)
        since = self._stored["stale_since"]
        rows = self.accounts.encode()
        rows = rows.with_columns(
            state=self.profile_times.appended_to(rows["state"]),
            sources=self.sources,
            version=self._stored["version"] + 1,
            stale_since=pl.when(becomes_stale).then(since.fill_null(self.tx.now())).otherwise(since),
        )
        write_all = pl.any_horizontal(pl.col(name).ne_missing(self._stored[name]) for name in _RARELY_CHANGED)
        write_all |= pl.lit(pl.Series(self.created | (self.accounts.state["label"] != self._old_labels)))
        # A stale account gets a new version even if its state is the same, since the refresher may have read other edges.
        write_state = pl.col("state").ne_missing(self._stored["state"]) | pl.col("stale_since").is_not_null()
        self.tx.put_accounts(rows.filter(write_all, ~self.to_remove))
        self.tx.put_accounts(rows.filter(write_state, ~write_all, ~self.to_remove).drop(*_RARELY_CHANGED, "label"))
        self.tx.remove_accounts(self.accounts.ids.filter(self.to_remove))
        self.totals.add(**{name: new - self._old_totals[name] for name, new in self._totals(~self.to_remove).items()})

    def ids_to_rescore(self) -> list[str]:
        """Return the ids of the accounts that have changed enough to be scored again."""
        changed = (watchlist.levels(self.accounts) != self._old_levels).any(axis=1) & ~self.accounts.state["erased"]
        return self.accounts.ids.filter(changed).to_list()

    def _not_erased(self, missing: pl.Series) -> pl.Series:
        """Return the ids that have no tombstone, and keep the others in `erased_earlier`."""
        if missing.is_empty() or not tombstones.exist(self.tx):
            return missing
        erased = tombstones.are_erased(self.tx, missing)
        self.erased_earlier = missing.filter(erased)
        return missing.filter(~erased)

    def _totals(self, mask: Array) -> dict[str, int]:
        """Return what the accounts in a mask contribute to the store's totals."""
        state = self.accounts.state[mask & ~self.accounts.state["erased"]]
        labels = int((state["label"] != UNLABELLED).sum())
        linked = int((state["in_degree"] + state["out_degree"] > 0).sum())
        return {"accounts": len(state), "tweets": int(state["tweets"].sum()), "labels": labels, "linked": linked}
