"""Draws the steps of ENWalk, node2vec and DeepWalk, each from its exact distribution.

A walk's random numbers depend only on the seed and on its index among all walks, never on threads or chunks.

A step mostly waits for memory. So a kernel advances a group of walks together, and splits the step into phases: each
phase loops over the group, and prefetches what the next phase will read, so that the cache misses overlap. Indices are
unsigned, which spares numba's check for negative ones. A walk is at node v, or `here`, and came from t, or `last`.
"""

from typing import Any, NamedTuple

import numpy as np

from graphstore.columns import Array
from graphstore.runtime.kernels import kernel
from graphstore.runtime.simd import prefetch
from walker.plans import WalkPlan
from walker.sampling import GAMMA, Bits, mix, resolve_alias, to_index, to_unit
from walker.walks.transitions import AFFINITY, BY_AFFINITY, BY_WEIGHT, NEIGHBOUR, Tables, bucket_of, edge_key, has_edge

END = -1
"""This fills the rest of a walk after a dead end."""

_GROUP_SIZE = 64
_NO_EDGE = np.uint64(2**64 - 1)
_ONE = np.uint64(1)


class _Scratch(NamedTuple):
    """These arrays pass values from one phase of a step to the next, with an entry for each walk of a group."""

    edges: Array
    """This is the edge that has been drawn, or _NO_EDGE."""
    starts: Array
    """This is the first edge of the current node."""
    bits: Array
    """These are the random bits of the draw or, in node2vec, the key of the edge from t to the proposed node."""
    columns: Array
    """This is the column of the alias table that is in use or, in node2vec, the node t."""
    nodes: Array
    """node2vec proposes this node, and accepts it if its bias is above the height."""
    heights: Array
    steps: Array
    """In node2vec, each walk is at a step of its own, for which so many proposals have been rejected."""
    tries: Array


class WalkBatch:
    """A batch holds some walks while they are drawn, each in a row of `nodes`."""

    def __init__(self, plan: WalkPlan, first: int, starts: Array) -> None:
        """Start a walk at each of `starts`. `first` is the index of the first one among all walks."""
        self._plan = plan
        self.nodes = np.empty((len(starts), plan.length), np.int32)
        self.nodes[:, 0] = starts
        self._states, self._last_affinity = np.empty(len(starts), np.uint64), np.zeros(len(starts), np.float32)
        _seed(self._states, np.uint64(plan.seed), first)

    def step(self, tables: Tables, begin: int, end: int) -> None:
        """Draw the columns of `nodes` from `begin` up to `end`."""
        dtypes = np.uint64, np.uint64, np.uint64, np.int64, np.int64, np.float64, np.int64, np.int64
        scratch = _Scratch(*(np.zeros(_GROUP_SIZE, dtype) for dtype in dtypes))
        arguments = self.nodes, self._states, begin, end, tables, scratch
        if self._plan.is_second_order:
            _step_node2vec(*arguments, 1 / self._plan.p, 1 / self._plan.q)
        elif len(tables.aliases):
            _step_weighted(*arguments, tables.aliases.view(np.float32), self._last_affinity)
        else:
            _step_uniform(*arguments)


@kernel
def _seed(states: Array, seed: Bits, first: int) -> None:
    for walk in range(len(states)):
        states[walk] = mix(mix(seed + GAMMA) + np.uint64(first + walk))


@kernel
def _next_bits(states: Array, walk: Bits) -> Bits:
    states[walk] += GAMMA
    return mix(states[walk])


@kernel
def _edges_of(offsets: Array, node: int) -> tuple[Bits, Bits]:
    """Return a node's first edge, and its number of edges."""
    if node == END:
        return np.uint64(0), np.uint64(0)
    start = np.uint64(offsets[np.uint64(node)])
    return start, np.uint64(offsets[np.uint64(node) + _ONE]) - start


