"""Builds the tables from which a walk draws each step in constant time.

Each node has two alias tables over its edges (see walker.sampling): one by the weight w, and one by w·S, where S is the
edge's affinity. node2vec also asks whether two nodes are adjacent, which a hash set of the edges answers.
"""

from typing import Any, NamedTuple

import numpy as np

from graphstore.columns import Array
from graphstore.runtime.kernels import kernel
from graphstore.runtime.simd import aligned, prefetch
from graphstore.runtime.threads import map_in_threads, split_by_work
from walker.graph import CHUNK_EDGES
from walker.sampling import Bits, fill_aliases, mix, to_index

NEIGHBOUR, AFFINITY, BY_WEIGHT, BY_AFFINITY = 0, 1, 2, 4
"""These are the columns of `aliases`. The alias tables by w and by w·S take two columns each."""

_NO_KEY = np.uint64(0)
_LOOKAHEAD = 16


class Tables(NamedTuple):
    """These tables hold all that a step reads. A table that the method does not need is empty.

    Node v's edges are those from offsets[v] up to offsets[v + 1].
    """

    offsets: Array
    neighbours: Array
    weights: Array
    aliases: Array
    """An edge's row holds all that a weighted step reads, side by side, so that the step misses the cache once."""
    mean_affinity: Array
    """This is Σw·S / Σw at each node."""
    strength: Array
    """This is Σw at each node."""
    max_weight: Array
    """This is the largest w at each node."""
    edge_set: Array
    """This is a hash set of the edges' keys. Without it, an edge is found by binary search."""

    @classmethod
    def build(
        cls, offsets: Array, neighbours: Array, weights: Array, affinity: Array | None, uniform: bool, threads: int = 1
    ) -> "Tables":
        """Build a graph's tables. If it is `uniform`, a node's edges are equally likely and need no aliases."""
        nodes, degrees = len(offsets) - 1, np.diff(offsets)
        aliases, mean = np.empty((0 if uniform else len(weights), 6), np.uint32), np.zeros(nodes, np.float32)
        strength, max_weight = degrees.astype(float), np.ones(nodes, np.float32)
        weights = np.ones_like(weights) if uniform else weights
        tables = cls(offsets, neighbours, weights, aliases, mean, strength, max_weight, np.zeros(0, np.uint64))

        def fill(part: slice) -> None:
            size, affinities = degrees[part].max() + 1, weights[:0] if affinity is None else affinity
            scratch = np.empty(size), np.empty(size, np.int64)
            _fill_alias_rows(tables, aliases.view(np.float32), affinities, part.start, part.stop, *scratch)

        if not uniform:
            list(map_in_threads(fill, split_by_work(offsets, CHUNK_EDGES), threads))
        return tables

    def with_edge_set(self) -> "Tables":
        """Return the same tables with a hash set of the edges."""
        edge_set = aligned(4 * (len(self.neighbours) // 2 + 1), np.uint64)
        _fill_edge_set(self.offsets, self.neighbours, edge_set)
        return self._replace(edge_set=edge_set)


@kernel
def edge_key(node: Any, neighbour: Any) -> Bits:
    """Return an edge's key in the hash set. Since `mix` is one to one, it is unique, and never _NO_KEY."""
    return mix((np.uint64(node) << np.uint64(32) | np.uint64(neighbour)) + np.uint64(1))


@kernel
def bucket_of(edge_set: Array, key: Bits) -> Bits:
    """Return the first of the four slots in a key's bucket. A full bucket overflows into the next."""
    return to_index(len(edge_set) >> 2, key) << np.uint64(2)


@kernel
def has_edge(edge_set: Array, key: Bits) -> Any:
    """Tell whether the hash set holds a key."""
    slot = bucket_of(edge_set, key)
    while True:
        found = False
        for ahead in range(4):
            found |= edge_set[slot + np.uint64(ahead)] == key
        if found | (edge_set[slot + np.uint64(3)] == _NO_KEY):
            return found
        slot = (slot + np.uint64(4)) % np.uint64(len(edge_set))


@kernel
def _fill_edge_set(offsets: Array, neighbours: Array, edge_set: Array) -> None:
    ahead = 0
    for node in range(len(offsets) - 1):
        for edge in range(offsets[node], offsets[node + 1]):
            if edge + _LOOKAHEAD < len(neighbours):
                while offsets[ahead + 1] <= edge + _LOOKAHEAD:
                    ahead += 1
                prefetch(edge_set, bucket_of(edge_set, edge_key(ahead, neighbours[edge + _LOOKAHEAD])))
            key = edge_key(node, neighbours[edge])
            slot = bucket_of(edge_set, key)
            while edge_set[slot] != _NO_KEY:
                slot = slot + np.uint64(1) if slot + np.uint64(1) < np.uint64(len(edge_set)) else np.uint64(0)
            edge_set[slot] = key


@kernel
def _fill_alias_rows(
    tables: Tables, as_floats: Array, affinity: Array, first: int, last: int, buffer: Array, worklist: Array
) -> None:
    """Fill in the tables for the nodes from `first` up to `last`. `as_floats` is a view of the aliases."""
    offsets, weights, aliases = tables.offsets, tables.weights, tables.aliases
    for node in range(first, last):
        start, count, max_weight = offsets[node], offsets[node + 1] - offsets[node], 0.0
        for edge in range(start, start + count):
            aliases[edge, NEIGHBOUR] = tables.neighbours[edge]
            as_floats[edge, AFFINITY] = affinity[edge] if len(affinity) else 0
            buffer[edge - start], max_weight = weights[edge], max(max_weight, weights[edge])
        tables.max_weight[node] = max_weight
        tables.strength[node] = fill_aliases(aliases, BY_WEIGHT, start, count, buffer, worklist)
        if len(affinity) and count:
            for edge in range(start, start + count):
                buffer[edge - start] = np.float64(weights[edge]) * affinity[edge]
            biased = fill_aliases(aliases, BY_AFFINITY, start, count, buffer, worklist)
            tables.mean_affinity[node] = biased / tables.strength[node]
