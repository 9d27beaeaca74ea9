"""How alike two accounts behave: the four dynamics that bias a walk."""

from typing import NamedTuple

import numpy as np
import polars as pl

from graphstore.accounts.state import MENTION_SKETCH, Accounts
from graphstore.columns import Array
from graphstore.runtime.kernels import kernel
from graphstore.runtime.simd import prefetch

NAMES = ("ct", "sr", "fr", "me")

_AHEAD = 8


class DynamicsInputs(NamedTuple):
    """What the dynamics are worked out from, for each account."""

    figures: Array
    """Where its days and its names start, its success and its fraudulence, side by side. One more row ends the last."""
    days: Array
    names: Array

    @classmethod
    def of(cls, accounts: Accounts) -> "DynamicsInputs":
        days, names = accounts.days, accounts.names
        levels = (np.append(each, 0) for each in (np.maximum(1.0, accounts.success_rate), accounts.fraudulence))
        figures = np.column_stack([days.offsets, names.offsets, *levels])
        return cls(figures, days.entries["value"].copy(), names.entries["value"].copy())

    def dynamics(self, a: Array, b: Array) -> Array:
        """ct, sr, fr and me between the accounts at rows a and b, one row for each pair."""
        out = np.empty((len(a), 4))
        _dynamics(np.array(a, np.int32), np.array(b, np.int32), *self, out)
        return out


def dynamics(accounts: Accounts, a: Array, b: Array) -> Array:
    return DynamicsInputs.of(accounts).dynamics(a, b)


def fingerprint(accounts: Accounts) -> Array:
    """A row for each account, which changes whenever added events change the dynamics of its edges."""
    names = accounts.names.total(accounts.names.entries["value"].astype(np.int64))
    return np.column_stack([accounts.days.sizes, names, np.maximum(1.0, accounts.success_rate), accounts.fraudulence])


def pack(values: Array) -> Array:
    """The stored form: four counts of thousandths in one integer, 16 bits each, ct lowest."""
    return np.asarray(np.rint(values * 1000).astype("<u2", order="C").view("<i8").ravel())


def unpack(packed: pl.Series) -> Array:
    return np.asarray(packed.to_numpy().astype("<i8").view("<u2").reshape(-1, 4) / 1000)


@kernel
def _dynamics(a: Array, b: Array, figures: Array, days: Array, names: Array, out: Array) -> None:
    for edge in range(len(a)):
        far, near = b[min(edge + 2 * _AHEAD, len(b) - 1)], b[min(edge + _AHEAD, len(b) - 1)]
        prefetch(figures, 4 * far)
        prefetch(figures, 4 * far + 5)
        prefetch(days, int(figures[near, 0]))
        prefetch(names, int(figures[near, 1]))
        i, j = a[edge], b[edge]
        (i_start, i_end), (j_start, j_end) = _run(figures, i, 0), _run(figures, j, 0)
        out[edge, 0] = _overlap(days, i_start, i_end, j_start, j_end, len(days))
        out[edge, 1] = max(0.0, 1.0 - abs(figures[i, 2] - figures[j, 2]))
        out[edge, 2] = 1.0 - abs(figures[i, 3] - figures[j, 3])
        # The plain overlap of two sketches is biased. The smallest of their union are a fair sample of it.
        (i_start, i_end), (j_start, j_end) = _run(figures, i, 1), _run(figures, j, 1)
        limit = MENTION_SKETCH if max(i_end - i_start, j_end - j_start) > MENTION_SKETCH else len(names)
        out[edge, 3] = _overlap(names, i_start, i_end, j_start, j_end, limit)


@kernel
def _run(figures: Array, account: int, column: int) -> tuple[int, int]:
    return int(figures[np.uint64(account), column]), int(figures[np.uint64(account + 1), column])


@kernel
def _overlap(values: Array, i: int, i_end: int, j: int, j_end: int, limit: int) -> float:
    """Jaccard index of two sorted runs, over the `limit` smallest of their union; 0 when both are empty."""
    both = union = 0
    while i < i_end and j < j_end and union < limit:
        x, y = values[i], values[j]
        both += x == y
        i += x <= y
        j += y <= x
        union += 1
    return both / max(1, min(limit, union + (i_end - i) + (j_end - j)))