@kernel
def _step_uniform(walks: Array, states: Array, begin: int, end: int, tables: Tables, scratch: _Scratch) -> None:
    """Draw steps where all of a node's edges are equally likely."""
    offsets, neighbours, edges = tables.offsets, tables.neighbours, scratch.edges
    for first in range(0, len(walks), _GROUP_SIZE):
        size = min(_GROUP_SIZE, len(walks) - first)
        for step in range(begin, end):
            for i in range(size):
                walk = np.uint64(first + i)
                start, count = _edges_of(offsets, walks[walk, np.uint64(step - 1)])
                edges[i] = start + to_index(count, _next_bits(states, walk)) if count else _NO_EDGE
                prefetch(neighbours, edges[i])
            for i in range(size):
                node = END if edges[i] == _NO_EDGE else neighbours[edges[i]]
                walks[np.uint64(first + i), np.uint64(step)] = node
                prefetch(offsets, node)


@kernel
def _step_weighted(
    walks: Array, states: Array, begin: int, end: int, tables: Tables, scratch: _Scratch, floats: Array, affinity: Array
) -> None:
    """Draw ENWalk's steps or, with no affinities, DeepWalk's.

    The distribution (S(t,v) + S(v,x))·w(v,x) is a mixture of two alias tables: the one by w, with mass S(t,v), and the
    one by w·S, with the mass of v's mean S. `floats` is a view of the aliases, and `affinity` holds each walk's S(t,v).
    """
    offsets, aliases, mean_affinity, edges = tables.offsets, tables.aliases, tables.mean_affinity, scratch.edges
    for first in range(0, len(walks), _GROUP_SIZE):
        size = min(_GROUP_SIZE, len(walks) - first)
        for step in range(begin, end):
            for i in range(size):
                walk = np.uint64(first + i)
                here = walks[walk, np.uint64(step - 1)]
                start, count = _edges_of(offsets, here)
                if not count:
                    edges[i] = _NO_EDGE
                    continue
                mean, bits = mean_affinity[np.uint64(here)], _next_bits(states, walk)
                by_affinity = to_unit(_next_bits(states, walk)) * (affinity[walk] + mean) < mean
                scratch.columns[i] = BY_WEIGHT + (BY_AFFINITY - BY_WEIGHT) * by_affinity
                scratch.starts[i], scratch.bits[i], edges[i] = start, bits, start + to_index(count, bits)
                prefetch(aliases, np.int64(edges[i]) * 6 + scratch.columns[i])
            for i in range(size):
                if edges[i] != _NO_EDGE:
                    edges[i] = resolve_alias(aliases, scratch.columns[i], scratch.starts[i], edges[i], scratch.bits[i])
                    prefetch(aliases, np.int64(edges[i]) * 6)
            for i in range(size):
                walk, node = np.uint64(first + i), np.int64(END)
                if edges[i] != _NO_EDGE:
                    node, affinity[walk] = np.int64(aliases[edges[i], NEIGHBOUR]), floats[edges[i], AFFINITY]
                    prefetch(offsets, node)
                    prefetch(mean_affinity, node)
                walks[walk, np.uint64(step)] = node


