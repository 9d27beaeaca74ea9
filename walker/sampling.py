"""Random draws for kernels: a generator whose state is one integer, and alias tables for O(1) weighted choice."""

from typing import Any

import numpy as np

from graphstore.columns import Array
from graphstore.kernels import kernel

ALIAS = np.dtype([("keep", "u4"), ("other", "u4")])
"""A slot is kept with chance `keep` in 2³², and otherwise gives way to the slot `other` of the same run."""

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
"""The generator is SplitMix64: add this to the state, and `mix` the sum."""

Bits = Any
"""A uint64."""


def alias_tables(offsets: Array, weights: Array) -> Array:
    """One table for each run of weights. A run that sums to 0 is drawn evenly."""
    table = np.empty(len(weights), ALIAS)
    longest = int(np.diff(offsets).max(initial=0))
    _fill_aliases(
        offsets, weights.astype(np.float32, copy=False), table, np.empty(longest), np.empty(longest, np.int64)
    )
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
def draw(table: Array, start: int, count: int, bits: Bits) -> Any:
    """A slot from start to start + count, by its alias table, or evenly if the table is empty."""
    slot = np.int64((bits >> np.uint64(32)) * np.uint64(count) >> np.uint64(32))
    if len(table):
        entry = table[np.uint64(start + slot)]
        other = np.int64(entry["other"])
        slot = slot if np.uint32(bits) < entry["keep"] else other
    return start + slot


@kernel
def _fill_aliases(offsets: Array, weights: Array, table: Array, share: Array, waiting: Array) -> None:
    """Vose's method. Slots with too little wait at the front of `waiting`, and those with too much at its back."""
    for run in range(len(offsets) - 1):
        start, count = offsets[run], offsets[run + 1] - offsets[run]
        total = 0.0
        for slot in range(count):
            total += weights[start + slot]
        small, large = 0, count
        for slot in range(count):
            share[slot] = np.float64(weights[start + slot]) * count / total if total > 0 else 1.0
            table[start + slot]["keep"] = 0
            table[start + slot]["other"] = slot
            if share[slot] < 1:
                waiting[small] = slot
                small += 1
            else:
                large -= 1
                waiting[large] = slot
        while small > 0 and large < count:
            poor, rich = waiting[small - 1], waiting[large]
            table[start + poor]["keep"] = share[poor] * 2.0**32
            table[start + poor]["other"] = rich
            share[rich] -= 1 - share[poor]
            if share[rich] < 1:
                waiting[small - 1] = rich
                large += 1
            else:
                small -= 1
