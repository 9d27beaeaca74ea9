"""Trains skip-gram with negative sampling as small matrix products.

A token is one visit of a walk to a node. Skip-gram pulls the vector of each token, the centre, towards the context
vectors of the tokens near it, and pushes it away from those of random nodes, the negatives.

Updating pair by pair is bound by latency. Here a block of sixteen consecutive centres, one in each SIMD lane, meets all
its contexts and a set of shared negatives at once, four rows (a tile) at a time. Each context is weighted by its
probability of falling in word2vec's random window, so a block's expected gradient is word2vec's. Threads update the
vectors without locks, as word2vec's do.
"""

from typing import Any, NamedTuple

import numpy as np

from graphstore.columns import Array
from graphstore.runtime.kernels import kernel
from graphstore.runtime.simd import LANES, aligned, fma, load, load_one, prefetch, prefetch_to_write, splat, store, vsum
from walker.sampling import GAMMA, Bits, draw, mix, to_index

NEGATIVES_PER_PAIR = 5
SHARED_NEGATIVES = 32
"""A block draws so many negatives. Fewer are faster, but each then weighs more, and the vectors get worse."""
MAX_UPDATE = 8.0
"""One block may change a row's dot products by at most this. Without a limit, summed updates can swing ever wider."""

_TILE = 4
_CACHE_SLOTS = 4096
"""A slot is chosen by the top 12 bits of a hash."""


class Block(NamedTuple):
    """A block is one thread's working memory. Each row is a distinct node among the block's contexts and negatives."""

    by_lane: Array
    """This first holds each centre's position, counted from the first centre's, and later the scale of its update."""
    centres: Array
    """These are copies of the centres' vectors. `transposed` holds the same values with a centre in each lane."""
    transposed: Array
    starts: Array
    """This is where each row's vector starts in the flat array of contexts."""
    divisors: Array
    """A row's update is divided by how often its node occurs, or by more if it would exceed MAX_UPDATE."""
    positive: Array
    """For each row and lane, this is the pair's weight as a true pair."""
    gradient: Array
    """For each row and lane, this is the pair's weight as a negative, until the pair's gradient replaces it."""
    row_cache: Array
    """By a hash of its start, this holds the row that a node last had. It is checked before use."""

    @classmethod
    def allocate(cls, width: int, window: int) -> "Block":
        """Allocate a block for vectors of `width` floats and a window of this size."""
        rows = LANES + 2 * window + SHARED_NEGATIVES + 2 * _TILE
        return cls(
            by_lane=aligned(LANES),
            centres=aligned(LANES * width),
            transposed=aligned(LANES * width),
            starts=np.zeros(rows, np.int64),
            divisors=aligned(rows),
            positive=aligned(rows * LANES),
            gradient=aligned(rows * LANES),
            row_cache=np.zeros(_CACHE_SLOTS, np.int16),
        )


@kernel
def train(
    vectors: Array,
    contexts: Array,
    width: int,
    tokens: Array,
    positions: Array,
    window: int,
    negatives: Array,
    state: Bits,
    first_rate: float,
    last_rate: float,
    trainable: Array,
    block: Block,
) -> None:
    """Update the flat arrays `vectors` and `contexts` from a sequence of tokens.

    Two tokens are as far apart as their `positions`. `negatives` is an alias table over the nodes. The learning rate
    falls linearly from `first_rate` to `last_rate`. Only the nodes in the mask `trainable` change, unless it is empty.
    """
    for first in range(0, len(tokens), LANES):
        last = min(first + LANES, len(tokens))
        rows = _gather_rows(contexts, width, tokens, positions, first, last, window, negatives, state, block)
        state += np.uint64(SHARED_NEGATIVES) * GAMMA
        for lane in range(last - first):
            start = tokens[first + lane] * width
            for column in range(0, width, LANES):
                store(block.centres, lane * width + column, load(vectors, start + column))
            for column in range(width):
                block.transposed[np.uint64(column * LANES + lane)] = vectors[np.uint64(start + column)]
        for ahead in range(last, min(last + LANES, len(tokens))):
            for column in range(0, width, LANES):
                prefetch_to_write(vectors, tokens[ahead] * width + column)
        _compute_gradients(contexts, width, rows, first_rate + (last_rate - first_rate) * first / len(tokens), block)
        _set_scales(width, tokens, first, last, rows, trainable, block)
        _update_centres(vectors, contexts, width, tokens, first, last, rows, block)
        _update_contexts(contexts, width, rows, block)


