"""Holds the whole graph in arrays, for training, scoring and walks."""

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
from graphstore.graph_reader import GraphReader, split_into_pages
from graphstore.runtime.memory_maps import concatenate_mapped, map_if_large
from graphstore.runtime.progress import OnProgress, ignore_progress
from graphstore.store import ACCOUNT, Store

_FOLLOW = np.dtype([("follower", "i4"), ("followed", "i4"), ("time", "i8")])


@dataclass(frozen=True)
class Snapshot:
    """A snapshot is the whole graph in arrays.

    Accounts are sorted by id, and an account's number is its row. Follow i was made by account `follower[i]` to account
    `followed[i]` at `time[i]`. Follows are sorted by follower, and then by followed.
    """

    accounts: Accounts
    follower: Array
    followed: Array
    time: Array
    store: Store | None = None
    """Tweets stay in the store, since they are many and few are ever needed."""
    folder: Path | None = None
    """Large arrays, the snapshot's own and those computed from it, are mapped from files in this folder."""

    def __deepcopy__(self, _: object) -> Self:
        return self  # A snapshot never changes, and scikit-learn copies an estimator's parameters.

    @classmethod
    def read(
        cls, store: Store, folder: Path | None = None, advance: OnProgress = ignore_progress, threads: int = 2
    ) -> Self:
        """Read a store's graph, calling `advance` with each number of accounts or follows that has been read.

        Large arrays are mapped from files in `folder`. Writers may go on meanwhile: a follow is left out if one of
        its accounts arrived after the accounts were read.
        """
        reader = GraphReader(store, advance)

        def pages() -> Iterator[Array]:
            for edges in reader.follows("time", threads):
                ordered = edges.select("a", "b", "time").sort(pl.col("a") * 2**32 + pl.col("b"))
                page = np.empty(len(edges), _FOLLOW)
                page["follower"], page["followed"] = ordered["a"].to_numpy(), ordered["b"].to_numpy()
                page["time"] = ordered["time"].fill_null(UNDATED).to_numpy()
                yield page
                advance(len(page))

        follows = concatenate_mapped(pages(), _FOLLOW, folder)
        if (follows["follower"][1:] < follows["follower"][:-1]).any():  # Neo4j sorts a few characters its own way.
            follows = map_if_large(follows[np.argsort(follows["follower"], kind="stable")], folder)
        # Each column is stored by itself, so that a sparse matrix can use it without a copy.
        follower, followed, time = (
            map_if_large(follows[name].copy(), folder) for name in ("follower", "followed", "time")
        )
        accounts = replace(reader.accounts, state=map_if_large(reader.accounts.state, folder))
        return cls(accounts, follower, followed, time, store, folder)

    @classmethod
    def from_follows(cls, ids: pl.Series, follower: Array, followed: Array) -> Self:
        """Return a snapshot that knows nothing but who follows whom, given as rows of `ids`."""
        accounts = Accounts.decode(pl.DataFrame(schema=ACCOUNT).clear(len(ids)).with_columns(id=ids))
        pairs = pl.Series(follower.astype(np.int64) << 32 | followed).unique().sort().to_numpy()
        follower, followed = (pairs >> 32).astype(np.int32), pairs.astype(np.int32)
        accounts.state["out_degree"] = np.bincount(follower, minlength=len(ids))
        accounts.state["in_degree"] = np.bincount(followed, minlength=len(ids))
        return cls(accounts, follower, followed, np.full(len(pairs), UNDATED))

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
        """This is the mean degree of the accounts that have at least one edge."""
        return 2 * len(self.follower) / max(1, int((self.accounts.degree > 0).sum()))

    def totals(self) -> dict[str, int]:
        """Count the accounts, follows, tweets and labels, under the names that the store's own totals have."""
        state = self.accounts.state
        tweets, labels = int(state["tweets"].sum()), int(np.count_nonzero(state["label"]))
        return {"accounts": len(state), "follows": len(self.follower), "tweets": tweets, "labels": labels}

    def subgraph(self, mask: Array) -> Self:
        """Return the subgraph of the accounts in a mask."""
        if mask.all():
            return self
        new_rows = (np.cumsum(mask) - 1).astype(np.int32)
        edges = mask[self.follower] & mask[self.followed]
        accounts = self.accounts.take(np.flatnonzero(mask))
        accounts.state = map_if_large(accounts.state, self.folder)
        follower, followed = (
            map_if_large(new_rows[ends[edges]], self.folder) for ends in (self.follower, self.followed)
        )
        return type(self)(
            accounts, follower, followed, map_if_large(self.time[edges], self.folder), self.store, self.folder
        )

    def timelines(self, ids: pl.Series, tweets: Array) -> Iterator[pl.DataFrame]:
        """Yield pages of these accounts' TWEET rows, without text. `tweets` says about how many each one has."""
        if self.store is not None:
            for page in split_into_pages(ids, tweets):
                yield self.store.read(methodcaller("tweets_of", page, text=False))


def square_matrix(values: Array, columns: Array, offsets: Array) -> Any:
    """Return a square scipy array in compressed sparse row (CSR) form that shares `values` and `columns`."""
    # Given 64-bit offsets, scipy would copy the columns to 64 bits too.
    index_type = np.int32 if len(columns) < 2**31 else np.int64
    return sparse.csr_array((values, columns, offsets.astype(index_type)), shape=(len(offsets) - 1,) * 2)
