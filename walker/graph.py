"""Builds the graph that walks cross, from a snapshot, an edge list, networkx or scipy.

An edge has a weight, w. If it is a follow, it also has an affinity, S, which is the weighted sum of its four dynamics
and says how alike its two accounts behave.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from scipy import sparse

from graphstore.accounts.state import Accounts
from graphstore.columns import Array, positions
from graphstore.dynamics import DynamicsInputs
from graphstore.runtime.errors import EnwalkError, require
from graphstore.runtime.threads import map_in_threads, split_by_work
from graphstore.snapshot import Snapshot, square_matrix

DynamicsWeights = tuple[float, float, float, float]
"""These are the weights of the dynamics ct, sr, fr and me."""

CHUNK_EDGES = 2**17
"""A thread prepares about so many edges at a time."""


@dataclass(frozen=True)
class Graph:
    """A graph is held in compressed sparse row (CSR) form, with an undirected edge stored once in each direction.

    Node v has edges to neighbours[offsets[v]:offsets[v + 1]], which are in ascending order.
    """

    ids: pl.Series
    offsets: Array
    neighbours: Array
    weights: Array
    """Each edge's weight is above 0."""
    directed: bool
    accounts: Accounts | None = None
    """If the edges are follows, these are the nodes' accounts."""

    def __len__(self) -> int:
        return len(self.ids)

    def affinity(self, weights: DynamicsWeights, threads: int = 1) -> Array | None:
        """Return each edge's affinity, or None for an undirected edge list, in which all nodes behave alike."""
        if self.accounts is None:
            return None
        inputs, affinity = DynamicsInputs(self.accounts), np.empty(len(self.neighbours), np.float32)

        def fill(nodes: slice) -> None:
            offsets = self.offsets[nodes.start : nodes.stop + 1]
            sources, edges = np.repeat(np.r_[nodes], np.diff(offsets)), slice(offsets[0], offsets[-1])
            affinity[edges] = to_affinity(inputs.dynamics(sources, self.neighbours[edges]), weights)

        list(map_in_threads(fill, split_by_work(self.offsets, CHUNK_EDGES), threads))
        return affinity

    def strength(self) -> Array:
        """Return the sum of each node's weights. Long undirected walks visit nodes in about that proportion."""
        return np.asarray(self.matrix().sum(axis=1), float)

    def matrix(self) -> Any:
        """Return the weights as a scipy sparse array."""
        return square_matrix(self.weights, self.neighbours, self.offsets)

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot, directed: bool = False) -> Self:
        """Build the graph of a snapshot's follows. A mutual follow weighs 2, unless the graph is directed."""
        follows = snapshot.matrix(np.ones(len(snapshot.follower), np.uint8))
        return replace(cls._from_adjacency(snapshot.accounts.ids, follows, directed), accounts=snapshot.accounts)

    @classmethod
    def from_edges(cls, edges: pl.DataFrame, directed: bool = False, are_follows: bool = False) -> Self:
        """Build a graph from the columns source, target and perhaps weight.

        The weights of a repeated edge add up. Without weights, it counts once.
        """
        ids = pl.concat([edges["source"], edges["target"]]).unique().sort()
        source, target = positions(edges["source"], ids), positions(edges["target"], ids)
        if are_follows:
            not_loop = source != target
            return cls.from_snapshot(Snapshot.from_follows(ids, source[not_loop], target[not_loop]), directed)
        return cls._from_arrays(
            ids, source, target, edges["weight"].to_numpy() if "weight" in edges else None, directed
        )

    @classmethod
    def from_networkx(cls, graph: Any, directed: bool = False) -> Self:
        """Build a graph from a networkx graph, naming each node by `str`."""
        ids = pl.Series([str(node) for node in graph], dtype=pl.String)
        if not ids.is_unique().all():
            raise EnwalkError(f'Two nodes are both written "{ids.filter(ids.is_duplicated())[0]}".')
        if not graph.number_of_edges():
            raise EnwalkError("The graph has no edges.")
        # networkx has a function for this, but importing it would slow the start of every other embedding.
        rows = {node: row for row, node in enumerate(graph)}
        sources, targets, weights = zip(*graph.to_directed(as_view=True).edges(data="weight", default=1), strict=True)
        ends = [rows[node] for node in sources], [rows[node] for node in targets]
        try:
            matrix = sparse.csr_array((weights, ends), shape=(len(ids), len(ids)), dtype=float)
        except (TypeError, ValueError) as error:
            raise EnwalkError(f"Every weight must be a number: {error}.") from error
        return cls.from_matrix(matrix, directed, ids)

    @classmethod
    def from_matrix(cls, matrix: Any, directed: bool = False, ids: pl.Series | None = None) -> Self:
        """Build a graph from a square scipy matrix of weights. Without `ids`, nodes are named by their row."""
        require(matrix.ndim == 2 and matrix.shape[0] == matrix.shape[1], "The matrix", "square", matrix.shape)
        ids = pl.int_range(matrix.shape[0], eager=True).cast(pl.String) if ids is None else ids
        cells = matrix.tocoo()
        weights = cells.data.astype(float)
        if not directed and not (matrix.tocsr() != matrix.tocsr().T).nnz:
            weights = np.where(cells.row == cells.col, weights, weights / 2)  # Each edge is there twice.
        return cls._from_arrays(ids, cells.row, cells.col, weights, directed)

    @classmethod
    def _from_arrays(cls, ids: pl.Series, source: Array, target: Array, weights: Array | None, directed: bool) -> Self:
        """Build a graph from the rows of each edge's ends, checking its weights and scaling them to at most 1."""
        if weights is not None:
            invalid = weights[~(np.isfinite(weights) & (weights >= 0))]
            require(not len(invalid), "Every weight", "a finite number, 0 or more", invalid[:1].sum().item())
            source, target, weights = source[weights > 0], target[weights > 0], weights[weights > 0]
        if not len(source):
            raise EnwalkError("The graph has no edges with a weight above 0.")
        scaled = np.ones(len(source), np.float32) if weights is None else np.maximum(weights / weights.max(), 1e-30)
        if not directed:
            scaled[source == target] /= 2  # Adding the transpose will double a loop.
        ends = source.astype(np.int32), target.astype(np.int32)
        graph = cls._from_adjacency(ids, sparse.csr_array((scaled, ends), shape=(len(ids), len(ids))), directed)
        if weights is None:
            graph = replace(graph, weights=np.ones_like(graph.weights))
        if not directed:
            return graph
        # Edges with a direction are read as follows, so that success rates can bias the walk.
        return replace(graph, accounts=Snapshot.from_follows(ids, source, target).accounts)

    @classmethod
    def _from_adjacency(cls, ids: pl.Series, matrix: Any, directed: bool) -> Self:
        """Build a graph from a CSR matrix that holds each edge once."""
        edges = matrix if directed else matrix + matrix.T
        edges.sum_duplicates()
        neighbours, weights = edges.indices.astype(np.int32, copy=False), edges.data.astype(np.float32, copy=False)
        return cls(ids, edges.indptr.astype(np.int64), neighbours, weights, directed)


def to_affinity(dynamics: Array, weights: DynamicsWeights) -> Array:
    """Return the affinity for each row of dynamics. The weights are scaled to at most 1, to avoid overflow."""
    return np.asarray(np.einsum("ij,j", dynamics, np.array(weights) / (max(weights) or 1)), np.float32)