@kernel
def _gather_rows(
    contexts: Array,
    width: int,
    tokens: Array,
    positions: Array,
    first: int,
    last: int,
    window: int,
    negatives: Array,
    state: Bits,
    block: Block,
) -> int:
    """Fill in the block's rows and their weights, and return their number, padded to a whole number of tiles."""
    for lane in range(LANES):
        block.by_lane[lane] = positions[first + lane] - positions[first] if first + lane < last else 1e6
    zero, one = splat(0), splat(1)
    pairs, rows = zero, 0
    for token in range(max(0, first - window), min(len(tokens), last + window)):
        if positions[first] - window <= positions[token] <= positions[last - 1] + window:
            distance = load(block.by_lane, 0) - splat(positions[token] - positions[first])
            distance = max(distance, zero - distance)
            weight = max(zero, splat(window + 1) - distance) * min(distance, one) * splat(1 / window)
            pairs = pairs + weight
            rows = _add_row(block, rows, tokens[token] * width, weight, zero)
    weight = pairs * splat(NEGATIVES_PER_PAIR / SHARED_NEGATIVES)
    for _ in range(SHARED_NEGATIVES):
        state += GAMMA
        prefetch(negatives, to_index(len(negatives), mix(state + np.uint64(SHARED_NEGATIVES) * GAMMA)) * np.uint64(2))
        rows = _add_row(block, rows, draw(negatives, mix(state)) * width, zero, weight)
    while rows % _TILE:
        block.starts[rows], block.divisors[rows] = len(contexts) - width, 1
        store(block.positive, rows * LANES, zero)
        store(block.gradient, rows * LANES, zero)
        rows += 1
    return rows


@kernel
def _add_row(block: Block, rows: int, start: int, positive: Any, negative: Any) -> int:
    """Add weights to a node's row, appending one if the cache finds none, and return the new number of rows."""
    slot = (np.uint64(start) * GAMMA) >> np.uint64(52)
    row = block.row_cache[slot]
    if row < rows and block.starts[row] == start:
        block.divisors[row] += 1
        store(block.positive, row * LANES, load(block.positive, row * LANES) + positive)
        store(block.gradient, row * LANES, load(block.gradient, row * LANES) + negative)
        return rows
    block.row_cache[slot], block.starts[rows], block.divisors[rows] = rows, start, 1
    store(block.positive, rows * LANES, positive)
    store(block.gradient, rows * LANES, negative)
    return rows + 1


@kernel
def _compute_gradients(contexts: Array, width: int, rows: int, rate: float, block: Block) -> None:
    """Compute every row's dot product with every centre, and from it the gradient."""
    starts, norms = block.starts, splat(0)
    for column in range(width):
        centres = load(block.transposed, column * LANES)
        norms = fma(centres, centres, norms)
    for row in range(0, rows, _TILE):
        a, b, c, d = starts[row], starts[row + 1], starts[row + 2], starts[row + 3]
        for ahead in range(row + _TILE, row + 2 * _TILE):
            for column in range(0, width, LANES):
                prefetch_to_write(contexts, starts[ahead] + column)
        sum_a = sum_b = sum_c = sum_d = splat(0)
        for column in range(width):
            centres = load(block.transposed, column * LANES)
            sum_a = fma(load_one(contexts, a + column), centres, sum_a)
            sum_b = fma(load_one(contexts, b + column), centres, sum_b)
            sum_c = fma(load_one(contexts, c + column), centres, sum_c)
            sum_d = fma(load_one(contexts, d + column), centres, sum_d)
        _set_gradient(block, row, sum_a, rate, norms)
        _set_gradient(block, row + 1, sum_b, rate, norms)
        _set_gradient(block, row + 2, sum_c, rate, norms)
        _set_gradient(block, row + 3, sum_d, rate, norms)


@kernel
def _set_gradient(block: Block, row: int, dots: Any, rate: float, norms: Any) -> None:
    """Store one row's gradient, and raise its divisor if the update would be too large."""
    # The sigmoid's exp(-x) is approximated as (1 + y + y²/2)³², with y = -x/32.
    y = min(max(dots, splat(-12)), splat(12)) * splat(-1 / 32)
    power = fma(fma(y, splat(0.5), splat(1)), y, splat(1))
    for _ in range(5):
        power = power * power
    positive, negative = load(block.positive, row * LANES), load(block.gradient, row * LANES)
    gradient = (positive - (positive + negative) / (splat(1) + power)) * splat(rate)
    store(block.gradient, row * LANES, gradient)
    block.divisors[row] = max(block.divisors[row], vsum(max(gradient, splat(0) - gradient) * norms) / MAX_UPDATE)


