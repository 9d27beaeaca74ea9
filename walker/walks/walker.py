"""Takes all the walks of a plan over a graph in memory, a chunk at a time."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from graphstore.columns import Array
from graphstore.runtime.threads import map_in_threads
from walker.graph import Graph
from walker.plans import WalkPlan
from walker.walks.steps import WalkBatch
from walker.walks.transitions import Tables

CHUNK_STEPS = 2**17


class Chunk(NamedTuple):
    """A chunk names some consecutive walks, which one thread takes."""

    first: int
    """This is the index of its first walk among all walks."""
    starts: Array


class Walker:
    """A walker takes a plan's walks from the nodes `starts`, or by default from every node."""

    def __init__(self, graph: Graph, plan: WalkPlan, starts: Array | None = None) -> None:
        self.node_count, self.plan = len(graph), plan
        self.starts = np.arange(len(graph), dtype=np.int32) if starts is None else starts.astype(np.int32)
        affinity = graph.affinity(plan.weights, plan.threads) if plan.method == "enwalk" else None
        affinity = None if affinity is None or _is_constant(affinity) else affinity
        uniform = affinity is None and _is_constant(graph.weights)
        tables = Tables.build(graph.offsets, graph.neighbours, graph.weights, affinity, uniform, plan.threads)
        if plan.is_second_order:
            self._tables = tables.with_edge_set()
        else:  # What the kernel does not read is dropped, so that it can be freed with the graph.
            neighbours = graph.neighbours if uniform else np.zeros(0, np.int32)
            self._tables = tables._replace(neighbours=neighbours, weights=np.zeros(0, np.float32))

    def with_starts(self, starts: Array, **changes: int) -> Self:
        """Return a walker that shares these tables, but starts from other nodes and has these changes to its plan."""
        other = copy(self)
        other.starts, other.plan = starts.astype(np.int32), replace(self.plan, **changes)  # type: ignore[arg-type]
        return other

    def __len__(self) -> int:
        """Return the number of walks."""
        return len(self.starts) * self.plan.walks

    def __iter__(self) -> Iterator[Array]:
        """Yield all the walks in chunks, each an array with a row for each walk."""
        return map_in_threads(self.walk, chunks(self.starts, self.plan), self.plan.threads)

    def walk(self, chunk: Chunk) -> Array:
        """Return a chunk's walks, with a row for each."""
        batch = WalkBatch(self.plan, chunk.first, chunk.starts)
        batch.step(self._tables, 1, self.plan.length)
        return batch.nodes


def chunks(starts: Array, plan: WalkPlan, steps: int = CHUNK_STEPS) -> Iterator[Chunk]:
    """Split a plan's walks into chunks of about so many steps. Each round starts once from every node, shuffled."""
    rng, size = np.random.default_rng(plan.seed), max(1, steps // plan.length)
    rounds_per_chunk = max(1, size // max(1, len(starts)))
    for done in range(0, plan.walks, rounds_per_chunk):
        order = np.concatenate([rng.permutation(starts) for _ in range(min(rounds_per_chunk, plan.walks - done))])
        for first in range(0, len(order), size):
            yield Chunk(done * len(starts) + first, order[first : first + size])


def _is_constant(values: Array) -> bool:
    return bool((values == values[:1]).all())
