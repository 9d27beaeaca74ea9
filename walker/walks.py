"""ENWalk, node2vec and DeepWalk, each drawn exactly.

A walk's random numbers depend only on the seed and on its place in the list of walks, never on threads or chunks.
Kernels take many walks one step at a time, so that their cache misses overlap.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from graphstore.columns import Array
from graphstore.kernels import kernel
from walker.graph import Graph
from walker.plans import WalkPlan
from walker.sampling import ALIAS, GOLDEN, Bits, alias_tables, draw, fraction, mix

END = -1
"""Fills a walk after a dead end."""

CHUNK_STEPS = 2**17

Item = TypeVar("Item")
Result = TypeVar("Result")

_ABREAST = 64
_EVEN = np.zeros(0, ALIAS)


@dataclass(frozen=True)
class Chunk:
    first: int
    """The place of its first walk among all the walks."""
    starts: Array


class Walker:
    """Holds the tables that make a step O(1)."""

    def __init__(self, graph: Graph, plan: WalkPlan, starts: Array | None = None) -> None:
        self.graph, self.plan = graph, plan
        self.starts = np.arange(len(graph), dtype=np.int32) if starts is None else starts.astype(np.int32)
        self._by_weight = _EVEN if _constant(graph.weights) else alias_tables(graph.offsets, graph.weights)
        affinity = graph.affinity(plan.weights) if plan.method == "enwalk" else None
        self._affinity = None if affinity is None or _constant(affinity) else affinity
        if self._affinity is not None:
            biased = graph.weights * self._affinity
            self._by_affinity = alias_tables(graph.offsets, biased)
            self._mean_affinity = _per_node(graph, biased) / np.maximum(_per_node(graph, graph.weights), 1e-300)
        self._second_order = plan.method == "node2vec" and (plan.p, plan.q) != (1, 1)
        if self._second_order:
            self._strength = _per_node(graph, graph.weights)

    def __len__(self) -> int:
        """The number of walks."""
        return len(self.starts) * self.plan.walks

    def __iter__(self) -> Iterator[Array]:
        """All the walks, a row each, in chunks."""
        return in_threads(self.walk, self.chunks(), self.plan.threads)

    def chunks(self, steps: int = CHUNK_STEPS) -> Iterator[Chunk]:
        """Each round starts once from every node, in an order of its own."""
        chance, size = np.random.default_rng(self.plan.seed), max(1, steps // self.plan.length)
        rounds_at_once = max(1, size // max(1, len(self.starts)))
        for done in range(0, self.plan.walks, rounds_at_once):
            rounds = min(rounds_at_once, self.plan.walks - done)
            order = np.concatenate([chance.permutation(self.starts) for _ in range(rounds)])
            for place in range(0, len(order), size):
                yield Chunk(done * len(self.starts) + place, order[place : place + size])

    def walk(self, chunk: Chunk) -> Array:
        graph, plan = self.graph, self.plan
        walks = np.empty((len(chunk.starts), plan.length), np.int32)
        walks[:, 0] = chunk.starts
        states = np.empty(len(walks), np.uint64)
        _seed(states, np.uint64(plan.seed), chunk.first)
        shared = (walks, states, graph.offsets, graph.neighbours, self._by_weight)
        if self._affinity is not None:
            _enwalk(*shared, self._by_affinity, self._affinity, self._mean_affinity, np.zeros(len(walks), np.float32))
        elif self._second_order:
            _node2vec(*shared, graph.weights, self._strength, 1 / plan.p, 1 / plan.q)
        else:
            _deepwalk(*shared)
        return walks


def in_threads(work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Iterator[Result]:
    """Results in order, with only a few items in hand at a time."""
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def _constant(values: Array) -> bool:
    return bool((values == values[:1]).all())


def _per_node(graph: Graph, per_step: Array) -> Array:
    nodes = np.repeat(np.arange(len(graph)), np.diff(graph.offsets))
    return np.bincount(nodes, per_step, minlength=len(graph))


@kernel
def _seed(states: Array, seed: Bits, first: int) -> None:
    for walk in range(len(states)):
        states[walk] = mix(mix(seed + GOLDEN) + np.uint64(first + walk))


@kernel
def _bits(states: Array, walk: int) -> Bits:
    states[walk] += GOLDEN
    return mix(states[walk])


@kernel
def _deepwalk(walks: Array, states: Array, offsets: Array, neighbours: Array, by_weight: Array) -> None:
    for first in range(0, len(walks), _ABREAST):
        for step in range(1, walks.shape[1]):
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
        for step in range(1, walks.shape[1]):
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
        for step in range(1, walks.shape[1]):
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
