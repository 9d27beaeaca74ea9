"""Holds tables with a row for each account of the training graph, and averages them over an account's neighbours."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Annotated, Self

import numpy as np

from detector.features.account_batch import Matrix
from graphstore.columns import Array
from graphstore.runtime.memory_maps import map_if_large

Columns = dict[str, Array]

PerAccount = Annotated[Array, "per account"]
"""A model's field of this type has a row for each account of the training graph, which an erasure sets to zeros."""

RELATIONS = ("followed", "followers", "mutuals", "neighbours")
"""These are the accounts that one only follows, those that only follow it, those that do both, and all of them."""

_ROWS_IN_CACHE = 4_096


@dataclass(frozen=True)
class Table:
    """A table has named columns, and a row for each account of the training graph."""

    names: list[str]
    values: PerAccount

    @classmethod
    def from_columns(cls, columns: Columns, rows: int, folder: Path | None = None) -> Self:
        """Build a table. A large one is mapped from a file in `folder`."""
        return cls(list(columns), map_if_large(stack_columns(columns.values(), rows), folder))


class Neighbourhoods:
    """These are some accounts' neighbours among the `graph_size` accounts of the training graph, by relation."""

    def __init__(self, relations: Sequence[Matrix], graph_size: int) -> None:
        self._graph_size = graph_size
        self._relations = [_with_width(relation, graph_size) for relation in relations]
        sizes = [np.diff(relation.indptr).astype(np.float32) for relation in self._relations]
        self.sizes = dict(zip(RELATIONS, [*sizes, reduce(np.add, sizes)], strict=True))

    def take(self, rows: Array) -> Self:
        """Return the neighbourhoods of the accounts at these rows."""
        return type(self)([relation[rows] for relation in self._relations], self._graph_size)

    def sums(self, values: Array) -> dict[str, Array]:
        """Return for each relation the sums of the neighbours' rows of `values`."""
        sums = [relation @ values for relation in self._relations]
        return dict(zip(RELATIONS, [*sums, reduce(np.add, sums)], strict=True))

    def mean(self, values: Array) -> Array:
        """Return the mean of all neighbours' entries or rows of `values`, or NaN for an account with no neighbour."""
        return self._divide(self.sums(values), "neighbours")

    def means(self, sums: dict[str, Array], names: list[str]) -> dict[str, Columns]:
        """Turn the `sums` of a table with these column names into means, by relation and name."""
        return {relation: dict(zip(names, self._divide(sums, relation).T, strict=True)) for relation in RELATIONS}

    def _divide(self, sums: dict[str, Array], relation: str) -> Array:
        with np.errstate(invalid="ignore"):
            return np.asarray((sums[relation].T / self.sizes[relation]).T)


def stack_columns(columns: Collection[Array], rows: int) -> Array:
    """Return the columns side by side in single precision. They are copied in blocks that fit the processor's cache."""
    matrix = np.empty((rows, len(columns)), np.float32)
    for start in range(0, rows, _ROWS_IN_CACHE):
        for place, column in enumerate(columns):
            matrix[start : start + _ROWS_IN_CACHE, place] = column[start : start + _ROWS_IN_CACHE]
    return matrix


def varies(column: Array) -> bool:
    """Return whether a column holds at least two different values, not counting NaN."""
    present = column[~np.isnan(column)]
    return len(present) > 0 and bool(present.min() < present.max())


def impute(columns: Columns) -> Columns:
    """Return the columns that vary, with each missing value replaced in place by its column's mean."""
    varying = {name: column for name, column in columns.items() if varies(column)}
    for column in varying.values():
        column[np.isnan(column)] = np.nanmean(column, dtype=float)
    return varying


def _with_width(relation: Matrix, columns: int) -> Matrix:
    if relation.shape[1] != columns:
        relation = relation.copy()
        relation.resize(relation.shape[0], columns)
    return relation
