"""What makes a step O(1)."""

from typing import Any, NamedTuple

import numpy as np

from graphstore.columns import Array
from graphstore.runtime.kernels import kernel
from graphstore.runtime.simd import aligned, prefetch
from graphstore.runtime.threads import in_threads, split_by_work
from walker.graph import CHUNK_EDGES
from walker.sampling import Bits, below, fill_aliases, mix

NEIGHBOUR, AFFINITY, BY_WEIGHT, BY_AFFINITY = 0, 1, 2, 4
"""The columns of `choices`. The last two start the alias tables by w and by w·S."""

_NO_PAIR = np.uint64(0)
_AHEAD = 16


class Tables(NamedTuple):
    """Node v's steps are those from offsets[v] up to offsets[v + 1]. What a method does not need is empty."""

    offsets: Array
    neighbours: Array
    weights: Array
    choices: Array
    """All that a weighted step reads, side by side, so that it misses the cache once."""
    mean_affinity: Array
    """Σw·S / Σw at each node."""
    strength: Array
    """Σw at each node."""
    heaviest: Array
    """The largest w at each node."""
    pairs: Array
    """A hash set of the steps. Without it they are searched for."""

    @classmethod
    def of(
        cls, offsets: Array, neighbours: Array, weights: Array, affinity: Array | None, even: bool, threads: int = 1
    ) -> "Tables":
        """`even` says that every step from a node is as likely as another."""
        nodes, degrees = len(offsets) - 1, np.diff(offsets)
        choices, mean = np.empty((0 if even else len(weights), 6), np.uint32), np.zeros(nodes, np.float32)
        strength, heaviest = degrees.astype(float), np.ones(nodes, np.float32)
        weights = np.ones_like(weights) if even else weights
        tables = cls(offsets, neighbours, weights, choices, mean, strength, heaviest, np.zeros(0, np.uint64))

        def fill(nodes: slice) -> None:
            room, biases = degrees[nodes].max() + 1, weights[:0] if affinity is None else affinity
            scratch = np.empty(room), np.empty(room, np.int64)
            _fill_choices(tables, choices.view(np.float32), biases, nodes.start, nodes.stop, *scratch)

        if not even:
            list(in_threads(fill, split_by_work(offsets, CHUNK_EDGES), threads))
        return tables

    def with_pairs(self) -> "Tables":
        pairs = aligned(4 * (len(self.neighbours) // 2 + 1), np.uint64)
        _fill_pairs(self.offsets, self.neighbours, pairs)
        return self._replace(pairs=pairs)


@kernel
def pair_of(node: Any, neighbour: Any) -> Bits:
    """Never _NO_PAIR, and never the same for two pairs, since `mix` is one to one."""
    return mix((np.uint64(node) << np.uint64(32) | np.uint64(neighbour)) + np.uint64(1))


@kernel
def home_of(pairs: Array, pair: Bits) -> Bits:
    """The first of the four places in a bucket. A full bucket overflows into the next."""
    return below(len(pairs) >> 2, pair) << np.uint64(2)


@kernel
def has_pair(pairs: Array, pair: Bits) -> Any:
    place = home_of(pairs, pair)
    while True:
        found = False
        for ahead in range(4):
            found |= pairs[place + np.uint64(ahead)] == pair
        if found | (pairs[place + np.uint64(3)] == _NO_PAIR):
            return found
        place = (place + np.uint64(4)) % np.uint64(len(pairs))


@kernel
def _fill_pairs(offsets: Array, neighbours: Array, pairs: Array) -> None:
    ahead = 0
    for node in range(len(offsets) - 1):
        for slot in range(offsets[node], offsets[node + 1]):
            if slot + _AHEAD < len(neighbours):
                while offsets[ahead + 1] <= slot + _AHEAD:
                    ahead += 1
                prefetch(pairs, home_of(pairs, pair_of(ahead, neighbours[slot + _AHEAD])))
            pair = pair_of(node, neighbours[slot])
            place = home_of(pairs, pair)
            while pairs[place] != _NO_PAIR:
                place = place + np.uint64(1) if place + np.uint64(1) < np.uint64(len(pairs)) else np.uint64(0)
            pairs[place] = pair


@kernel
def _fill_choices(
    tables: Tables, as_floats: Array, affinity: Array, first: int, last: int, share: Array, waiting: Array
) -> None:
    offsets, weights, choices = tables.offsets, tables.weights, tables.choices
    for node in range(first, last):
        start, count, heaviest = offsets[node], offsets[node + 1] - offsets[node], 0.0
        for slot in range(start, start + count):
            choices[slot, NEIGHBOUR] = tables.neighbours[slot]
            as_floats[slot, AFFINITY] = affinity[slot] if len(affinity) else 0
            share[slot - start], heaviest = weights[slot], max(heaviest, weights[slot])
        tables.heaviest[node] = heaviest
        tables.strength[node] = fill_aliases(choices, BY_WEIGHT, start, count, share, waiting)
        if len(affinity) and count:
            for slot in range(start, start + count):
                share[slot - start] = np.float64(weights[slot]) * affinity[slot]
            biased = fill_aliases(choices, BY_AFFINITY, start, count, share, waiting)
            tables.mean_affinity[node] = biased / tables.strength[node]