@kernel
def _step_node2vec(
    walks: Array, states: Array, begin: int, end: int, tables: Tables, scratch: _Scratch, inv_p: float, inv_q: float
) -> None:
    """Draw node2vec's steps by rejection sampling. Each walk of a group goes at its own pace.

    A node is proposed by w, and accepted if a uniform height under the envelope, max(1, 1/q), is also under its bias.
    Where 1/p is above the envelope, the excess is a separate proposal of the step back.
    """
    offsets, neighbours, keys = tables.offsets, tables.neighbours, tables.edge_set
    edges, nodes, heights, steps, tries = scratch.edges, scratch.nodes, scratch.heights, scratch.steps, scratch.tries
    envelope = max(1.0, inv_q)
    for first in range(0, len(walks), _GROUP_SIZE):
        size = active = min(_GROUP_SIZE, len(walks) - first)
        for i in range(size):
            steps[i], tries[i] = begin, 0
        while active:
            active = 0
            for i in range(size):
                walk, step, edges[i] = np.uint64(first + i), steps[i], _NO_EDGE
                if step >= end:
                    continue
                active += 1
                here = walks[walk, np.uint64(step - 1)]
                start, count = _edges_of(offsets, here)
                unit, bits = to_unit(_next_bits(states, walk)), _next_bits(states, walk)
                height = unit * envelope if step > 1 else 0.0
                if not count or tries[i] > 16 + np.int64(count):  # With extreme p and q, a scan is now cheaper.
                    walks[walk, step] = _scan(tables, walks[walk, step - 2], here, inv_p, inv_q, unit) if count else END
                    steps[i], tries[i] = step + 1, 0
                    continue
                if inv_p > envelope and step > 1:
                    height = unit * (envelope + (inv_p - envelope) * tables.max_weight[here] / tables.strength[here])
                    if height >= envelope:
                        last = walks[walk, step - 2]
                        edge = _find_edge(offsets, neighbours, here, last)
                        if edge >= 0 and to_unit(bits) * tables.max_weight[here] < tables.weights[edge]:
                            walks[walk, step], steps[i], tries[i] = last, step + 1, -1
                        tries[i] += 1
                        continue
                edges[i], heights[i] = start + to_index(count, bits), height
                if len(tables.aliases):
                    edges[i] = resolve_alias(tables.aliases, BY_WEIGHT, start, edges[i], bits)
                prefetch(neighbours, edges[i])
            for i in range(size):
                if edges[i] != _NO_EDGE:
                    last = walks[np.uint64(first + i), np.uint64(max(0, steps[i] - 2))]
                    nodes[i] = neighbours[edges[i]]
                    scratch.bits[i], scratch.columns[i] = edge_key(last, nodes[i]), last
                    prefetch(keys, bucket_of(keys, scratch.bits[i]))
                    prefetch(offsets, nodes[i])
            for i in range(size):
                if edges[i] != _NO_EDGE:
                    last, node, height, key = scratch.columns[i], nodes[i], heights[i], scratch.bits[i]
                    near = has_edge(keys, key) if len(keys) else _find_edge(offsets, neighbours, last, node) >= 0
                    # Bitwise operators take the place of branches, which the processor could not predict.
                    returns = node == last
                    accepted = returns & (height < inv_p) | ~returns & (near & (height < 1) | ~near & (height < inv_q))
                    walks[np.uint64(first + i), np.uint64(steps[i])] = node
                    steps[i] += accepted
                    tries[i] = (tries[i] + 1) * (1 - accepted)


@kernel
def _scan(tables: Tables, last: int, here: int, inv_p: float, inv_q: float, unit: float) -> Any:
    """Draw one node2vec step by going through all of a node's edges. `unit` is uniform in [0, 1)."""
    offsets, neighbours, weights, total = tables.offsets, tables.neighbours, tables.weights, 0.0
    for edge in range(offsets[here], offsets[here + 1]):
        total += weights[edge] * _bias(offsets, neighbours, last, neighbours[edge], inv_p, inv_q)
    remaining = total * unit
    for edge in range(offsets[here], offsets[here + 1]):
        remaining -= weights[edge] * _bias(offsets, neighbours, last, neighbours[edge], inv_p, inv_q)
        if remaining < 0:
            break
    return np.int64(neighbours[edge])


@kernel
def _bias(offsets: Array, neighbours: Array, last: int, node: int, inv_p: float, inv_q: float) -> float:
    """Return node2vec's bias for a step to `node`, in a walk that came from `last`."""
    if node == last:
        return inv_p
    return 1.0 if _find_edge(offsets, neighbours, last, node) >= 0 else inv_q


@kernel
def _find_edge(offsets: Array, neighbours: Array, node: int, target: int) -> int:
    """Return the edge from a node to `target`, or -1. The node must have at least one edge."""
    edge, count = offsets[node], offsets[node + 1] - offsets[node]
    while count > 1:
        half = count >> 1
        edge += half * (neighbours[np.uint64(edge + half)] <= target)
        count -= half
    return edge if neighbours[edge] == target else -1