@kernel
def _set_scales(width: int, tokens: Array, first: int, last: int, rows: int, trainable: Array, block: Block) -> None:
    """Scale each update, to zero for a node that is not trainable.

    A node that fills much of a block would overshoot by its summed update, so each node moves by its mean update.
    """
    for lane in range(LANES):
        node, count = tokens[min(first + lane, last - 1)], 0
        for other in range(first, last):
            count += tokens[np.uint64(other)] == node
        block.by_lane[lane] = 0 if len(trainable) and not trainable[node] else 1 / count
    for row in range(rows if len(trainable) else 0):
        if not trainable[block.starts[row] // width]:
            block.divisors[row] = np.inf


@kernel
def _update_centres(
    vectors: Array, contexts: Array, width: int, tokens: Array, first: int, last: int, rows: int, block: Block
) -> None:
    """Add the gradient times the contexts to the centres' vectors, four centres at a time."""
    for lane in range(0, last - first, _TILE):
        if not block.by_lane[lane] + block.by_lane[lane + 1] + block.by_lane[lane + 2] + block.by_lane[lane + 3]:
            continue
        for column in range(0, width, LANES):
            sum_a = sum_b = sum_c = sum_d = splat(0)
            for row in range(rows):
                context = load(contexts, block.starts[np.uint64(row)] + column)
                sum_a = fma(load_one(block.gradient, row * LANES + lane), context, sum_a)
                sum_b = fma(load_one(block.gradient, row * LANES + lane + 1), context, sum_b)
                sum_c = fma(load_one(block.gradient, row * LANES + lane + 2), context, sum_c)
                sum_d = fma(load_one(block.gradient, row * LANES + lane + 3), context, sum_d)
            # A lane past the last centre has no gradient, so it may add its zeros to any node.
            _add(vectors, tokens[first + lane] * width + column, sum_a, block.by_lane[lane])
            _add(vectors, tokens[min(first + lane + 1, last - 1)] * width + column, sum_b, block.by_lane[lane + 1])
            _add(vectors, tokens[min(first + lane + 2, last - 1)] * width + column, sum_c, block.by_lane[lane + 2])
            _add(vectors, tokens[min(first + lane + 3, last - 1)] * width + column, sum_d, block.by_lane[lane + 3])


@kernel
def _update_contexts(contexts: Array, width: int, rows: int, block: Block) -> None:
    """Add the gradient times the centres to the rows' context vectors, four rows at a time."""
    starts, divisors, one = block.starts, block.divisors, np.float32(1)
    for row in range(0, rows, _TILE):
        a, b, c, d = starts[row], starts[row + 1], starts[row + 2], starts[row + 3]
        scale_a, scale_b = one / divisors[row], one / divisors[row + 1]
        scale_c, scale_d = one / divisors[row + 2], one / divisors[row + 3]
        if not scale_a + scale_b + scale_c + scale_d:
            continue
        for column in range(0, width, LANES):
            sum_a = sum_b = sum_c = sum_d = splat(0)
            for lane in range(LANES):
                centre = load(block.centres, lane * width + column)
                sum_a = fma(load_one(block.gradient, row * LANES + lane), centre, sum_a)
                sum_b = fma(load_one(block.gradient, (row + 1) * LANES + lane), centre, sum_b)
                sum_c = fma(load_one(block.gradient, (row + 2) * LANES + lane), centre, sum_c)
                sum_d = fma(load_one(block.gradient, (row + 3) * LANES + lane), centre, sum_d)
            _add(contexts, a + column, sum_a, scale_a)
            _add(contexts, b + column, sum_b, scale_b)
            _add(contexts, c + column, sum_c, scale_c)
            _add(contexts, d + column, sum_d, scale_d)


@kernel
def _add(array: Array, start: int, change: Any, scale: Any) -> None:
    """Add a scaled SIMD vector to an array, from `start`."""
    store(array, start, fma(change, splat(scale), load(array, start)))
