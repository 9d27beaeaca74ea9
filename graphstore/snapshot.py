"""The whole graph in memory, with accounts numbered in the order of their ids."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from operator import methodcaller
from typing import Literal, Self

import numpy as np
import polars as pl

from graphstore.accounts import Accounts, states
from graphstore.columns import UNDATED, Array
from graphstore.store import ACCOUNT, Store
from graphstore.threads import in_threads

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
        pages: list[pl.DataFrame] = []
        coded = pl.Categorical(pl.Categories.random())  # four bytes for each end, until the accounts can be numbered
        parts = [
            edges.cast({"follower": coded, "followed": coded}) for edges in edge_pages(store, "time", pages.append)
        ]
        accounts = _decoded(pages)
        if not parts:
            return cls(accounts, np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0, np.int64), store)
        edges, codes = pl.concat(parts), accounts.ids.cast(coded).to_physical().to_numpy()
        follower, followed = (edges[end].to_physical().to_numpy() for end in ("follower", "followed"))
        number = np.full(max(part.max(initial=0) for part in (codes, follower, followed)) + 1, -1, np.int64)
        number[codes] = np.arange(len(codes))
        edges = edges.select(pl.col("time").fill_null(UNDATED), pair=number[follower] << 32 | number[followed])
        pair, time = (column.to_numpy() for column in edges.filter(pl.col("pair") >= 0).sort("pair")["pair", "time"])
        return cls(accounts, (pair >> 32).astype(np.int32), pair.astype(np.int32), time, store)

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
    return _decoded(store.account_pages())


def edge_pages(
    store: Store, column: Literal["time", "dynamics"], passing: Callable[[pl.DataFrame], None] = lambda _: None
) -> Iterator[pl.DataFrame]:
    """Every live follow, by ranges of followers, a few ranges at once. `passing` sees each page of accounts."""

    def ranges() -> Iterator[pl.Series]:
        for page in store.account_pages(_PAGE_ACCOUNTS // 2):
            passing(page)
            yield from in_pages(page["id"], states(page)["out_degree"])

    return in_threads(lambda ids: store.read(methodcaller("edges_between", ids[0], ids[-1], column)), ranges(), 2)


def _decoded(pages: Iterable[pl.DataFrame]) -> Accounts:
    accounts = Accounts.decode(pl.concat([pl.DataFrame(schema=ACCOUNT), *pages]).sort("id"))
    erased = accounts.state["erased"]
    return accounts.take(np.flatnonzero(~erased)) if erased.any() else accounts


def in_pages(ids: pl.Series, rows: Array) -> list[pl.Series]:
    """The ids in order, in pages of bounded work, given how many rows each account has to read."""
    load = np.cumsum(np.maximum(rows, _PAGE_ROWS // _PAGE_ACCOUNTS), dtype=np.int64)
    pages = ids.to_frame("id").with_columns(page=load // _PAGE_ROWS)
    return [page["id"] for page in pages.partition_by("page", maintain_order=True)]
