"""The steps of ENWalk, node2vec and DeepWalk, each drawn exactly.

A walk's random numbers depend only on the seed and on its place in the list of walks, never on threads or chunks.
Kernels take many walks abreast, and split a step where it would wait for memory, so that their cache misses overlap.
Indices are unsigned, which spares numba's check for negative ones.
"""

from typing import Any, NamedTuple

import numpy as np

from graphstore.columns import Array
from graphstore.runtime.kernels import kernel
from graphstore.runtime.simd import prefetch
from walker.plans import WalkPlan
from walker.sampling import GOLDEN, Bits, aliased, below, fraction, mix
from walker.walks.transitions import AFFINITY, BY_AFFINITY, BY_WEIGHT, NEIGHBOUR, Tables, has_pair, home_of, pair_of

END = -1
"""Fills a walk after a dead end."""

_ABREAST = 64
_NOWHERE = np.uint64(2**64 - 1)
_ONE = np.uint64(1)


class _Lanes(NamedTuple):
    """What each of the walks abreast has drawn so far."""

    slots: Array
    starts: Array
    bits: Array
    columns: Array
    nodes: Array
    heights: Array
    reached: Array
    tries: Array


class Walks:
    """Some walks on their way, a row of `nodes` each."""

    def __init__(self, plan: WalkPlan, first: int, starts: Array) -> None:
        """`first` is the place of the first one among all the walks."""
        self._plan = plan
        self.nodes = np.empty((len(starts), plan.length), np.int32)
        self.nodes[:, 0] = starts
        self._states, self._carried = np.empty(len(starts), np.uint64), np.zeros(len(starts), np.float32)
        _seed(self._states, np.uint64(plan.seed), first)

    def step(self, tables: Tables, begin: int, end: int) -> None:
        """Fill in these columns of `nodes`."""
        kinds = (*[np.uint64] * 3, np.int64, np.int64, float, np.int64, np.int64)
        plan, lanes = self._plan, _Lanes(*(np.zeros(_ABREAST, kind) for kind in kinds))
        shared = self.nodes, self._states, begin, end, tables, lanes
        if plan.is_second_order:
            _node2vec(*shared, 1 / plan.p, 1 / plan.q)
        elif len(tables.choices):
            _weighted(*shared, tables.choices.view(np.float32), self._carried)
        else:
            _even(*shared)


@kernel
def _seed(states: Array, seed: Bits, first: int) -> None:
    for walk in range(len(states)):
        states[walk] = mix(mix(seed + GOLDEN) + np.uint64(first + walk))


@kernel
def _bits(states: Array, walk: Bits) -> Bits:
    states[walk] += GOLDEN
    return mix(states[walk])


@kernel
def _steps_from(offsets: Array, node: int) -> tuple[Bits, Bits]:
    """The first, and their number."""
    if node == END:
        return np.uint64(0), np.uint64(0)
    start = np.uint64(offsets[np.uint64(node)])
    return start, np.uint64(offsets[np.uint64(node) + _ONE]) - start


@kernel
def _even(walks: Array, states: Array, begin: int, end: int, tables: Tables, lanes: _Lanes) -> None:
    offsets, neighbours, slots = tables.offsets, tables.neighbours, lanes.slots
    for first in range(0, len(walks), _ABREAST):
        abreast = min(_ABREAST, len(walks) - first)
        for step in range(begin, end):
            for lane in range(abreast):
                walk = np.uint64(first + lane)
                start, count = _steps_from(offsets, walks[walk, np.uint64(step - 1)])
                slots[lane] = start + below(count, _bits(states, walk)) if count else _NOWHERE
                prefetch(neighbours, slots[lane])
            for lane in range(abreast):
                node = END if slots[lane] == _NOWHERE else neighbours[slots[lane]]
                walks[np.uint64(first + lane), np.uint64(step)] = node
                prefetch(offsets, node)


@kernel
def _weighted(
    walks: Array, states: Array, begin: int, end: int, tables: Tables, lanes: _Lanes, as_floats: Array, carried: Array
) -> None:
    """ENWalk, or with no affinity DeepWalk.

    (S(t,v) + S(v,x))·w(v,x) is a mixture: by w with mass S(t,v), and by w·S with the mass of v's mean S.
    """
    offsets, choices, mean_affinity, slots = tables.offsets, tables.choices, tables.mean_affinity, lanes.slots
    for first in range(0, len(walks), _ABREAST):
        abreast = min(_ABREAST, len(walks) - first)
        for step in range(begin, end):
            for lane in range(abreast):
                walk = np.uint64(first + lane)
                here = walks[walk, np.uint64(step - 1)]
                start, count = _steps_from(offsets, here)
                if not count:
                    slots[lane] = _NOWHERE
                    continue
                biased, bits = mean_affinity[np.uint64(here)], _bits(states, walk)
                by_affinity = fraction(_bits(states, walk)) * (carried[walk] + biased) < biased
                lanes.columns[lane] = BY_WEIGHT + (BY_AFFINITY - BY_WEIGHT) * by_affinity
                lanes.starts[lane], lanes.bits[lane], slots[lane] = start, bits, start + below(count, bits)
                prefetch(choices, np.int64(slots[lane]) * 6 + lanes.columns[lane])
            for lane in range(abreast):
                if slots[lane] != _NOWHERE:
                    slots[lane] = aliased(
                        choices, lanes.columns[lane], lanes.starts[lane], slots[lane], lanes.bits[lane]
                    )
                    prefetch(choices, np.int64(slots[lane]) * 6)
            for lane in range(abreast):
                walk, node = np.uint64(first + lane), np.int64(END)
                if slots[lane] != _NOWHERE:
                    node, carried[walk] = np.int64(choices[slots[lane], NEIGHBOUR]), as_floats[slots[lane], AFFINITY]
                    prefetch(offsets, node)
                    prefetch(mean_affinity, node)
                walks[walk, np.uint64(step)] = node


