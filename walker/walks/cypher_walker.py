"""Walks that ask the store for an account's edges when they first reach it, with no export.

They follow the same law with the same kernels, but on the stored dynamics, which are rounded and may be stale.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from graphstore import dynamics
from graphstore.columns import Array, offsets_of, rows_of
from graphstore.graph_reader import GraphReader
from graphstore.runtime.errors import EnwalkError
from graphstore.store import Store
from walker.graph import weighted
from walker.plans import WalkPlan
from walker.walks.steps import END, Walks
from walker.walks.transitions import Tables
from walker.walks.walker import chunks

_CHUNK_STEPS = 2**19
_MOST_STEPS_KEPT = 20_000_000
_ACCOUNTS_PER_QUERY = 5_000


class QueryingWalker:
    def __init__(self, store: Store, plan: WalkPlan, directed: bool, starts: pl.Series | None) -> None:
        if starts is None:
            starts = GraphReader.take(store).accounts.ids
        else:
            rows_of(starts, store.read(lambda tx: tx.accounts(starts))["id"])
        if starts.is_empty():
            raise EnwalkError("The store is empty: run enwalk ingest FILE first.")
        self._store, self._plan, self._directed, self._starts = store, plan, directed, starts

    def __len__(self) -> int:
        return len(self._starts) * self._plan.walks

    def __iter__(self) -> Iterator[tuple[Array, pl.Series]]:
        """Chunks of walks, each with the ids that its numbers stand for."""
        known = None
        for chunk in chunks(np.arange(len(self._starts)), self._plan, _CHUNK_STEPS):
            if known is None or known.steps > _MOST_STEPS_KEPT:
                known = _Explored(self._store, self._plan, self._directed)
            walks = Walks(self._plan, chunk.first, known.nodes(self._starts.gather(chunk.starts)))
            for step in range(1, self._plan.length):
                walks.step(known.reaching(walks.nodes[:, step - 1]), step, step + 1)
            yield walks.nodes >> 1, pl.Series(list(known.numbers), dtype=pl.String)


class _Explored:
    """Tables that grow. Nodes have even numbers, so each has two offsets of its own and its steps may lie anywhere."""

    def __init__(self, store: Store, plan: WalkPlan, directed: bool) -> None:
        self._store, self._plan, self._directed = store, plan, directed
        self.numbers: dict[str, int] = {}
        self._ids: list[str] = []
        self.steps = 0
        self._fetched = np.zeros(0, bool)
        nothing = np.zeros(0, np.float32)
        empty = Tables.of(np.zeros(1, np.int64), np.zeros(0, np.int32), nothing, nothing, even=False)
        self._arrays = empty._asdict()

    def nodes(self, ids: pl.Series) -> Array:
        distinct = ids.unique().sort()
        for name in distinct:
            if name not in self.numbers:
                self.numbers[name] = 2 * len(self._ids)
                self._ids.append(name)
        self._fetched = _with_room(self._fetched, 2 * len(self._ids))
        return np.array([self.numbers[name] for name in distinct], np.int32)[rows_of(ids, distinct)]

    def reaching(self, nodes: Array) -> Tables:
        """Tables that hold the steps from these nodes."""
        nodes = np.unique(nodes[nodes != END])
        missing = nodes[~self._fetched[nodes]]
        for start in range(0, len(missing), _ACCOUNTS_PER_QUERY):
            self._fetch(missing[start : start + _ACCOUNTS_PER_QUERY])
        return Tables(**self._arrays)

    def _fetch(self, nodes: Array) -> None:
        ids = pl.Series([self._ids[node >> 1] for node in nodes.tolist()])
        edges = self._store.read(lambda tx: tx.edges_at(ids))
        a, b = self.nodes(edges["follower"]), self.nodes(edges["followed"])
        steps = pl.DataFrame({"here": a, "next": b, "dynamics": edges["dynamics"]})
        if not self._directed:
            steps = pl.concat([steps, steps.select(here="next", next="here", dynamics="dynamics")])
        steps = (
            steps.filter(pl.col("here").is_in(nodes)).group_by("here", "next").agg(pl.len(), pl.col("dynamics").max())
        )
        steps = steps.sort("here", "next")

        offsets = offsets_of(np.bincount(np.searchsorted(nodes, steps["here"].to_numpy()), minlength=len(nodes)))
        affinity = (
            weighted(dynamics.unpack(steps["dynamics"]), self._plan.weights) if self._plan.method == "enwalk" else None
        )
        neighbours, weights = np.array(steps["next"], np.int32), np.array(steps["len"], np.float32)
        added = Tables.of(offsets, neighbours, weights, affinity, even=False)
        for name in ("neighbours", "weights", "choices"):
            self._put(name, self.steps + np.arange(len(getattr(added, name))), getattr(added, name))
        for name in ("strength", "mean_affinity", "heaviest"):
            self._put(name, nodes, getattr(added, name))
        self._put("offsets", nodes, self.steps + offsets[:-1])
        self._put("offsets", nodes + 1, self.steps + offsets[1:])
        self.steps += len(steps)
        self._fetched[nodes] = True

    def _put(self, name: str, places: Array, values: Array) -> None:
        self._arrays[name] = _with_room(self._arrays[name], int(places.max(initial=-1)) + 1)
        self._arrays[name][places] = values


def _with_room(array: Array, size: int) -> Array:
    return array if len(array) >= size else np.concatenate([array, np.zeros((size, *array.shape[1:]), array.dtype)])
