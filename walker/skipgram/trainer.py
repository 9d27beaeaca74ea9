"""Training vectors on walks."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from graphstore.columns import Array, row_chunks
from graphstore.runtime.kernels import kernel
from graphstore.runtime.progress import OnProgress, ignore_progress
from graphstore.runtime.simd import LANES, aligned, prefetch
from graphstore.runtime.threads import in_threads
from walker.plans import SkipGramPlan
from walker.sampling import GOLDEN, Bits, alias_table, fraction, mix
from walker.skipgram import blocks
from walker.walks.steps import END
from walker.walks.walker import CHUNK_STEPS, Chunk, Walker

LEARNING_RATE = 0.045
"""For walks that never revisit a node. Those that do train each pair over and over, and get down to half of it."""
SUBSAMPLE = 1e-3
"""word2vec's threshold for thinning frequent tokens, at gensim's default."""

_SURVEYED_STEPS = 16
"""For each node of a large graph."""


@dataclass(frozen=True)
class Space:
    """Each node's vector, and its vector as a context. Spare columns and one spare row stay zero, to fill tiles."""

    vectors: Array
    contexts: Array

    @classmethod
    def empty(cls, nodes: int, dimensions: int) -> Self:
        width = -(-dimensions // LANES) * LANES
        return cls(*(aligned((nodes + 1) * width).reshape(-1, width) for _ in range(2)))

    @classmethod
    def random(cls, nodes: int, dimensions: int, seed: int) -> Self:
        space, chance = cls.empty(nodes, dimensions), np.random.default_rng(seed)
        for rows in row_chunks(nodes):
            drawn = chance.random((len(rows), dimensions), np.float32)
            space.vectors[rows[0] : rows[-1] + 1, :dimensions] = (drawn * 2 - 1) / dimensions
        return space

    def put(self, rows: Array, other: "Space") -> None:
        """Fill these rows from the first rows of another."""
        self.vectors[rows], self.contexts[rows] = other.vectors[: len(rows)], other.contexts[: len(rows)]


@dataclass(frozen=True)
class Schedule:
    """How a training differs from a whole one."""

    done: float = 0.0
    """The share of the walks that it has had already."""
    hurry: Callable[[], float] = lambda: 0.0
    """The share of its time that is gone. The learning rate falls with that too, and at 1 it ends."""
    visits: Array | None = None
    """How often walks from everywhere reach each node of the space, in any unit. By default, as this walker's do."""
    moving: Array = field(default_factory=lambda: np.zeros(0, bool))
    """A mask of the rows that may change, the spare one among them; if it is empty, all."""
    rows: Array = field(default_factory=lambda: np.zeros(0, np.int32))
    """Each node's row in the space, or END if its visits are left out; if it is empty, the node's own number."""


def within(seconds: float, done: float = 0.0) -> Callable[[], float]:
    """A course's `hurry`, from now. It keeps out of the way at first, so a training that is in time is repeatable."""
    began = time.monotonic()
    return lambda: done + (1 - done) * (2 * (time.monotonic() - began) / max(seconds, 1e-3) - 1)


def train(walker: Walker, plan: SkipGramPlan, advance: OnProgress = ignore_progress) -> Array:
    """A vector for each node. `advance` hears how many more walks are done."""
    space = Space.random(walker.nodes, plan.dimensions, walker.plan.seed)
    for walks in train_chunks(space, walker, plan.window):
        advance(walks)
    return np.ascontiguousarray(space.vectors[:-1, : plan.dimensions])


def train_chunks(space: Space, walker: Walker, window: int, course: Schedule = Schedule()) -> Iterator[int]:
    """Trains the space as it is iterated, and yields how many more walks are done."""
    visits = _visits(walker) if course.visits is None else course.visits + 1e-9
    share, width = visits / visits.sum(), space.vectors.shape[1]
    negatives = alias_table(share**0.75)
    kept = ((np.sqrt(share / SUBSAMPLE) + 1) * SUBSAMPLE / share).astype(np.float32)
    # A wider window sums more pairs into one update.
    first_rate = LEARNING_RATE * max(0.5, _novelty(walker)) * min(1, 11 / (window + 1))

    def learn(chunk: Chunk) -> int:
        walks = walker.walk(chunk)
        tokens, places = np.empty(walks.size, np.int32), np.empty(walks.size, np.int64)
        state = np.random.default_rng([walker.plan.seed, chunk.first]).integers(2**64, dtype=np.uint64)
        tokens = tokens[: _thin(walks, course.rows, kept, window, ~state, tokens, places)]
        gone = (min(1, max(course.hurry(), done / len(walker))) for done in (chunk.first, chunk.first + len(walks)))
        high, low = (first_rate * (1 - each) for each in gone)
        flat, block = (space.vectors.ravel(), space.contexts.ravel()), blocks.Block.of(width, window)
        blocks.learn(*flat, width, tokens, places, window, negatives, state, high, low, course.moving, block)
        return len(walks)

    def due(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        for chunk in chunks:
            if course.hurry() >= 1:
                return
            if chunk.first >= course.done * len(walker):
                yield chunk

    # Small chunks keep the threads close together on the falling learning rate.
    steps = min(CHUNK_STEPS, len(walker) * walker.plan.length // (16 * walker.plan.threads))
    return in_threads(learn, due(walker.chunks(steps)), walker.plan.threads)


def _visits(walker: Walker) -> Array:
    """In the first round of walks, or in a large graph part of it."""
    counts = np.ones(walker.nodes + 1)
    most = min(len(walker.starts), max(2**22, _SURVEYED_STEPS * walker.nodes) // walker.plan.length)
    for walks in walker.setting_out(np.random.default_rng(0).permutation(walker.starts)[:most], walks=1):
        _count(walks.ravel(), counts)
    return counts[:END]


def _novelty(walker: Walker) -> float:
    """The share of distinct nodes in a block."""
    some = np.random.default_rng(0).choice(walker.starts, 2_000 if len(walker.starts) else 0)
    firsts = np.sort(walker.setting_out(some, length=min(LANES, walker.plan.length)).walk(Chunk(0, some)), axis=1)
    return float(np.count_nonzero(np.diff(firsts, prepend=END)) / max(1, (firsts != END).sum()))


@kernel
def _count(nodes: Array, counts: Array) -> None:
    for node in nodes:
        counts[node] += 1


@kernel
def _thin(walks: Array, rows: Array, kept: Array, window: int, state: Bits, tokens: Array, places: Array) -> int:
    """Lay the walks end to end, a window apart, leaving out some visits to frequent nodes."""
    count = place = 0
    for walk in range(len(walks)):
        for step in range(walks.shape[1]):
            node = walks[walk, step]
            if node == END or (step == 0 and (walks.shape[1] == 1 or walks[walk, 1] == END)):
                break
            prefetch(kept, walks[min(walk + 1, len(walks) - 1), step])
            state += GOLDEN
            row = rows[node] if len(rows) else node
            if row != END and (kept[row] >= 1 or fraction(mix(state)) < kept[row]):
                tokens[count], places[count] = row, place
                count += 1
                place += 1
        place += window
    return count
