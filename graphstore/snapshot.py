"""The whole graph in memory, with accounts numbered in the order of their ids."""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import methodcaller
from typing import Self

import numpy as np
import polars as pl

from graphstore.accounts import Accounts
from graphstore.columns import UNDATED, Array
from graphstore.store import ACCOUNT, Store

_PAGE_ROWS = 500_000
_PAGE_ACCOUNTS = 20_000


@dataclass(frozen=True)
class Snapshot:
    """Follows are sorted by follower, then by followed."""

    accounts: Accounts
    follower: Array
    followed: Array
    time: Array
    store: Store | None = None
    """Where its tweets stay, since they are many and few are ever needed."""

    def __deepcopy__(self, _: object) -> Self:
        return self  # it never changes, and scikit-learn copies an estimator's parameters

    @classmethod
    def read(cls, store: Store) -> Self:
        """Writers may go on meanwhile. An edge to an account that arrived too late for its page is left out."""
        accounts = read_accounts(store)
        numbered = pl.Enum(accounts.ids)
        pairs, times = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
        for ids in in_pages(accounts.ids, accounts.state["out_degree"]):
            edges = store.read(methodcaller("edges_from", ids, "time"))
            ends = pl.col("follower", "followed").cast(numbered, strict=False).to_physical().cast(pl.Int64)
            edges = edges.select(ends, pl.col("time").fill_null(UNDATED)).drop_nulls()
            edges = edges.select("time", pair=pl.col("follower") * 2**32 + pl.col("followed")).sort("pair")
            pairs.append(edges["pair"].to_numpy())
            times.append(edges["time"].to_numpy())
        pair = np.concatenate(pairs)
        return cls(accounts, (pair >> 32).astype(np.int32), pair.astype(np.int32), np.concatenate(times), store)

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
        from graphstore.dynamics import dynamics  # numba takes long to import, and exports need none of it

        return dynamics(self.accounts, self.follower, self.followed)

    def among(self, kept: Array) -> Self:
        """The accounts in a mask, and the follows between them."""
        number = (np.cumsum(kept) - 1).astype(np.int32)
        edges = kept[self.follower] & kept[self.followed]
        accounts = self.accounts.take(np.flatnonzero(kept))
        follower, followed = number[self.follower[edges]], number[self.followed[edges]]
        return type(self)(accounts, follower, followed, self.time[edges], self.store)

    def timelines(self, ids: pl.Series, tweets: Array) -> Iterator[pl.DataFrame]:
        """The TWEET rows, without text, of accounts that have about so many tweets, in pages."""
        if self.store is not None:
            for page in in_pages(ids, tweets):
                yield self.store.read(methodcaller("tweets_of", page, text=False))


def read_accounts(store: Store) -> Accounts:
    """Every account that is not erased, in the order of the ids."""
    accounts = Accounts.decode(pl.concat([pl.DataFrame(schema=ACCOUNT), *store.account_pages()]).sort("id"))
    erased = accounts.state["erased"]
    return accounts.take(np.flatnonzero(~erased)) if erased.any() else accounts


def in_pages(ids: pl.Series, rows: Array) -> list[pl.Series]:
    """The ids in order, in pages of bounded work, given how many rows each account has to read."""
    load = np.cumsum(np.maximum(rows, _PAGE_ROWS // _PAGE_ACCOUNTS), dtype=np.int64)
    pages = ids.to_frame("id").with_columns(page=load // _PAGE_ROWS)
    return [page["id"] for page in pages.partition_by("page", maintain_order=True)]
