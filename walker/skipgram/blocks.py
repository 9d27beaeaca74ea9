"""One step of skip-gram with negative sampling, as small matrix products.

Updating pair by pair is bound by latency. Here a block of sixteen consecutive centres, one in each lane, meets all its
context and a set of shared negatives at once. Each context counts by its chance of falling in word2vec's random
window, so a block's expected gradient is word2vec's. Threads update the vectors without locks, as word2vec's do.
"""

from typing import Any, NamedTuple

import numpy as np

from graphstore.columns import Array
from graphstore.runtime.kernels import kernel
from graphstore.runtime.simd import (
    LANES,
    aligned,
    fma,
    larger,
    load,
    load_one,
    prefetch,
    prefetch_to_write,
    smaller,
    splat,
    store,
    total,
)
from walker.sampling import GOLDEN, Bits, below, draw, mix

NEGATIVES_PER_PAIR = 5
SHARED_NEGATIVES = 32
"""Fewer are faster, but each then weighs more, and the vectors get worse."""
FURTHEST_MOVE = 8.0
"""The most by which one block may change a row's dot products. Without it, summed updates can swing ever wider."""

_TILE = 4
_SLOTS = 4096


class Block(NamedTuple):
    """One thread's working space. A row is a distinct node among the block's contexts and negatives."""

    places: Array
    """Of each centre in its walk, counted from the block's first; then what its update is multiplied by."""
    centres: Array
    centres_by_lane: Array
    rows: Array
    times: Array
    """What each row's update is divided by: how often its node occurs, or more if it would move too far."""
    positive: Array
    """For each row and lane: the weight of the pair as a true one."""
    gradient: Array
    """For each row and lane: the weight of the pair as a negative, until its gradient takes the place."""
    slot_of: Array
    """A guess at each node's row."""

    @classmethod
    def of(cls, width: int, window: int) -> "Block":
        rows = LANES + 2 * window + SHARED_NEGATIVES + 2 * _TILE
        return cls(
            places=aligned(LANES),
            centres=aligned(LANES * width),
            centres_by_lane=aligned(LANES * width),
            rows=np.zeros(rows, np.int64),
            times=aligned(rows),
            positive=aligned(rows * LANES),
            gradient=aligned(rows * LANES),
            slot_of=np.zeros(_SLOTS, np.int16),
        )


@kernel
def learn(
    vectors: Array,
    contexts: Array,
    width: int,
    tokens: Array,
    places: Array,
    window: int,
    negatives: Array,
    state: Bits,
    first_rate: float,
    last_rate: float,
    moving: Array,
    block: Block,
) -> None:
    """Only the nodes in the mask `moving` change, unless it is empty."""
    for first in range(0, len(tokens), LANES):
        last = min(first + LANES, len(tokens))
        rows = _gather_rows(contexts, width, tokens, places, first, last, window, negatives, state, block)
        state += np.uint64(SHARED_NEGATIVES) * GOLDEN
        for lane in range(last - first):
            start = tokens[first + lane] * width
            for column in range(0, width, LANES):
                store(block.centres, lane * width + column, load(vectors, start + column))
            for column in range(width):
                block.centres_by_lane[np.uint64(column * LANES + lane)] = vectors[np.uint64(start + column)]
        for coming in range(last, min(last + LANES, len(tokens))):
            for column in range(0, width, LANES):
                prefetch_to_write(vectors, tokens[coming] * width + column)
        _score(contexts, width, rows, first_rate + (last_rate - first_rate) * first / len(tokens), block)
        _share_out(width, tokens, first, last, rows, moving, block)
        _move_centres(vectors, contexts, width, tokens, first, last, rows, block)
        _move_rows(contexts, width, rows, block)


