"""Keeps one bag for each account, such as of its active days, its mentions or its wordings.

A *bag* is a multiset: a set of 32-bit values, each with a count. A bag with a cap keeps only its smallest values. If the
values are hashes, that is a fair sample of them (a bottom-k sketch), whatever the order in which they arrived.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from graphstore.columns import Array, concat_ranges, offsets_from_lengths

ENTRY = np.dtype([("value", "<u4"), ("count", "<u4")])


@dataclass(frozen=True)
class Bags:
    """These are the bags of many accounts. Row i is entries[offsets[i]:offsets[i + 1]], in rising order of value."""

    offsets: Array
    entries: Array

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        """Join the rows of several sets of bags."""
        sizes = np.concatenate([part.sizes for part in parts])
        return cls(offsets_from_lengths(sizes), np.concatenate([part.entries for part in parts]))

    @property
    def sizes(self) -> Array:
        """Return the number of distinct values in each row."""
        return np.diff(self.offsets)

    @property
    def rows(self) -> Array:
        """Return the row of each entry."""
        return np.repeat(np.arange(len(self.offsets) - 1), self.sizes)

    def total(self, per_entry: Array) -> Array:
        """Sum a number that is given for each entry over each row."""
        return np.diff(offsets_from_lengths(per_entry)[self.offsets])

    def take(self, rows: Array) -> Self:
        """Return the bags in these rows."""
        sizes = self.offsets[1:][rows] - self.offsets[rows]
        return type(self)(offsets_from_lengths(sizes), self.entries[concat_ranges(self.offsets[rows], sizes)])

    def with_counts(self, counts: Array) -> Self:
        """Return the bags with these counts for their entries, and without the entries whose count is zero."""
        nonzero = counts > 0
        entries = self.entries[nonzero]
        entries["count"] = counts[nonzero]
        return type(self)(offsets_from_lengths(nonzero)[self.offsets], entries)

    def add(self, rows: Array, values: Array, cap: int | None = None) -> Self:
        """Return the bags with each value counted once more in its row. A row keeps its `cap` smallest values."""
        if not len(rows):
            return self
        added = np.sort(rows.astype(np.int64) << 32 | values.astype(np.int64))
        keys = np.concatenate([self.rows << 32 | self.entries["value"], added])
        counts = np.concatenate([self.entries["count"], np.ones(len(added), np.uint32)])
        order = np.argsort(keys, kind="stable")  # There are two sorted runs, so this is one merge.
        keys = keys[order]
        firsts = np.flatnonzero(np.diff(keys, prepend=-1))
        entries = np.empty(len(firsts), ENTRY)
        entries["value"] = keys[firsts] & 0xFFFFFFFF
        entries["count"] = np.add.reduceat(counts[order], firsts)
        sizes = np.bincount(keys[firsts] >> 32, minlength=len(self.offsets) - 1)
        if cap is not None and sizes.max() > cap:
            starts, sizes = offsets_from_lengths(sizes)[:-1], np.minimum(sizes, cap)
            entries = entries[concat_ranges(starts, sizes)]
        return type(self)(offsets_from_lengths(sizes), entries)
