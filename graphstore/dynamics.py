"""How alike two accounts behave: the four dynamics that bias a walk."""

from typing import NamedTuple

import numpy as np
import polars as pl

from graphstore.accounts import MENTION_SKETCH, Accounts
from graphstore.columns import Array
from graphstore.kernels import kernel

NAMES = ("ct", "sr", "fr", "me")


class Traits(NamedTuple):
    """What the dynamics are worked out from, for each account."""

    days_at: Array
    days: Array
    names_at: Array
    names: Array
    success: Array
    fraud: Array

    @classmethod
    def of(cls, accounts: Accounts) -> "Traits":
        days, names = accounts.days, accounts.names
        bags = days.offsets, days.entries["value"], names.offsets, names.entries["value"]
        return cls(*map(np.array, bags), np.maximum(1.0, accounts.success_rate), accounts.fraudulence)

    def dynamics(self, a: Array, b: Array) -> Array:
        """ct, sr, fr and me between the accounts at rows a and b, one row for each pair."""
        out = np.empty((len(a), 4))
        _dynamics(np.array(a, np.int32), np.array(b, np.int32), *self, out)
        return out


def dynamics(accounts: Accounts, a: Array, b: Array) -> Array:
    return Traits.of(accounts).dynamics(a, b)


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
def _dynamics(
    a: Array,
    b: Array,
    days_at: Array,
    days: Array,
    names_at: Array,
    names: Array,
    success: Array,
    fraud: Array,
    out: Array,
) -> None:
    for edge in range(len(a)):
        i, j = a[edge], b[edge]
        out[edge, 0] = _overlap(days, days_at[i], days_at[i + 1], days_at[j], days_at[j + 1], len(days))
        out[edge, 1] = max(0.0, 1.0 - abs(success[i] - success[j]))
        out[edge, 2] = 1.0 - abs(fraud[i] - fraud[j])
        # The plain overlap of two sketches is biased. The smallest of their union are a fair sample of it.
        sketched = max(names_at[i + 1] - names_at[i], names_at[j + 1] - names_at[j]) > MENTION_SKETCH
        limit = MENTION_SKETCH if sketched else len(names)
        out[edge, 3] = _overlap(names, names_at[i], names_at[i + 1], names_at[j], names_at[j + 1], limit)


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