@kernel
def _gather_rows(
    contexts: Array,
    width: int,
    tokens: Array,
    places: Array,
    first: int,
    last: int,
    window: int,
    negatives: Array,
    state: Bits,
    block: Block,
) -> int:
    """Fill in the block's rows and their weights, and return their number, which is a whole number of tiles."""
    for lane in range(LANES):
        block.places[lane] = places[first + lane] - places[first] if first + lane < last else 1e6
    zero, one = splat(0), splat(1)
    pairs, rows = zero, 0
    for token in range(max(0, first - window), min(len(tokens), last + window)):
        if places[first] - window <= places[token] <= places[last - 1] + window:
            apart = load(block.places, 0) - splat(places[token] - places[first])
            apart = larger(apart, zero - apart)
            weight = larger(zero, splat(window + 1) - apart) * smaller(apart, one) * splat(1 / window)
            pairs = pairs + weight
            rows = _add_row(block, rows, tokens[token] * width, weight, zero)
    weight = pairs * splat(NEGATIVES_PER_PAIR / SHARED_NEGATIVES)
    for _ in range(SHARED_NEGATIVES):
        state += GOLDEN
        prefetch(negatives, below(len(negatives), mix(state + np.uint64(SHARED_NEGATIVES) * GOLDEN)) * np.uint64(2))
        rows = _add_row(block, rows, draw(negatives, mix(state)) * width, zero, weight)
    while rows % _TILE:
        block.rows[rows], block.times[rows] = len(contexts) - width, 1
        store(block.positive, rows * LANES, zero)
        store(block.gradient, rows * LANES, zero)
        rows += 1
    return rows


@kernel
def _add_row(block: Block, rows: int, start: int, positive: Any, negative: Any) -> int:
    slot = (np.uint64(start) * GOLDEN) >> np.uint64(52)
    row = block.slot_of[slot]
    if row < rows and block.rows[row] == start:
        block.times[row] += 1
        store(block.positive, row * LANES, load(block.positive, row * LANES) + positive)
        store(block.gradient, row * LANES, load(block.gradient, row * LANES) + negative)
        return rows
    block.slot_of[slot], block.rows[rows], block.times[rows] = rows, start, 1
    store(block.positive, rows * LANES, positive)
    store(block.gradient, rows * LANES, negative)
    return rows + 1


@kernel
def _score(contexts: Array, width: int, rows: int, rate: float, block: Block) -> None:
    """Every row's dot product with every centre, and from it the gradient."""
    starts, lengths = block.rows, splat(0)
    for column in range(width):
        centres = load(block.centres_by_lane, column * LANES)
        lengths = fma(centres, centres, lengths)
    for row in range(0, rows, _TILE):
        a, b, c, d = starts[row], starts[row + 1], starts[row + 2], starts[row + 3]
        for coming in range(row + _TILE, row + 2 * _TILE):
            for column in range(0, width, LANES):
                prefetch_to_write(contexts, starts[coming] + column)
        sum_a = sum_b = sum_c = sum_d = splat(0)
        for column in range(width):
            centres = load(block.centres_by_lane, column * LANES)
            sum_a = fma(load_one(contexts, a + column), centres, sum_a)
            sum_b = fma(load_one(contexts, b + column), centres, sum_b)
            sum_c = fma(load_one(contexts, c + column), centres, sum_c)
            sum_d = fma(load_one(contexts, d + column), centres, sum_d)
        _set_gradient(block, row, sum_a, rate, lengths)
        _set_gradient(block, row + 1, sum_b, rate, lengths)
        _set_gradient(block, row + 2, sum_c, rate, lengths)
        _set_gradient(block, row + 3, sum_d, rate, lengths)


