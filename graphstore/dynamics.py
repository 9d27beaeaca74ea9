"""Computes the dynamics: four measures from 0 to 1 of how alike two accounts behave, which bias ENWalk's steps.

They are common time (ct), the overlap of the days with a tweet; success (sr), how near the ratios of followers to
following are; fraudulence (fr), how near the shares of fraud tweets are; and mentions (me), the overlap of the accounts
and hashtags that the two name. docs/embeddings.md has the formulas.
"""

import numpy as np
import polars as pl

from graphstore.accounts.state import MENTION_SKETCH_SIZE, Accounts
from graphstore.columns import Array
from graphstore.runtime.kernels import kernel
from graphstore.runtime.simd import prefetch

NAMES = ("ct", "sr", "fr", "me")

_LOOKAHEAD = 8


class DynamicsInputs:
    """This holds what the dynamics need of some accounts, laid out for the kernel."""

    def __init__(self, accounts: Accounts) -> None:
        days, names = accounts.days, accounts.names
        # A row holds where an account's days start, where its names start, its success rate and its fraudulence.
        # One more row says where the last account's days and names end.
        rates = (np.append(each, 0) for each in (np.maximum(1.0, accounts.success_rate), accounts.fraudulence))
        self._table = np.column_stack([days.offsets, names.offsets, *rates])
        self._days, self._names = days.entries["value"].copy(), names.entries["value"].copy()

    def dynamics(self, a: Array, b: Array) -> Array:
        """Return a row of ct, sr, fr and me for each pair of the accounts at rows `a` and `b`."""
        out = np.empty((len(a), 4))
        _fill_dynamics(np.array(a, np.int32), np.array(b, np.int32), self._table, self._days, self._names, out)
        return out


def dynamics(accounts: Accounts, a: Array, b: Array) -> Array:
    """Return a row of ct, sr, fr and me for each pair of the accounts at rows `a` and `b`."""
    return DynamicsInputs(accounts).dynamics(a, b)


def fingerprint(accounts: Accounts) -> Array:
    """Return a row for each account that changes whenever new events change the dynamics of its edges."""
    names = accounts.names.total(accounts.names.entries["value"].astype(np.int64))
    return np.column_stack([accounts.days.sizes, names, np.maximum(1.0, accounts.success_rate), accounts.fraudulence])


def pack(values: Array) -> Array:
    """Encode each row of dynamics as it is stored: four 16-bit counts of thousandths in one integer, ct lowest."""
    return np.asarray(np.rint(values * 1000).astype("<u2", order="C").view("<i8").ravel())


def unpack(packed: pl.Series) -> Array:
    """Decode stored dynamics into a row of ct, sr, fr and me for each edge."""
    return np.asarray(packed.to_numpy().astype("<i8").view("<u2").reshape(-1, 4) / 1000)


@kernel
def _fill_dynamics(a: Array, b: Array, table: Array, days: Array, names: Array, out: Array) -> None:
    for edge in range(len(a)):
        # An account's row of the table is fetched first, and then the days and names to which it points.
        far, near = b[min(edge + 2 * _LOOKAHEAD, len(b) - 1)], b[min(edge + _LOOKAHEAD, len(b) - 1)]
        prefetch(table, 4 * far)
        prefetch(table, 4 * far + 5)
        prefetch(days, int(table[near, 0]))
        prefetch(names, int(table[near, 1]))
        i, j = a[edge], b[edge]
        (i_start, i_end), (j_start, j_end) = _bounds(table, i, 0), _bounds(table, j, 0)
        out[edge, 0] = _jaccard(days, i_start, i_end, j_start, j_end, len(days))
        out[edge, 1] = max(0.0, 1.0 - abs(table[i, 2] - table[j, 2]))
        out[edge, 2] = 1.0 - abs(table[i, 3] - table[j, 3])
        # The plain overlap of two sketches is biased. The smallest hashes of their union are a fair sample.
        (i_start, i_end), (j_start, j_end) = _bounds(table, i, 1), _bounds(table, j, 1)
        limit = MENTION_SKETCH_SIZE if max(i_end - i_start, j_end - j_start) > MENTION_SKETCH_SIZE else len(names)
        out[edge, 3] = _jaccard(names, i_start, i_end, j_start, j_end, limit)


@kernel
def _bounds(table: Array, account: int, column: int) -> tuple[int, int]:
    """Return where an account's days (column 0) or names (column 1) start and end."""
    return int(table[np.uint64(account), column]), int(table[np.uint64(account + 1), column])


@kernel
def _jaccard(values: Array, i: int, i_end: int, j: int, j_end: int, limit: int) -> float:
    """Return the Jaccard index of two sorted ranges over the `limit` smallest of their union, or 0 if it is empty."""
    both = union = 0
    while i < i_end and j < j_end and union < limit:
        x, y = values[i], values[j]
        both += x == y
        i += x <= y
        j += y <= x
        union += 1
    return both / max(1, min(limit, union + (i_end - i) + (j_end - j)))
