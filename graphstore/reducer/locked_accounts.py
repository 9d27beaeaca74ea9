"""The accounts that one transaction has locked, while it changes them."""

import numpy as np
import polars as pl

from graphstore.accounts.profile_times import ProfileTimes
from graphstore.accounts.state import UNLABELLED, Accounts
from graphstore.columns import Array, positions
from graphstore.dynamics import fingerprint
from graphstore.records import tombstones, watchlist
from graphstore.records.totals import TotalsUpdate
from graphstore.store import Transaction


class LockedAccounts:
    def __init__(self, tx: Transaction, ledger: TotalsUpdate, ids: pl.Series) -> None:
        self.tx = tx
        self.ledger = ledger
        self.erased_earlier = ids.clear()
        """The ids that have a tombstone and no account. They are in this claim, but need not be in the store."""
        self._rows = tx.claim(ids.drop_nulls().unique().sort(), self._not_erased)
        self.accounts = Accounts.decode(self._rows)
        self.profile_times = ProfileTimes.decode(self._rows["state"], self.accounts)
        self.sources = self._rows["sources"].clone()
        self.created = self._rows["state"].is_null().to_numpy()
        self.absent = np.zeros(len(self.accounts), bool)
        """Accounts that must not be left in the store, although this claim created them."""
        self.rebuilt = np.zeros(len(self.accounts), bool)
        """Accounts that may have lost days or mentions."""
        self._had_edges = self.accounts.degree > 0
        self._labels = self.accounts.state["label"].copy()
        self._fingerprint = fingerprint(self.accounts)
        self._levels = watchlist.levels(self.accounts)
        self._counted = self._count(~self.created)

    def rows(self, ids: pl.Series) -> Array:
        return positions(ids, self.accounts.ids)

    def save(self) -> None:
        """Write the accounts that changed, and mark those stale whose older edges are now behind."""
        moved = self.rebuilt | (fingerprint(self.accounts) != self._fingerprint).any(axis=1)
        marked = pl.Series(moved & self._had_edges)
        since = self._rows["stale_since"]
        rows = self.accounts.encode()
        rows = rows.with_columns(
            state=self.profile_times.appended_to(rows["state"]),
            sources=self.sources,
            version=self._rows["version"] + 1,
            stale_since=pl.when(marked).then(since.fill_null(self.tx.now())).otherwise(since),
        )
        seldom = ("handle", "sources", "stale_since")  # two of them are indexed, so writing them costs more
        whole = pl.any_horizontal(pl.col(name).ne_missing(self._rows[name]) for name in seldom)
        whole |= pl.lit(pl.Series(self.created | (self.accounts.state["label"] != self._labels)))
        # A stale account is written even if it is the same, since its edges may be others than the refresher has read.
        changed = pl.col("state").ne_missing(self._rows["state"]) | pl.col("stale_since").is_not_null()
        self.tx.put_accounts(rows.filter(whole, ~self.absent))
        self.tx.put_accounts(rows.filter(changed, ~whole, ~self.absent).drop(*seldom, "label"))
        self.tx.remove_accounts(self.accounts.ids.filter(self.absent))
        counted = self._count(~self.absent)
        self.ledger.add(**{name: counted[name] - self._counted[name] for name in counted})

    def moved(self) -> list[str]:
        """The accounts that are worth scoring again."""
        moved = (watchlist.levels(self.accounts) != self._levels).any(axis=1) & ~self.accounts.state["erased"]
        return self.accounts.ids.filter(moved).to_list()

    def _not_erased(self, missing: pl.Series) -> pl.Series:
        if missing.is_empty() or not tombstones.exist(self.tx):
            return missing
        erased = tombstones.are_erased(self.tx, missing)
        self.erased_earlier = missing.filter(erased)
        return missing.filter(~erased)

    def _count(self, which: Array) -> dict[str, int]:
        state = self.accounts.state[which & ~self.accounts.state["erased"]]
        labels = int((state["label"] != UNLABELLED).sum())
        linked = int((state["in_degree"] + state["out_degree"] > 0).sum())
        return {"accounts": len(state), "tweets": int(state["tweets"].sum()), "labels": labels, "linked": linked}
