"""All the walks over a graph in memory, a chunk at a time."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from graphstore.columns import Array
from graphstore.runtime.threads import in_threads
from walker.graph import Graph
from walker.plans import WalkPlan
from walker.walks.steps import Walks
from walker.walks.transitions import Tables

CHUNK_STEPS = 2**17


@dataclass(frozen=True)
class Chunk:
    first: int
    """The place of its first walk among all the walks."""
    starts: Array


class Walker:
    def __init__(self, graph: Graph, plan: WalkPlan, starts: Array | None = None) -> None:
        self.nodes, self.plan = len(graph), plan
        self.starts = np.arange(len(graph), dtype=np.int32) if starts is None else starts.astype(np.int32)
        affinity = graph.affinity(plan.weights, plan.threads) if plan.method == "enwalk" else None
        affinity = None if affinity is None or _constant(affinity) else affinity
        even = affinity is None and _constant(graph.weights)
        tables = Tables.of(graph.offsets, graph.neighbours, graph.weights, affinity, even, plan.threads)
        if plan.is_second_order:
            self.tables = tables.with_pairs()
        else:
            unread = ("weights",) if even else ("weights", "neighbours")
            self.tables = tables._replace(**{name: getattr(tables, name)[:0].copy() for name in unread})

    def setting_out(self, starts: Array, **changes: int) -> Self:
        """A walker on the same tables, from other nodes, and with other numbers in its plan."""
        other = copy(self)
        other.starts, other.plan = starts.astype(np.int32), replace(self.plan, **changes)  # type: ignore[arg-type]
        return other

    def __len__(self) -> int:
        """The number of walks."""
        return len(self.starts) * self.plan.walks

    def __iter__(self) -> Iterator[Array]:
        """All the walks, a row each, in chunks."""
        return in_threads(self.walk, self.chunks(), self.plan.threads)

    def chunks(self, steps: int = CHUNK_STEPS) -> Iterator[Chunk]:
        return chunks(self.starts, self.plan, steps)

    def walk(self, chunk: Chunk) -> Array:
        walks = Walks(self.plan, chunk.first, chunk.starts)
        walks.step(self.tables, 1, self.plan.length)
        return walks.nodes


def chunks(starts: Array, plan: WalkPlan, steps: int) -> Iterator[Chunk]:
    """Each round starts once from every node, in an order of its own."""
    chance, size = np.random.default_rng(plan.seed), max(1, steps // plan.length)
    rounds_at_once = max(1, size // max(1, len(starts)))
    for done in range(0, plan.walks, rounds_at_once):
        order = np.concatenate([chance.permutation(starts) for _ in range(min(rounds_at_once, plan.walks - done))])
        for place in range(0, len(order), size):
            yield Chunk(done * len(starts) + place, order[place : place + size])


def _constant(values: Array) -> bool:
    return bool((values == values[:1]).all())