@kernel
def _node2vec(
    walks: Array, states: Array, begin: int, end: int, tables: Tables, lanes: _Lanes, back: float, away: float
) -> None:
    """Propose by w, and accept where a height under the ceiling is also under the bias. Each lane goes at its own pace.

    What the step back has above the ceiling is a proposal of its own.
    """
    offsets, neighbours, pairs = tables.offsets, tables.neighbours, tables.pairs
    slots, nodes, heights, reached, tries = lanes.slots, lanes.nodes, lanes.heights, lanes.reached, lanes.tries
    ceiling = max(1.0, away)
    for first in range(0, len(walks), _ABREAST):
        abreast = going = min(_ABREAST, len(walks) - first)
        for lane in range(abreast):
            reached[lane], tries[lane] = begin, 0
        while going:
            going = 0
            for lane in range(abreast):
                walk, step, slots[lane] = np.uint64(first + lane), reached[lane], _NOWHERE
                if step >= end:
                    continue
                going += 1
                here = walks[walk, np.uint64(step - 1)]
                start, count = _steps_from(offsets, here)
                share, bits = fraction(_bits(states, walk)), _bits(states, walk)
                height = share * ceiling if step > 1 else 0.0
                if not count or tries[lane] > 16 + np.int64(count):  # with extreme p and q, a scan is now cheaper
                    walks[walk, step] = _scan(tables, walks[walk, step - 2], here, back, away, share) if count else END
                    reached[lane], tries[lane] = step + 1, 0
                    continue
                if back > ceiling and step > 1:
                    height = share * (ceiling + (back - ceiling) * tables.heaviest[here] / tables.strength[here])
                    if height >= ceiling:
                        last = walks[walk, step - 2]
                        slot = _find(offsets, neighbours, here, last)
                        if slot >= 0 and fraction(bits) * tables.heaviest[here] < tables.weights[slot]:
                            walks[walk, step], reached[lane], tries[lane] = last, step + 1, -1
                        tries[lane] += 1
                        continue
                slots[lane], heights[lane] = start + below(count, bits), height
                if len(tables.choices):
                    slots[lane] = aliased(tables.choices, BY_WEIGHT, start, slots[lane], bits)
                prefetch(neighbours, slots[lane])
            for lane in range(abreast):
                if slots[lane] != _NOWHERE:
                    last = walks[np.uint64(first + lane), np.uint64(max(0, reached[lane] - 2))]
                    nodes[lane] = neighbours[slots[lane]]
                    lanes.bits[lane], lanes.columns[lane] = pair_of(last, nodes[lane]), last
                    prefetch(pairs, home_of(pairs, lanes.bits[lane]))
                    prefetch(offsets, nodes[lane])
            for lane in range(abreast):
                if slots[lane] != _NOWHERE:
                    last, node, height = lanes.columns[lane], nodes[lane], heights[lane]
                    near = (
                        has_pair(pairs, lanes.bits[lane]) if len(pairs) else _find(offsets, neighbours, last, node) >= 0
                    )
                    returns = node == last
                    accepted = returns & (height < back) | ~returns & (near & (height < 1) | ~near & (height < away))
                    walks[np.uint64(first + lane), np.uint64(reached[lane])] = node
                    reached[lane] += accepted
                    tries[lane] = (tries[lane] + 1) * (1 - accepted)


@kernel
def _scan(tables: Tables, last: int, here: int, back: float, away: float, share: float) -> Any:
    offsets, neighbours, weights, total = tables.offsets, tables.neighbours, tables.weights, 0.0
    for slot in range(offsets[here], offsets[here + 1]):
        total += weights[slot] * _bias(offsets, neighbours, last, neighbours[slot], back, away)
    left = total * share
    for slot in range(offsets[here], offsets[here + 1]):
        left -= weights[slot] * _bias(offsets, neighbours, last, neighbours[slot], back, away)
        if left < 0:
            break
    return np.int64(neighbours[slot])


@kernel
def _bias(offsets: Array, neighbours: Array, last: int, node: int, back: float, away: float) -> float:
    if node == last:
        return back
    return 1.0 if _find(offsets, neighbours, last, node) >= 0 else away


@kernel
def _find(offsets: Array, neighbours: Array, node: int, wanted: int) -> int:
    """The slot of the step from a node that has neighbours to `wanted`, or -1."""
    slot, count = offsets[node], offsets[node + 1] - offsets[node]
    while count > 1:
        half = count >> 1
        slot += half * (neighbours[np.uint64(slot + half)] <= wanted)
        count -= half
    return slot if neighbours[slot] == wanted else -1
