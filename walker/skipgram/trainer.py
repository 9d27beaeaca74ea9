"""Trains vectors on walks as they are drawn, within a limit of time."""

import math
import time
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple, Self

import numpy as np

from graphstore.columns import Array, row_chunks
from graphstore.runtime.kernels import kernel
from graphstore.runtime.progress import OnProgress, ignore_progress
from graphstore.runtime.simd import LANES, aligned, prefetch
from graphstore.runtime.threads import map_in_threads
from walker.graph import Graph
from walker.plans import MIN_STEPS, SkipGramPlan
from walker.sampling import GAMMA, Bits, alias_table, mix, to_unit
from walker.skipgram import blocks
from walker.walks.steps import END
from walker.walks.walker import CHUNK_STEPS, Chunk, Walker, chunks

LEARNING_RATE = 0.045
"""This suits walks that never revisit a node. Those that do train each pair repeatedly, and get down to half of it."""
SUBSAMPLE = 1e-3
"""This is word2vec's threshold for subsampling frequent tokens, at gensim's default."""

_SAMPLE_STEPS = 16
"""In a large graph, the frequency of nodes is estimated from so many steps for each node."""


class Parameters(NamedTuple):
    """Skip-gram learns two vectors for each node: its own, and the one that it has as another node's context.

    Rows are padded to a whole number of SIMD vectors, and there is one spare row to fill tiles. The padding stays zero.
    """

    vectors: Array
    contexts: Array

    @classmethod
    def zeros(cls, nodes: int, dimensions: int) -> Self:
        """Allocate parameters that are all zero."""
        width = math.ceil(dimensions / LANES) * LANES
        return cls(*(aligned((nodes + 1) * width).reshape(-1, width) for _ in range(2)))

    @classmethod
    def random(cls, nodes: int, dimensions: int, seed: int) -> Self:
        """Initialise parameters as word2vec does, with small random vectors and zero contexts."""
        parameters, rng = cls.zeros(nodes, dimensions), np.random.default_rng(seed)
        for rows in row_chunks(nodes):
            uniform = rng.random((len(rows), dimensions), np.float32)
            parameters.vectors[rows[0] : rows[-1] + 1, :dimensions] = (uniform * 2 - 1) / dimensions
        return parameters

    def put(self, rows: Array, other: "Parameters") -> None:
        """Fill these rows from the first rows of other parameters."""
        self.vectors[rows], self.contexts[rows] = other.vectors[: len(rows)], other.contexts[: len(rows)]

    def fold_in(self, graph: Graph, new: Array, known: Array) -> None:
        """Start each of the `new` nodes at the weighted mean of its neighbours in the mask `known`, if it has any."""
        matrix = graph.matrix()
        for chunk in row_chunks(len(new)):
            edges = matrix[new[chunk]]
            edges.data = edges.data * known[edges.indices]
            totals = edges.sum(axis=1).astype(np.float32)
            linked = np.flatnonzero(totals)
            for table in self:
                table[new[chunk[linked]]] = (edges @ table[:-1])[linked] / totals[linked, None]


