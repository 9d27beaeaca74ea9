"""Draws random numbers and weighted choices inside kernels.

The generator is SplitMix64, whose state is one integer: add GAMMA to the state, and `mix` the sum to get 64 random bits.

An alias table makes a weighted choice in constant time. It has two columns of uint32, and a row, or slot, for each
choice. A slot is drawn uniformly. It is kept with a probability of its first column over 2³², and otherwise replaced by
its alias, the slot that the second column names. Several tables may lie end to end in one array, so an alias is
counted from the start of its own table.
"""

from typing import Any

import numpy as np

from graphstore.columns import Array
from graphstore.runtime.kernels import kernel

GAMMA = np.uint64(0x9E3779B97F4A7C15)
"""SplitMix64 adds this to its state for each draw."""

Bits = Any
"""This stands for a uint64."""


def alias_table(weights: Array) -> Array:
    """Build an alias table that chooses each index in proportion to its weight."""
    table = np.empty((len(weights), 2), np.uint32)
    fill_aliases(table, 0, 0, len(weights), np.array(weights, float), np.empty(len(weights) + 1, np.int64))
    return table


@kernel
def mix(state: Bits) -> Bits:
    """Return 64 random bits for a state of the generator. No two states give the same bits."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@kernel
def to_unit(bits: Bits) -> Any:
    """Turn random bits into a uniform float in [0, 1)."""
    return np.int64(bits >> np.uint64(11)) * 2.0**-53


@kernel
def to_index(count: Any, bits: Bits) -> Bits:
    """Turn the high half of random bits into a uniform integer below `count`."""
    return (bits >> np.uint64(32)) * np.uint64(count) >> np.uint64(32)


@kernel
def resolve_alias(table: Array, column: Any, start: Any, slot: Bits, bits: Bits) -> Bits:
    """Return a uniformly drawn slot or its alias, as the low half of the bits decides."""
    alias = np.uint64(start) + np.uint64(table[slot, np.uint64(column + 1)])
    # A mask takes the place of a branch, which the processor could not predict.
    stays = np.uint64(0) - np.uint64(np.uint32(bits) < table[slot, np.uint64(column)])
    return slot & stays | alias & ~stays


@kernel
def draw(table: Array, bits: Bits) -> Any:
    """Return an index drawn from an alias table."""
    return np.int64(resolve_alias(table, 0, 0, to_index(len(table), bits), bits))


@kernel
def fill_aliases(table: Array, column: int, start: int, count: int, weights: Array, worklist: Array) -> float:
    """Build one alias table by Vose's method, in `count` rows from `start`, and return the sum of its weights.

    If the sum is 0, all slots are equally likely. `weights` is overwritten. Slots that weigh less than the mean wait at
    the front of `worklist`, and the others at its back.
    """
    total = 0.0
    for slot in range(count):
        total += weights[slot]
    scale, small, large = count / total, 0, count
    for slot in range(count):
        weights[slot] = weights[slot] * scale if total > 0 else 1.0
        table[start + slot, column], table[start + slot, column + 1] = 0, slot
        worklist[small] = worklist[large - 1] = slot
        small += weights[slot] < 1
        large -= weights[slot] >= 1
    while small > 0 and large < count:
        light, heavy = worklist[small - 1], worklist[large]
        table[start + light, column], table[start + light, column + 1] = weights[light] * 2.0**32, heavy
        weights[heavy] -= 1 - weights[light]
        worklist[small - 1] = heavy
        large += weights[heavy] < 1
        small -= weights[heavy] >= 1
    return total
