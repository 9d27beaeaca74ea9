"""A graph as a walk sees it, from a snapshot, an edge list, networkx or scipy."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from graphstore.columns import Array, offsets_of, positions
from graphstore.errors import EnwalkError, require
from graphstore.snapshot import Snapshot

Weights = tuple[float, float, float, float]


@dataclass(frozen=True)
class Graph:
    """Node v steps to neighbours[offsets[v]:offsets[v + 1]], which are in rising order."""

    ids: pl.Series
    offsets: Array
    neighbours: Array
    weights: Array
    """w for each step, above 0."""
    directed: bool
    snapshot: Snapshot | None = None
    """The accounts behind the nodes, if the edges are follows."""
    follow_of_step: Array | None = None
    """For each step, a follow in the snapshot that it crosses."""

    def __len__(self) -> int:
        return len(self.ids)

    def affinity(self, weights: Weights) -> Array | None:
        """S for each step. None for an undirected edge list, where all nodes behave alike."""
        if self.snapshot is None:
            return None
        return weighted(self.snapshot.dynamics(), weights)[self.follow_of_step]

    @classmethod
    def of_snapshot(cls, snapshot: Snapshot, directed: bool = False) -> Self:
        """A mutual follow weighs 2, unless the walk is directed."""
        ids, count = snapshot.accounts.ids, len(snapshot.follower)
        graph, edge = cls._build(ids, snapshot.follower, snapshot.followed, np.ones(count, np.float32), directed)
        return replace(graph, snapshot=snapshot, follow_of_step=edge)

    @classmethod
    def of_edges(cls, edges: pl.DataFrame, directed: bool = False, are_follows: bool = False) -> Self:
        """From source, target and perhaps weight. The weights of a repeated edge add up; with none, it counts once."""
        ids = pl.concat([edges["source"], edges["target"]]).unique().sort()
        source, target = positions(edges["source"], ids), positions(edges["target"], ids)
        if are_follows:
            others = source != target
            return cls.of_snapshot(Snapshot.of_follows(ids, source[others], target[others]), directed)
        return cls._of_arrays(ids, source, target, edges["weight"].to_numpy() if "weight" in edges else None, directed)

    @classmethod
    def of_networkx(cls, graph: Any, directed: bool = False) -> Self:
        import networkx

        ids = pl.Series([str(node) for node in graph], dtype=pl.String)
        if not ids.is_unique().all():
            raise EnwalkError(f'Two nodes are both written "{ids.filter(ids.is_duplicated())[0]}".')
        if not graph.number_of_edges():
            raise EnwalkError("The graph has no edges.")
        try:
            matrix = networkx.to_scipy_sparse_array(graph, dtype=float)
        except (TypeError, ValueError) as error:
            raise EnwalkError(f"Every weight must be a number: {error}.") from error
        return cls.of_matrix(matrix, directed, ids)

    @classmethod
    def of_matrix(cls, matrix: Any, directed: bool = False, ids: pl.Series | None = None) -> Self:
        """From a square scipy matrix of weights. Nodes are named by their row."""
        require(matrix.ndim == 2 and matrix.shape[0] == matrix.shape[1], "The matrix", "square", matrix.shape)
        ids = pl.int_range(matrix.shape[0], eager=True).cast(pl.String) if ids is None else ids
        cells = matrix.tocoo()
        weights = cells.data.astype(float)
        if not directed and not (matrix.tocsr() != matrix.tocsr().T).nnz:
            weights = np.where(cells.row == cells.col, weights, weights / 2)  # each edge is there twice
        return cls._of_arrays(ids, cells.row, cells.col, weights, directed)

    @classmethod
    def _of_arrays(cls, ids: pl.Series, source: Array, target: Array, weights: Array | None, directed: bool) -> Self:
        if weights is not None:
            wrong = weights[~(np.isfinite(weights) & (weights >= 0))]
            require(not len(wrong), "Every weight", "a finite number, 0 or more", wrong[:1].sum().item())
            source, target, weights = source[weights > 0], target[weights > 0], weights[weights > 0]
        if not len(source):
            raise EnwalkError("The graph has no edges with a weight above 0.")
        scaled = np.ones(len(source), np.float32) if weights is None else weights / weights.max()
        graph, _ = cls._build(ids, source, target, scaled, directed)
        if weights is None:
            graph = replace(graph, weights=np.ones_like(graph.weights))
        if not directed:
            return graph
        # Edges with a direction are read as follows, so that success rates can bias the walk.
        snapshot = Snapshot.of_follows(ids, np.repeat(np.arange(len(ids)), np.diff(graph.offsets)), graph.neighbours)
        return replace(graph, snapshot=snapshot, follow_of_step=np.arange(len(graph.neighbours)))

    @classmethod
    def _build(cls, ids: pl.Series, source: Array, target: Array, weights: Array, directed: bool) -> tuple[Self, Array]:
        """The graph, and for each step one of the edges that it came from."""
        edge = np.arange(len(source), dtype=np.uint32)
        if not directed:
            back = source != target
            source, target = np.concatenate([source, target[back]]), np.concatenate([target, source[back]])
            edge = np.concatenate([edge, edge[back]])
        steps = pl.DataFrame({"step": source.astype(np.int64) << 32 | target, "edge": edge}).sort("step")
        step, edge = steps["step"].to_numpy(), steps["edge"].to_numpy()
        firsts = np.flatnonzero(np.diff(step, prepend=-1))
        summed = np.add.reduceat(weights[edge], firsts) if len(firsts) else weights
        offsets = offsets_of(np.bincount(step[firsts] >> 32, minlength=len(ids)))
        weights = np.maximum(summed, 1e-30).astype(np.float32)
        return cls(ids, offsets, step[firsts].astype(np.int32), weights, directed), edge[firsts]


def weighted(dynamics: Array, weights: Weights) -> Array:
    """S for each row of dynamics. Only the weights' ratios matter, and scaled they cannot overflow."""
    return np.asarray(dynamics @ (np.array(weights) / (max(weights) or 1)), np.float32)
