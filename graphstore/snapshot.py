"""The whole graph, with accounts numbered in the order of their ids."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from operator import methodcaller
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from scipy import sparse

from graphstore.accounts.state import Accounts
from graphstore.columns import UNDATED, Array
from graphstore.graph_reader import GraphReader, in_pages
from graphstore.runtime.memory_maps import concatenate_mapped, mapped
from graphstore.runtime.progress import OnProgress, ignore_progress
from graphstore.store import ACCOUNT, Store

_FOLLOW = np.dtype([("follower", "i4"), ("followed", "i4"), ("time", "i8")])


@dataclass(frozen=True)
class Snapshot:
    """Follows are sorted by follower, then by followed."""

    accounts: Accounts
    follower: Array
    followed: Array
    time: Array
    store: Store | None = None
    """Where its tweets stay, since they are many and few are ever needed."""
    folder: Path | None = None
    """Where its large arrays are mapped from, and those that are worked out from them."""

    def __deepcopy__(self, _: object) -> Self:
        return self  # it never changes, and scikit-learn copies an estimator's parameters

    @classmethod
    def read(
        cls, store: Store, folder: Path | None = None, advance: OnProgress = ignore_progress, threads: int = 2
    ) -> Self:
        """Large arrays are mapped from files in `folder`. `advance` hears how many more accounts or follows are read.

        Writers may go on meanwhile. A follow of an account that arrived too late is left out.
        """
        census = GraphReader.take(store, advance)

        def pages() -> Iterator[Array]:
            for edges in census.follows("time", threads):
                page = np.empty(len(edges), _FOLLOW)
                edges = edges.select("a", "b", pl.col("time").fill_null(UNDATED)).sort(
                    pl.col("a") * 2**32 + pl.col("b")
                )
                page["follower"], page["followed"], page["time"] = (column.to_numpy() for column in edges)
                yield page
                advance(len(page))

        follows = concatenate_mapped(pages(), _FOLLOW, folder)
        if (follows["follower"][1:] < follows["follower"][:-1]).any():  # Neo4j sorts a few characters its own way
            follows = mapped(follows[np.argsort(follows["follower"], kind="stable")], folder)
        # Each column is stored by itself, so that a sparse matrix can use it without a copy.
        follower, followed, time = (mapped(follows[name].copy(), folder) for name in ("follower", "followed", "time"))
        accounts = replace(census.accounts, state=mapped(census.accounts.state, folder))
        return cls(accounts, follower, followed, time, store, folder)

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

    @cached_property
    def offsets(self) -> Array:
        """Account i makes the follows from offsets[i] up to offsets[i + 1]."""
        return np.searchsorted(self.follower, np.arange(len(self.accounts) + 1, dtype=np.int32))

    def matrix(self, values: Array) -> Any:
        """Return a scipy sparse array of followers by followed, with a value for each follow.

        It shares its column indices with the snapshot, so its structure must not be changed in place.
        """
        return square_matrix(values, self.followed, self.offsets)

    @property
    def mean_degree(self) -> float:
        """Over the accounts that have a follow."""
        return 2 * len(self.follower) / max(1, int((self.accounts.degree > 0).sum()))

    def totals(self) -> dict[str, int]:
        """Count the accounts, follows, tweets and labels, under the names that the store's own totals have."""
        state = self.accounts.state
        tweets, labels = int(state["tweets"].sum()), int(np.count_nonzero(state["label"]))
        return {"accounts": len(state), "follows": len(self.follower), "tweets": tweets, "labels": labels}

    def among(self, kept: Array) -> Self:
        """The accounts in a mask, and the follows between them."""
        if kept.all():
            return self
        number = (np.cumsum(kept) - 1).astype(np.int32)
        edges = kept[self.follower] & kept[self.followed]
        accounts = self.accounts.take(np.flatnonzero(kept))
        follower, followed = number[self.follower[edges]], number[self.followed[edges]]
        accounts.state = mapped(accounts.state, self.folder)
        follows = (mapped(column, self.folder) for column in (follower, followed, self.time[edges]))
        return type(self)(accounts, next(follows), next(follows), next(follows), self.store, self.folder)

    def timelines(self, ids: pl.Series, tweets: Array) -> Iterator[pl.DataFrame]:
        """The TWEET rows, without text, of accounts that have about so many tweets, in pages."""
        if self.store is not None:
            for page in in_pages(ids, tweets):
                yield self.store.read(methodcaller("tweets_of", page, text=False))


def square_matrix(values: Array, columns: Array, offsets: Array) -> Any:
    """Return a square scipy array in compressed sparse row (CSR) form that shares `values` and `columns`."""
    # Given 64-bit offsets, scipy would copy the columns to 64 bits too.
    index_type = np.int32 if len(columns) < 2**31 else np.int64
    return sparse.csr_array((values, columns, offsets.astype(index_type)), shape=(len(offsets) - 1,) * 2)
