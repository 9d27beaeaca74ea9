"""Reads the whole graph from a store, in pages. Writers may go on meanwhile."""

from collections.abc import Iterator
from operator import methodcaller
from typing import Literal

import numpy as np
import polars as pl

from graphstore.accounts.state import Accounts
from graphstore.columns import Array, positions
from graphstore.runtime.progress import OnProgress, ignore_progress
from graphstore.runtime.threads import map_in_threads
from graphstore.store import ACCOUNT, Store

_PAGE_ROWS = 500_000
_PAGE_ACCOUNTS = 20_000
_MAX_THREADS = 4
"""Each thread holds whole pages, so more would raise the peak of a training's memory."""


class GraphReader:
    """A reader holds a store's accounts, and reads the follows between them on demand.

    Attributes:
        accounts: All the accounts that are not erased, sorted by id.
        ranges: The first and the last follower's id of each page of follows, in the back end's own order.
    """

    def __init__(self, store: Store, advance: OnProgress = ignore_progress) -> None:
        """Read all the accounts, calling `advance` with the number in each page."""
        self._store = store
        parts = [Accounts.decode(pl.DataFrame(schema=ACCOUNT))]
        for page in store.account_pages():
            parts.append(Accounts.decode(page))
            advance(len(page))
        accounts = Accounts.concat(parts)
        parts.clear()
        # Finding the rows of a page's accounts takes a pass over all the ids, so pages grow with the number of ids,
        # unless a server must hold them.
        size = _PAGE_ROWS if store.remote else max(_PAGE_ROWS, len(accounts))
        self.ranges = [(ids[0], ids[-1]) for ids in split_into_pages(accounts.ids, accounts.state["out_degree"], size)]
        if accounts.state["erased"].any() or not accounts.ids.is_sorted():
            order = accounts.ids.arg_sort().to_numpy()
            accounts = accounts.take(order[~accounts.state["erased"][order]])
        self.accounts = accounts

    def follows(self, column: Literal["time", "dynamics"], threads: int = 2) -> Iterator[pl.DataFrame]:
        """Yield pages of the live follows between these accounts. Columns `a` and `b` hold the two accounts' rows."""

        def read_page(id_range: tuple[str, str]) -> pl.DataFrame:
            edges: pl.DataFrame = self._store.read(methodcaller("edges_between", *id_range, column))
            a, b = np.split(positions(pl.concat([edges["follower"], edges["followed"]]), self.accounts.ids), 2)
            return edges.with_columns(a=a, b=b).filter(np.minimum(a, b) >= 0)

        return map_in_threads(read_page, self.ranges, min(threads, _MAX_THREADS))


def split_into_pages(ids: pl.Series, rows: Array, size: int = _PAGE_ROWS) -> list[pl.Series]:
    """Split ids, in order, into pages of about `size` rows, given how many rows there are to read for each account."""
    total_rows = np.cumsum(np.maximum(rows, _PAGE_ROWS // _PAGE_ACCOUNTS), dtype=np.int64)
    pages = ids.to_frame("id").with_columns(page=total_rows // size)
    return [page["id"] for page in pages.partition_by("page", maintain_order=True)]
