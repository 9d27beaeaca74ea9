"""The whole graph in memory, with accounts numbered in the order of their ids."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import polars as pl

from graphstore.accounts import Accounts
from graphstore.columns import UNDATED, Array
from graphstore.dynamics import dynamics
from graphstore.store import ACCOUNT, Store, Transaction

_PAGE_EDGES = 500_000
_PAGE_ACCOUNTS = 20_000


@dataclass(frozen=True)
class Snapshot:
    """Follows are sorted by follower, then by followed."""

    accounts: Accounts
    follower: Array
    followed: Array
    time: Array

    @classmethod
    def read(cls, store: Store) -> Self:
        """Writers may go on meanwhile. An edge to an account that arrived too late for its page is left out."""
        accounts = read_accounts(store)
        numbered = pl.Enum(accounts.ids)
        pairs, times = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
        for ids in pages_of_followers(accounts):
            edges = store.read(partial(_edges_from, ids=ids))
            ends = pl.col("follower", "followed").cast(numbered, strict=False).to_physical().cast(pl.Int64)
            edges = edges.select(ends, pl.col("time").fill_null(UNDATED)).drop_nulls()
            edges = edges.select("time", pair=pl.col("follower") * 2**32 + pl.col("followed")).sort("pair")
            pairs.append(edges["pair"].to_numpy())
            times.append(edges["time"].to_numpy())
        pair = np.concatenate(pairs)
        return cls(accounts, (pair >> 32).astype(np.int32), pair.astype(np.int32), np.concatenate(times))

    @classmethod
    def of_follows(cls, ids: pl.Series, follower: Array, followed: Array) -> Self:
        """A graph of which nothing is known but who follows whom."""
        accounts = Accounts.decode(pl.DataFrame(schema=ACCOUNT).clear(len(ids)).with_columns(id=ids))
        pair = pl.Series(follower.astype(np.int64) << 32 | followed).unique().sort().to_numpy()
        follower, followed = (pair >> 32).astype(np.int32), pair.astype(np.int32)
        accounts.state["out_degree"] = np.bincount(follower, minlength=len(ids))
        accounts.state["in_degree"] = np.bincount(followed, minlength=len(ids))
        return cls(accounts, follower, followed, np.full(len(pair), UNDATED))

    def dynamics(self) -> Array:
        """Exact, from the accounts' state, so nothing that reads a snapshot waits for the refresher."""
        return dynamics(self.accounts, self.follower, self.followed)

    def among(self, kept: Array) -> Self:
        """The accounts in a mask, and the follows between them."""
        number = (np.cumsum(kept) - 1).astype(np.int32)
        edges = kept[self.follower] & kept[self.followed]
        accounts = self.accounts.take(np.flatnonzero(kept))
        return type(self)(accounts, number[self.follower[edges]], number[self.followed[edges]], self.time[edges])


def read_accounts(store: Store) -> Accounts:
    """Every account that is not erased, in the order of the ids."""
    accounts = Accounts.decode(pl.concat([pl.DataFrame(schema=ACCOUNT), *store.account_pages()]).sort("id"))
    erased = accounts.state["erased"]
    return accounts.take(np.flatnonzero(~erased)) if erased.any() else accounts


def pages_of_followers(accounts: Accounts) -> list[pl.Series]:
    """The ids in order, in pages that each follow a bounded number of accounts."""
    load = np.cumsum(np.maximum(accounts.state["out_degree"], _PAGE_EDGES // _PAGE_ACCOUNTS), dtype=np.int64)
    pages = accounts.ids.to_frame("id").with_columns(page=load // _PAGE_EDGES)
    return [page["id"] for page in pages.partition_by("page", maintain_order=True)]


def _edges_from(tx: Transaction, ids: pl.Series) -> pl.DataFrame:
    return tx.edges_from(ids, "time")
