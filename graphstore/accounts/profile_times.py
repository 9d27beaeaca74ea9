"""Stores when each field of a profile was last given, so that its newest value wins in any order.

Most profiles arrive with all their fields, so a field counts as given at the account's `profile_time`. Only the
*exceptions* are stored, at the end of the account's state, after its bags. Each is the hash of the field's name and a
time, so any further field or attribute can join them. An account of format 1 has no exceptions, and is read as it is.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from xxhash import xxh3_64_intdigest

from graphstore.accounts.state import Accounts
from graphstore.columns import Array, offsets_from_lengths

_STORED = np.dtype([("field", "<u8"), ("time", "<i8")])


@dataclass
class ProfileTimes:
    """These are the exceptions of a batch of accounts, as parallel arrays in order of row and field."""

    rows: Array
    fields: Array
    times: Array

    @classmethod
    def decode(cls, states: pl.Series, accounts: Accounts) -> Self:
        """Read the exceptions from the stored states that `accounts` was decoded from."""
        starts = accounts.encoded_sizes
        counts = (states.bin.size().fill_null(0).to_numpy() - starts).clip(0) // _STORED.itemsize
        rows = np.flatnonzero(counts)
        tails = pl.select(pl.lit(states.gather(rows)).bin.slice(pl.Series(starts[rows]))).to_series()
        stored = np.frombuffer(b"".join(tails.to_list()), _STORED)
        return cls(np.repeat(rows, counts[rows]), stored["field"], stored["time"])

    def appended_to(self, states: pl.Series) -> pl.Series:
        """Return the states that `Accounts.encode` gave, each followed by its account's exceptions."""
        if not len(self.rows):
            return states
        stored = np.empty(len(self.rows), _STORED)
        stored["field"], stored["time"] = self.fields, self.times
        offsets = offsets_from_lengths(np.bincount(self.rows, minlength=len(states))) * _STORED.itemsize
        packed = pl.lit(stored.tobytes()).bin.slice(pl.Series(offsets[:-1]), pl.Series(np.diff(offsets)))
        return pl.select(state=pl.lit(states) + packed).to_series()

    def field_times(self, field: str, profile_time: Array) -> Array:
        """Return when each account was last given this field."""
        times, own = profile_time.copy(), self.fields == _hash(field)
        times[self.rows[own]] = self.times[own]
        return times

    def replace(self, mask: Array, exceptions: Mapping[str, tuple[Array, Array]]) -> None:
        """Replace the exceptions of the accounts in a mask. `exceptions` gives some rows and their times for each field."""
        others = ~mask[self.rows]
        parts = [(self.rows[others], self.fields[others], self.times[others])]
        parts += [(rows, np.full(len(rows), _hash(field)), times) for field, (rows, times) in exceptions.items()]
        rows, fields, times = map(np.concatenate, zip(*parts, strict=True))
        order = np.lexsort((fields, rows))
        self.rows, self.fields, self.times = rows[order], fields[order], times[order]


def _hash(field: str) -> np.uint64:
    return np.uint64(xxh3_64_intdigest(field.encode()))