@dataclass
class Trainer:
    """A trainer makes one pass over a walker's walks, and updates the parameters in place.

    The learning rate falls linearly to zero over the walks. A training that is late lowers it by the clock, and ends
    after `seconds`, but never before it has taken MIN_STEPS steps from each node. `done` then says how far it got.
    """

    parameters: Parameters
    walker: Walker
    window: int
    seconds: float = math.inf
    done: float = 0.0
    """This is the share of the walks that have been trained on. A resumed training starts above 0, and skips those."""
    visits: Array | None = None
    """Walks from all nodes reach each row so often, in any unit. By default, this walker's walks are counted."""
    trainable: Array = field(default_factory=lambda: np.zeros(0, bool))
    """This mask says which rows may change, and includes the spare row. If it is empty, all may."""
    rows: Array = field(default_factory=lambda: np.zeros(0, np.int32))
    """This is each node's row of the parameters, or END to skip its visits. If it is empty, node v has row v."""

    def __post_init__(self) -> None:
        self._started_at = time.monotonic()
        self._skipped = self.done

    def time_used(self) -> float:
        """Return how far the clock has moved the learning rate's schedule, which ends at 1.

        It is negative for the first half of the time, so that a training that is in time is repeatable.
        """
        elapsed = (time.monotonic() - self._started_at) / max(self.seconds, 1e-3)
        by_clock = self._skipped + (1 - self._skipped) * (2 * elapsed - 1)
        return min(by_clock, self.done * self.walker.plan.steps / MIN_STEPS)

    def run(self, advance: OnProgress = ignore_progress) -> None:
        """Train, calling `advance` with each number of walks that has been trained on."""
        walker, plan, window = self.walker, self.walker.plan, self.window
        visits = _count_visits(walker) if self.visits is None else self.visits + 1e-9
        frequency, width = visits / visits.sum(), self.parameters.vectors.shape[1]
        negatives = alias_table(frequency**0.75)
        keep = ((np.sqrt(frequency / SUBSAMPLE) + 1) * SUBSAMPLE / frequency).astype(np.float32)
        # A wider window sums more pairs into one update.
        initial_rate = LEARNING_RATE * max(0.5, _distinct_share(walker)) * min(1, 11 / (window + 1))

        def rate_after(walks: int) -> float:
            return initial_rate * (1 - min(1.0, max(self.time_used(), walks / len(walker))))

        def train_chunk(chunk: Chunk) -> int:
            walks = walker.walk(chunk)
            tokens, positions = np.empty(walks.size, np.int32), np.empty(walks.size, np.int64)
            state = np.random.default_rng([plan.seed, chunk.first]).integers(2**64, dtype=np.uint64)
            tokens = tokens[: _tokenize(walks, self.rows, keep, window, ~state, tokens, positions)]
            rates = rate_after(chunk.first), rate_after(chunk.first + len(walks))
            flat = self.parameters.vectors.ravel(), self.parameters.contexts.ravel()
            block = blocks.Block.allocate(width, window)
            blocks.train(*flat, width, tokens, positions, window, negatives, state, *rates, self.trainable, block)
            return len(walks)

        # Small chunks keep the threads close together on the falling learning rate.
        steps = min(CHUNK_STEPS, len(walker) * plan.length // (16 * plan.threads))
        remaining = (each for each in chunks(walker.starts, plan, steps) if each.first >= self._skipped * len(walker))
        for walks in map_in_threads(train_chunk, takewhile(lambda _: self.time_used() < 1, remaining), plan.threads):
            self.done += walks / len(walker)
            advance(walks)


def train(walker: Walker, plan: SkipGramPlan, advance: OnProgress = ignore_progress) -> Array:
    """Return a vector for each node, calling `advance` with each number of walks that has been trained on."""
    parameters = Parameters.random(walker.node_count, plan.dimensions, walker.plan.seed)
    Trainer(parameters, walker, plan.window).run(advance)
    return np.ascontiguousarray(parameters.vectors[:-1, : plan.dimensions])


def _count_visits(walker: Walker) -> Array:
    """Count the visits to each node, plus one, in one round of walks, or in a large graph in part of a round."""
    counts = np.ones(walker.node_count + 1)  # The last entry counts END.
    sample_size = max(2**22, _SAMPLE_STEPS * walker.node_count) // walker.plan.length
    for walks in walker.with_starts(np.random.default_rng(0).permutation(walker.starts)[:sample_size], walks=1):
        _add_counts(walks.ravel(), counts)
    return counts[:END]


def _distinct_share(walker: Walker) -> float:
    """Estimate the share of a block's centres that are distinct nodes."""
    starts = np.random.default_rng(0).choice(walker.starts, 2_000 if len(walker.starts) else 0)
    walks = np.sort(walker.with_starts(starts, length=min(LANES, walker.plan.length)).walk(Chunk(0, starts)), axis=1)
    return float(np.count_nonzero(np.diff(walks, prepend=END)) / max(1, (walks != END).sum()))


@kernel
def _add_counts(nodes: Array, counts: Array) -> None:
    for node in nodes:
        counts[node] += 1


@kernel
def _tokenize(walks: Array, rows: Array, keep: Array, window: int, state: Bits, tokens: Array, positions: Array) -> int:
    """Lay the walks end to end as tokens, a window apart, and return the number of tokens.

    A visit is kept with its row's probability in `keep`. A walk that never leaves its start gives no token.
    """
    count = position = 0
    for walk in range(len(walks)):
        for step in range(walks.shape[1]):
            node = walks[walk, step]
            if node == END or (step == 0 and (walks.shape[1] == 1 or walks[walk, 1] == END)):
                break
            prefetch(keep, walks[min(walk + 1, len(walks) - 1), step])
            state += GAMMA
            row = rows[node] if len(rows) else node
            if row != END and (keep[row] >= 1 or to_unit(mix(state)) < keep[row]):
                tokens[count], positions[count] = row, position
                count += 1
                position += 1
        position += window
    return count
