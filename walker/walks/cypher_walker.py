"""Takes walks without a snapshot, by asking the store for an account's edges when a walk first reaches it.

These walks use the same kernels and distributions as any other, but on the stored dynamics, which are rounded and may
be stale.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from graphstore import dynamics
from graphstore.columns import Array, checked_positions
from graphstore.graph_reader import GraphReader
from graphstore.runtime.errors import EnwalkError
from graphstore.store import Store
from walker.graph import to_affinity
from walker.plans import WalkPlan
from walker.walks.steps import END, WalkBatch
from walker.walks.transitions import Tables
from walker.walks.walker import chunks

_CHUNK_STEPS = 2**19
_MAX_CACHED_EDGES = 20_000_000
_ACCOUNTS_PER_QUERY = 5_000


def start_accounts(store: Store, named: pl.Series | None) -> pl.Series:
    """Return the ids from which walks start: those that are named, which must exist, or else all."""
    starts = GraphReader(store).accounts.ids if named is None else named
    if named is not None:
        checked_positions(named, store.read(lambda tx: tx.accounts(named))["id"])
    if starts.is_empty():
        raise EnwalkError("The store is empty: run enwalk ingest FILE first.")
    return starts


def walk(store: Store, plan: WalkPlan, directed: bool, starts: pl.Series) -> Iterator[tuple[Array, pl.Series]]:
    """Yield chunks of walks, each with the ids that its numbers stand for."""
    cache = None
    for chunk in chunks(np.arange(len(starts)), plan, _CHUNK_STEPS):
        if cache is None or cache.edge_count > _MAX_CACHED_EDGES:
            cache = _EdgeCache(store, plan, directed)
        batch = WalkBatch(plan, chunk.first, cache.nodes_of(starts.gather(chunk.starts)))
        for step in range(1, plan.length):
            batch.step(cache.tables_for(batch.nodes[:, step - 1]), step, step + 1)
        yield batch.nodes >> 1, pl.Series(cache.ids, dtype=pl.String)


class _EdgeCache:
    """The cache holds walk tables that grow as edges are fetched.

    Account ids[i] is node 2·i. Since node numbers are even, each node has two offsets of its own, and so its edges
    can be appended whenever they arrive.
    """

    def __init__(self, store: Store, plan: WalkPlan, directed: bool) -> None:
        self._store, self._plan, self._directed = store, plan, directed
        self.ids: list[str] = []
        self.edge_count = 0
        self._nodes: dict[str, int] = {}
        self._fetched = np.zeros(0, bool)
        empty = np.zeros(0, np.float32)
        self._tables: Tables = Tables.build(np.zeros(1, np.int64), np.zeros(0, np.int32), empty, empty, uniform=False)

    def nodes_of(self, ids: pl.Series) -> Array:
        """Return each account's node, numbering those that are new."""
        distinct = ids.unique().sort()
        for account in distinct:
            if account not in self._nodes:
                self._nodes[account] = 2 * len(self.ids)
                self.ids.append(account)
        self._fetched = _grow(self._fetched, 2 * len(self.ids))
        return np.array([self._nodes[account] for account in distinct], np.int32)[checked_positions(ids, distinct)]

    def tables_for(self, nodes: Array) -> Tables:
        """Return tables that hold the edges of these nodes, fetching any that are missing."""
        nodes = np.unique(nodes[nodes != END])
        missing = nodes[~self._fetched[nodes]]
        for start in range(0, len(missing), _ACCOUNTS_PER_QUERY):
            self._fetch(missing[start : start + _ACCOUNTS_PER_QUERY])
        return self._tables

    def _fetch(self, nodes: Array) -> None:
        """Read the edges of these sorted nodes, and append them to the tables."""
        ids = pl.Series([self.ids[node >> 1] for node in nodes.tolist()])
        follows = self._store.read(lambda tx: tx.edges_at(ids))
        source, target = self.nodes_of(follows["follower"]), self.nodes_of(follows["followed"])
        edges = pl.DataFrame({"source": source, "target": target, "dynamics": follows["dynamics"]})
        if not self._directed:
            edges = pl.concat([edges, edges.select(source="target", target="source", dynamics="dynamics")])
        by_pair = edges.filter(pl.col("source").is_in(nodes)).group_by("source", "target")
        edges = by_pair.agg(pl.col("dynamics").max(), weight=pl.len()).sort("source", "target")

        offsets = np.append(np.searchsorted(edges["source"].to_numpy(), nodes), len(edges))
        is_enwalk = self._plan.method == "enwalk"
        affinity = to_affinity(dynamics.unpack(edges["dynamics"]), self._plan.weights) if is_enwalk else None
        neighbours, weights = np.array(edges["target"], np.int32), np.array(edges["weight"], np.float32)
        added = Tables.build(offsets, neighbours, weights, affinity, uniform=False)
        for name in ("neighbours", "weights", "aliases"):
            self._put(name, self.edge_count + np.arange(len(edges)), getattr(added, name))
        for name in ("strength", "mean_affinity", "max_weight"):
            self._put(name, nodes, getattr(added, name))
        self._put("offsets", nodes, self.edge_count + offsets[:-1])
        self._put("offsets", nodes + 1, self.edge_count + offsets[1:])
        self.edge_count += len(edges)
        self._fetched[nodes] = True

    def _put(self, name: str, rows: Array, values: Array) -> None:
        """Set some rows of one table, which grows if it must."""
        table = _grow(getattr(self._tables, name), int(rows.max(initial=-1)) + 1)
        table[rows] = values
        self._tables = self._tables._replace(**{name: table})


def _grow(array: Array, size: int) -> Array:
    """Return an array that has at least `size` rows, at least doubling one that is too short."""
    return array if len(array) >= size else np.concatenate([array, np.zeros((size, *array.shape[1:]), array.dtype)])