@kernel
def _set_gradient(block: Block, row: int, dots: Any, rate: float, lengths: Any) -> None:
    # exp(-x) as (1 + y + y²/2)³², with y = -x/32.
    y = smaller(larger(dots, splat(-12)), splat(12)) * splat(-1 / 32)
    power = fma(fma(y, splat(0.5), splat(1)), y, splat(1))
    for _ in range(5):
        power = power * power
    positive, negative = load(block.positive, row * LANES), load(block.gradient, row * LANES)
    gradient = (positive - (positive + negative) / (splat(1) + power)) * splat(rate)
    store(block.gradient, row * LANES, gradient)
    block.times[row] = max(block.times[row], total(larger(gradient, splat(0) - gradient) * lengths) / FURTHEST_MOVE)


@kernel
def _share_out(width: int, tokens: Array, first: int, last: int, rows: int, moving: Array, block: Block) -> None:
    """A node that fills much of a block would overshoot by its summed update, so each moves by its mean one."""
    for lane in range(LANES):
        node, times = tokens[min(first + lane, last - 1)], 0
        for other in range(first, last):
            times += tokens[np.uint64(other)] == node
        block.places[lane] = 0 if len(moving) and not moving[node] else 1 / times
    for row in range(rows if len(moving) else 0):
        if not moving[block.rows[row] // width]:
            block.times[row] = np.inf


@kernel
def _move_centres(
    vectors: Array, contexts: Array, width: int, tokens: Array, first: int, last: int, rows: int, block: Block
) -> None:
    for lane in range(0, last - first, _TILE):
        if not block.places[lane] + block.places[lane + 1] + block.places[lane + 2] + block.places[lane + 3]:
            continue
        for column in range(0, width, LANES):
            sum_a = sum_b = sum_c = sum_d = splat(0)
            for row in range(rows):
                context = load(contexts, block.rows[np.uint64(row)] + column)
                sum_a = fma(load_one(block.gradient, row * LANES + lane), context, sum_a)
                sum_b = fma(load_one(block.gradient, row * LANES + lane + 1), context, sum_b)
                sum_c = fma(load_one(block.gradient, row * LANES + lane + 2), context, sum_c)
                sum_d = fma(load_one(block.gradient, row * LANES + lane + 3), context, sum_d)
            # A lane past the last centre has no gradient, so it may add its zeros to any node.
            _add(vectors, tokens[first + lane] * width + column, sum_a, block.places[lane])
            _add(vectors, tokens[min(first + lane + 1, last - 1)] * width + column, sum_b, block.places[lane + 1])
            _add(vectors, tokens[min(first + lane + 2, last - 1)] * width + column, sum_c, block.places[lane + 2])
            _add(vectors, tokens[min(first + lane + 3, last - 1)] * width + column, sum_d, block.places[lane + 3])


@kernel
def _move_rows(contexts: Array, width: int, rows: int, block: Block) -> None:
    starts, times, one = block.rows, block.times, np.float32(1)
    for row in range(0, rows, _TILE):
        a, b, c, d = starts[row], starts[row + 1], starts[row + 2], starts[row + 3]
        per_a, per_b, per_c, per_d = one / times[row], one / times[row + 1], one / times[row + 2], one / times[row + 3]
        if not per_a + per_b + per_c + per_d:
            continue
        for column in range(0, width, LANES):
            sum_a = sum_b = sum_c = sum_d = splat(0)
            for lane in range(LANES):
                centre = load(block.centres, lane * width + column)
                sum_a = fma(load_one(block.gradient, row * LANES + lane), centre, sum_a)
                sum_b = fma(load_one(block.gradient, (row + 1) * LANES + lane), centre, sum_b)
                sum_c = fma(load_one(block.gradient, (row + 2) * LANES + lane), centre, sum_c)
                sum_d = fma(load_one(block.gradient, (row + 3) * LANES + lane), centre, sum_d)
            _add(contexts, a + column, sum_a, per_a)
            _add(contexts, b + column, sum_b, per_b)
            _add(contexts, c + column, sum_c, per_c)
            _add(contexts, d + column, sum_d, per_d)


@kernel
def _add(array: Array, start: int, change: Any, scale: Any) -> None:
    store(array, start, fma(change, splat(scale), load(array, start)))
