"""A graph as a walk sees it, from a snapshot, an edge list, networkx or scipy."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from scipy import sparse

from graphstore.accounts.state import Accounts
from graphstore.columns import Array, positions
from graphstore.dynamics import DynamicsInputs
from graphstore.runtime.errors import EnwalkError, require
from graphstore.runtime.threads import in_threads, split_by_work
from graphstore.snapshot import Snapshot, square_matrix

Weights = tuple[float, float, float, float]

CHUNK_EDGES = 2**17


@dataclass(frozen=True)
class Graph:
    """Node v steps to neighbours[offsets[v]:offsets[v + 1]], which are in rising order."""

    ids: pl.Series
    offsets: Array
    neighbours: Array
    weights: Array
    """w for each step, above 0."""
    directed: bool
    accounts: Accounts | None = None
    """Those behind the nodes, if the edges are follows."""

    def __len__(self) -> int:
        return len(self.ids)

    def affinity(self, weights: Weights, threads: int = 1) -> Array | None:
        """S for each step. None for an undirected edge list, where all nodes behave alike."""
        if self.accounts is None:
            return None
        traits, affinity = DynamicsInputs.of(self.accounts), np.empty(len(self.neighbours), np.float32)

        def fill(nodes: slice) -> None:
            offsets = self.offsets[nodes.start : nodes.stop + 1]
            here, steps = np.repeat(np.r_[nodes], np.diff(offsets)), slice(offsets[0], offsets[-1])
            affinity[steps] = weighted(traits.dynamics(here, self.neighbours[steps]), weights)

        list(in_threads(fill, split_by_work(self.offsets, CHUNK_EDGES), threads))
        return affinity

    def strength(self) -> Array:
        """Σw at each node. In an undirected graph, long walks visit nodes in about that proportion."""
        return np.asarray(self.matrix().sum(axis=1), float)

    def matrix(self) -> Any:
        """The weights, as a scipy sparse array."""
        return square_matrix(self.weights, self.neighbours, self.offsets)

    @classmethod
    def of_snapshot(cls, snapshot: Snapshot, directed: bool = False) -> Self:
        """A mutual follow weighs 2, unless the walk is directed."""
        follows = snapshot.matrix(np.ones(len(snapshot.follower), np.uint8))
        return replace(cls._build(snapshot.accounts.ids, follows, directed), accounts=snapshot.accounts)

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
        scaled = np.ones(len(source), np.float32) if weights is None else np.maximum(weights / weights.max(), 1e-30)
        if not directed:
            scaled[source == target] /= 2  # a loop is its own way back
        ends = source.astype(np.int32), target.astype(np.int32)
        graph = cls._build(ids, sparse.csr_array((scaled, ends), shape=(len(ids), len(ids))), directed)
        if weights is None:
            graph = replace(graph, weights=np.ones_like(graph.weights))
        if not directed:
            return graph
        # Edges with a direction are read as follows, so that success rates can bias the walk.
        return replace(graph, accounts=Snapshot.of_follows(ids, source, target).accounts)

    @classmethod
    def _build(cls, ids: pl.Series, edges: Any, directed: bool) -> Self:
        steps = edges if directed else edges + edges.T
        steps.sum_duplicates()
        neighbours, weights = steps.indices.astype(np.int32, copy=False), steps.data.astype(np.float32, copy=False)
        return cls(ids, steps.indptr.astype(np.int64), neighbours, weights, directed)


def weighted(dynamics: Array, weights: Weights) -> Array:
    """S for each row of dynamics. Only the weights' ratios matter, and scaled they cannot overflow."""
    return np.asarray(np.einsum("ij,j", dynamics, np.array(weights) / (max(weights) or 1)), np.float32)
