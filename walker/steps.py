"""The steps of ENWalk, node2vec and DeepWalk, each drawn exactly.

A walk's random numbers depend only on the seed and on its place in the list of walks, never on threads or chunks.
Kernels take many walks one step at a time, so that their cache misses overlap.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from graphstore.columns import Array
from graphstore.kernels import kernel
from walker.plans import WalkPlan
from walker.sampling import ALIAS, GOLDEN, Bits, alias_tables, draw, fraction, mix

END = -1
"""Fills a walk after a dead end."""

_ABREAST = 64


@dataclass(frozen=True)
class Tables:
    """What makes a step O(1). Node v's steps are those from offsets[v] up to offsets[v + 1]."""

    offsets: Array
    strength: Array
    """Σw at each node."""
    mean_affinity: Array
    """Σw·S / Σw at each node."""
    neighbours: Array
    weights: Array
    by_weight: Array
    """Empty if all weights are equal."""
    affinity: Array
    by_affinity: Array
    """Both empty if S does not bias the walk."""

    @classmethod
    def of(cls, offsets: Array, neighbours: Array, weights: Array, affinity: Array | None, even: bool = False) -> Self:
        def per_node(per_step: Array) -> Array:
            sums, linked = np.zeros(len(offsets) - 1), np.flatnonzero(np.diff(offsets))
            sums[linked] = np.add.reduceat(per_step, offsets[linked], dtype=float)
            return sums

        strength, none = per_node(weights), np.zeros(0, ALIAS)
        by_weight = none if even else alias_tables(offsets, weights)
        if affinity is None:
            return cls(offsets, strength, np.zeros_like(strength), neighbours, weights, by_weight, weights[:0], none)
        biased = weights * affinity
        mean = per_node(biased) / np.maximum(strength, 1e-300)
        return cls(offsets, strength, mean, neighbours, weights, by_weight, affinity, alias_tables(offsets, biased))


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
        plan = self._plan
        shared = (self.nodes, self._states, begin, end, tables.offsets, tables.neighbours, tables.by_weight)
        if len(tables.affinity):
            _enwalk(*shared, tables.by_affinity, tables.affinity, tables.mean_affinity, self._carried)
        elif plan.method == "node2vec" and (plan.p, plan.q) != (1, 1):
            _node2vec(*shared, tables.weights, tables.strength, 1 / plan.p, 1 / plan.q)
        else:
            _deepwalk(*shared)


@kernel
def _seed(states: Array, seed: Bits, first: int) -> None:
    for walk in range(len(states)):
        states[walk] = mix(mix(seed + GOLDEN) + np.uint64(first + walk))


@kernel
def _bits(states: Array, walk: int) -> Bits:
    states[walk] += GOLDEN
    return mix(states[walk])


@kernel
def _deepwalk(
    walks: Array, states: Array, begin: int, end: int, offsets: Array, neighbours: Array, by_weight: Array
) -> None:
    for first in range(0, len(walks), _ABREAST):
        for step in range(begin, end):
            for walk in range(first, min(first + _ABREAST, len(walks))):
                here = walks[walk, step - 1]
                if here == END or offsets[here] == offsets[here + 1]:
                    walks[walk, step] = END
                    continue
                start = offsets[here]
                walks[walk, step] = neighbours[draw(by_weight, start, offsets[here + 1] - start, _bits(states, walk))]


@kernel
def _enwalk(
    walks: Array,
    states: Array,
    begin: int,
    end: int,
    offsets: Array,
    neighbours: Array,
    by_weight: Array,
    by_affinity: Array,
    affinity: Array,
    mean_affinity: Array,
    carried: Array,
) -> None:
    """(S(t,v) + S(v,x))·w(v,x) is a mixture: by w with mass S(t,v), and by w·S with the mass of v's mean S."""
    for first in range(0, len(walks), _ABREAST):
        for step in range(begin, end):
            for walk in range(first, min(first + _ABREAST, len(walks))):
                here = walks[walk, step - 1]
                if here == END or offsets[here] == offsets[here + 1]:
                    walks[walk, step] = END
                    continue
                start, biased = offsets[here], mean_affinity[here]
                table = by_affinity if fraction(_bits(states, walk)) * (carried[walk] + biased) < biased else by_weight
                slot = draw(table, start, offsets[here + 1] - start, _bits(states, walk))
                walks[walk, step] = neighbours[slot]
                carried[walk] = affinity[slot]


@kernel
def _node2vec(
    walks: Array,
    states: Array,
    begin: int,
    end: int,
    offsets: Array,
    neighbours: Array,
    by_weight: Array,
    weights: Array,
    strength: Array,
    back: float,
    away: float,
) -> None:
    """Propose by w and accept by the bias, under a ceiling that only the step back may pass."""
    ceiling, floor = max(1.0, away), min(1.0, away)
    for first in range(0, len(walks), _ABREAST):
        for step in range(begin, end):
            for walk in range(first, min(first + _ABREAST, len(walks))):
                here = walks[walk, step - 1]
                if here == END or offsets[here] == offsets[here + 1]:
                    walks[walk, step] = END
                    continue
                start, count = offsets[here], offsets[here + 1] - offsets[here]
                if step == 1 or count == 1:
                    walks[walk, step] = neighbours[draw(by_weight, start, count, _bits(states, walk))]
                    continue
                last = walks[walk, step - 2]
                # What the step back has above the ceiling is a proposal of its own, always accepted.
                excess = 0.0
                if back > ceiling:
                    slot = _find(offsets, neighbours, here, last)
                    excess = (back - ceiling) * weights[slot] / strength[here] if slot >= 0 else 0.0
                chosen = END
                for _ in range(16 + count):
                    height = fraction(_bits(states, walk)) * (ceiling + excess)
                    node = last if height >= ceiling else neighbours[draw(by_weight, start, count, _bits(states, walk))]
                    if node == last:
                        accepted = height < back or height >= ceiling
                    else:
                        accepted = height < floor or height < _bias(offsets, neighbours, last, node, back, away)
                    if accepted:
                        chosen = node
                        break
                if chosen == END:  # extreme p and q: looking at every neighbour is now the cheaper way
                    chosen = _scan(offsets, neighbours, weights, last, here, back, away, fraction(_bits(states, walk)))
                walks[walk, step] = chosen


@kernel
def _scan(
    offsets: Array, neighbours: Array, weights: Array, last: int, here: int, back: float, away: float, share: float
) -> Any:
    total = 0.0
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
