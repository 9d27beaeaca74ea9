"""Holds the types, constants and operations on columns that every package shares."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from graphstore.runtime.errors import EnwalkError, UsageError

Array = NDArray[Any]

DAY = 86_400_000_000
"""The length of a day. Times are microseconds since 1970, UTC."""

UNDATED = -(2**63)
"""This stands for a missing time in arrays, and sorts as the oldest."""

_PLACEHOLDER_DAYS = np.array(["1601-01-01", "1753-01-01", "1899-12-30", "1900-01-01", "1970-01-01"], "datetime64[us]")
"""The clocks of Windows, SQL Server, spreadsheets and Unix start on these days."""
_CALENDAR = np.array(["0001-01-03", "9999-12-30"], "datetime64[us]")

CHUNK_ROWS = 50_000
"""Work on this many rows at a time keeps its temporary arrays small, however large the graph is."""


def is_placeholder_time(times: Array) -> Array:
    """Return a mask of the times that programs write in place of none, such as the year 1, in any time zone."""
    earliest, latest = _CALENDAR.astype(np.int64)
    unset: Array = (times < earliest) | (times >= latest)
    old = np.flatnonzero(~unset & (times < DAY))
    offsets = times[old, None] - _PLACEHOLDER_DAYS.astype(np.int64)
    # Time zones lie within 14 hours of UTC, in steps of a quarter of an hour.
    unset[old] = ((np.abs(offsets) <= 14 * DAY // 24) & (offsets % (DAY // 96) == 0)).any(axis=1)
    return unset


def hashes(texts: pl.Series) -> Array:
    """Return a 64-bit hash of each text. Unlike polars' own hashes, these are the same in every release."""
    return np.fromiter(map(xxh3_64_intdigest, texts.cast(pl.Binary).to_list()), np.uint64, len(texts))


def positions(wanted: pl.Series, among: pl.Series) -> Array:
    """Return the position of each wanted id in `among`, whose ids are distinct, or -1 where it is missing."""
    indexed = among.to_frame("id").with_row_index("position")
    if len(among) > 2 * len(wanted):  # A join hashes all of its right side.
        indexed = indexed.filter(pl.col("id").is_in(wanted.implode()))
    found = wanted.to_frame("id").join(indexed, on="id", how="left", maintain_order="left")
    return found["position"].cast(pl.Int64).fill_null(-1).to_numpy()


def checked_positions(wanted: pl.Series, among: pl.Series) -> Array:
    """Return the position of each id that a user named, or raise an error that names an unknown one."""
    rows = positions(wanted, among)
    for unknown in wanted.filter(rows < 0):
        raise EnwalkError(f'There is no account "{unknown}".')
    return rows


def as_ids(accounts: Iterable[object]) -> pl.Series:
    """Return one account's id, or any number of ids of any type, as a column of text."""
    given = [accounts] if isinstance(accounts, str) else accounts
    try:
        return pl.Series([str(account) for account in given], dtype=pl.String)
    except UnicodeEncodeError:
        raise UsageError("An account's id is not UTF-8 text.") from None


def offsets_from_lengths(lengths: Array) -> Array:
    """Return where each of some consecutive runs starts, and after those, where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def row_chunks(count: int, size: int = CHUNK_ROWS) -> Iterator[Array]:
    """Yield the row numbers below `count`, in arrays of at most `size`."""
    return (np.arange(start, min(count, start + size)) for start in range(0, count, size))


def concat_ranges(starts: Array, lengths: Array) -> Array:
    """Return the indices start, start + 1, … of each run, one run after another."""
    offsets = offsets_from_lengths(lengths)
    indices: Array = np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])
    return indices
