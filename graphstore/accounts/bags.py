"""One counted set of 32-bit values for each account: its active days, its mentions, its wordings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from graphstore.columns import Array, concat_ranges, offsets_of

ENTRY = np.dtype([("value", "<u4"), ("count", "<u4")])


@dataclass(frozen=True)
class Bags:
    """Row i is entries[offsets[i]:offsets[i + 1]], in rising order of value."""

    offsets: Array
    entries: Array

    @classmethod
    def empty(cls, rows: int) -> Self:
        return cls(np.zeros(rows + 1, np.int64), np.zeros(0, ENTRY))

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        sizes = np.concatenate([part.sizes for part in parts])
        return cls(offsets_of(sizes), np.concatenate([part.entries for part in parts]))

    @property
    def sizes(self) -> Array:
        return np.diff(self.offsets)

    @property
    def rows(self) -> Array:
        """The row of each entry."""
        return np.repeat(np.arange(len(self.offsets) - 1), self.sizes)

    def total(self, per_entry: Array) -> Array:
        """Sum a figure over each row's entries."""
        return np.diff(offsets_of(per_entry)[self.offsets])

    def take(self, rows: Array) -> Self:
        sizes = self.offsets[1:][rows] - self.offsets[rows]
        return type(self)(offsets_of(sizes), self.entries[concat_ranges(self.offsets[rows], sizes)])

    def recounted(self, counts: Array) -> Self:
        """The same values with other counts. Those counted zero times go."""
        kept = counts > 0
        entries = self.entries[kept]
        entries["count"] = counts[kept]
        return type(self)(offsets_of(kept)[self.offsets], entries)

    def add(self, rows: Array, values: Array, cap: int | None = None) -> Self:
        """Count each value once more in its row. A row keeps its `cap` smallest values, in any order of arrival."""
        if not len(rows):
            return self
        added = np.sort(rows.astype(np.int64) << 32 | values.astype(np.int64))
        keys = np.concatenate([self.rows << 32 | self.entries["value"], added])
        counts = np.concatenate([self.entries["count"], np.ones(len(added), np.uint32)])
        order = np.argsort(keys, kind="stable")  # two sorted runs, so this is one merge
        keys = keys[order]
        firsts = np.flatnonzero(np.diff(keys, prepend=-1))
        entries = np.empty(len(firsts), ENTRY)
        entries["value"] = keys[firsts] & 0xFFFFFFFF
        entries["count"] = np.add.reduceat(counts[order], firsts)
        sizes = np.bincount(keys[firsts] >> 32, minlength=len(self.offsets) - 1)
        if cap is not None and sizes.max() > cap:
            starts, sizes = offsets_of(sizes)[:-1], np.minimum(sizes, cap)
            entries = entries[concat_ranges(starts, sizes)]
        return type(self)(offsets_of(sizes), entries)
