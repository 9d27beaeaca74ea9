"""Random draws for kernels: a generator whose state is one integer, and alias tables for O(1) weighted choice.

An alias table is two columns of uint32. A slot is kept with the first column's chance in 2³², and otherwise gives way
to the slot that the second names, counted from the start of its run.
"""

from typing import Any

import numpy as np

from graphstore.columns import Array
from graphstore.runtime.kernels import kernel

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
"""The generator is SplitMix64: add this to the state, and `mix` the sum."""

Bits = Any
"""A uint64."""


def alias_table(weights: Array) -> Array:
    table = np.empty((len(weights), 2), np.uint32)
    fill_aliases(table, 0, 0, len(weights), np.array(weights, float), np.empty(len(weights) + 1, np.int64))
    return table


@kernel
def mix(state: Bits) -> Bits:
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@kernel
def fraction(bits: Bits) -> Any:
    """In [0, 1)."""
    return np.int64(bits >> np.uint64(11)) * 2.0**-53


@kernel
def below(count: Any, bits: Bits) -> Bits:
    """Evenly, by the high half of the bits."""
    return (bits >> np.uint64(32)) * np.uint64(count) >> np.uint64(32)


@kernel
def aliased(table: Array, column: Any, start: Any, slot: Bits, bits: Bits) -> Bits:
    """A slot that was drawn evenly, or its alias, by the low half of the bits."""
    other = np.uint64(start) + np.uint64(table[slot, np.uint64(column + 1)])
    stays = np.uint64(0) - np.uint64(np.uint32(bits) < table[slot, np.uint64(column)])  # a branch would be a coin toss
    return slot & stays | other & ~stays


@kernel
def draw(table: Array, bits: Bits) -> Any:
    return np.int64(aliased(table, 0, 0, below(len(table), bits), bits))


@kernel
def fill_aliases(table: Array, column: int, start: int, count: int, share: Array, waiting: Array) -> float:
    """Vose's method, for one run whose weights are in `share`. Returns their sum; if that is 0, it is drawn evenly.

    Slots with too little wait at the front of `waiting`, and those with too much at its back.
    """
    total = 0.0
    for slot in range(count):
        total += share[slot]
    scale, small, large = count / total, 0, count
    for slot in range(count):
        share[slot] = share[slot] * scale if total > 0 else 1.0
        table[start + slot, column], table[start + slot, column + 1] = 0, slot
        waiting[small] = waiting[large - 1] = slot
        small += share[slot] < 1
        large -= share[slot] >= 1
    while small > 0 and large < count:
        poor, rich = waiting[small - 1], waiting[large]
        table[start + poor, column], table[start + poor, column + 1] = share[poor] * 2.0**32, rich
        share[rich] -= 1 - share[poor]
        waiting[small - 1] = rich
        large += share[rich] < 1
        small -= share[rich] >= 1
    return total
