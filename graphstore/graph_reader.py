"""The whole graph out of a store, in pages. Writers may go on meanwhile."""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import methodcaller
from typing import Literal, Self

import numpy as np
import polars as pl

from graphstore.accounts.state import Accounts
from graphstore.columns import Array, positions
from graphstore.runtime.progress import OnProgress, ignore_progress
from graphstore.runtime.threads import in_threads
from graphstore.store import ACCOUNT, Store

_PAGE_ROWS = 500_000
_PAGE_ACCOUNTS = 20_000
_MAX_THREADS = 4
"""Each thread holds whole pages, so more would raise the peak of a training's memory."""


@dataclass(frozen=True)
class GraphReader:
    store: Store
    accounts: Accounts
    """Every one that is not erased, in the order of the ids."""
    ranges: list[tuple[str, str]]
    """Of ids in the back end's own order, each with a bounded number of follows."""

    @classmethod
    def take(cls, store: Store, advance: OnProgress = ignore_progress) -> Self:
        """`advance` hears how many more accounts are read."""
        parts = [Accounts.decode(pl.DataFrame(schema=ACCOUNT))]
        for page in store.account_pages():
            parts.append(Accounts.decode(page))
            advance(len(page))
        accounts = Accounts.concat(parts)
        parts.clear()
        # Numbering a page's ends takes a pass over all the ids, so pages grow with those, if no server must hold them.
        size = _PAGE_ROWS if store.remote else max(_PAGE_ROWS, len(accounts))
        ranges = [(ids[0], ids[-1]) for ids in in_pages(accounts.ids, accounts.state["out_degree"], size)]
        if accounts.state["erased"].any() or not accounts.ids.is_sorted():
            order = accounts.ids.arg_sort().to_numpy()
            accounts = accounts.take(order[~accounts.state["erased"][order]])
        return cls(store, accounts, ranges)

    def follows(self, column: Literal["time", "dynamics"], threads: int = 2) -> Iterator[pl.DataFrame]:
        """Pages of the live follows between these accounts, with the rows of their ends as `a` and `b`."""

        def page(ends: tuple[str, str]) -> pl.DataFrame:
            edges: pl.DataFrame = self.store.read(methodcaller("edges_between", *ends, column))
            a, b = np.split(positions(pl.concat([edges["follower"], edges["followed"]]), self.accounts.ids), 2)
            return edges.with_columns(a=a, b=b).filter(np.minimum(a, b) >= 0)

        return in_threads(page, self.ranges, min(threads, _MAX_THREADS))


def in_pages(ids: pl.Series, rows: Array, size: int = _PAGE_ROWS) -> list[pl.Series]:
    """The ids in order, in pages of bounded work, given how many rows each account has to read."""
    load = np.cumsum(np.maximum(rows, _PAGE_ROWS // _PAGE_ACCOUNTS), dtype=np.int64)
    pages = ids.to_frame("id").with_columns(page=load // size)
    return [page["id"] for page in pages.partition_by("page", maintain_order=True)]
