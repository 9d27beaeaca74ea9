"""The one way from subjects to features, for training and for scoring alike.

A subject is described by its own behaviour and by means over its neighbours of per-account tables, which a model
freezes. Some columns of those tables are themselves neighbour means, so one look at a subject's follows sees two
steps out. No feature uses a subject's own vector, which a newcomer would not have.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from pathlib import Path
from typing import Self

import numpy as np
from scipy import sparse

from detector.features import behaviour
from detector.features.account_batch import RELATIONS, AccountBatch, Matrix
from graphstore.columns import Array
from graphstore.runtime.memory_maps import mapped

Columns = dict[str, Array]

DIRECTION = "direction/"

_TWO_STEPS = (
    "following",
    "followers",
    "mutuals",
    "follow_balance",
    "followed_back",
    "fraud_tweets",
    "duplicate_tweets",
)
_PRIOR_WEIGHT = 2.0
_ROWS_IN_CACHE = 4_096


@dataclass(frozen=True)
class Table:
    """Named columns, with a row for each account of the training graph."""

    names: list[str]
    values: Array

    @classmethod
    def of(cls, columns: Columns, rows: int) -> Self:
        """A missing value becomes its column's mean, in place, and a column that tells nothing is left out."""
        telling = {name: column for name, column in columns.items() if varies(column)}
        for column in telling.values():
            column[np.isnan(column)] = np.nanmean(column, dtype=float)
        return cls.exactly(telling, rows)

    @classmethod
    def exactly(cls, columns: Columns, rows: int) -> Self:
        values = np.empty((rows, len(columns)), np.float32)
        for start in range(0, rows, _ROWS_IN_CACHE):
            for place, column in enumerate(columns.values()):
                values[start : start + _ROWS_IN_CACHE, place] = column[start : start + _ROWS_IN_CACHE]
        return cls(list(columns), values)

    @cached_property
    def label_counts(self) -> Array:
        """Of a table of labels: the sums of its first two columns."""
        return np.array([self.values[:, column].sum() for column in (0, 1)])

    def mapped(self, folder: Path | None) -> Self:
        return type(self)(self.names, mapped(self.values, folder))


class Neighbourhoods:
    """Subjects' neighbours among the `known` accounts of the training graph."""

    def __init__(self, relations: Sequence[Matrix], known: int) -> None:
        self._known = known
        self.relations = [
            relation if relation.shape[1] == known else _resized(relation, known) for relation in relations
        ]
        self.sizes = [np.diff(relation.indptr).astype(np.float32)[:, None] for relation in self.relations]

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        relations = zip(*(part.relations for part in parts), strict=True)
        return cls([sparse.vstack(matrices, format="csr") for matrices in relations], parts[0]._known)

    def take(self, rows: Array) -> Self:
        return type(self)([relation[rows] for relation in self.relations], self._known)

    def mean_of(self, values: Array) -> Array:
        """Over all neighbours; NaN with none."""
        with np.errstate(invalid="ignore"):
            return np.divide(*self.sums(values)["neighbours"])

    def sums(self, values: Array) -> dict[str, tuple[Array, Array]]:
        """The sums of these values and the number of neighbours summed, by relation and over all."""
        parts = [(relation @ values, size) for relation, size in zip(self.relations, self.sizes, strict=True)]
        whole = reduce(np.add, (total for total, _ in parts)), reduce(np.add, self.sizes)
        return dict(zip((*RELATIONS, "neighbours"), (*parts, whole), strict=True))

    def means(self, table: Table) -> Columns:
        return _means(self.sums(table.values), table.names)


def varies(column: Array) -> bool:
    present = column[~np.isnan(column)]
    return len(present) > 0 and bool(present.min() < present.max())


def surroundings(own: Columns, around: Neighbourhoods) -> Table:
    """What each account of the training graph tells of its neighbours, labels aside, given its `own` behaviour."""
    voice = 1 / np.maximum(1, np.sum(around.sizes, axis=0)[:, 0])
    table = Table.of(own, len(voice))
    passed_on = [name for name in table.names if name in _TWO_STEPS]
    further = np.nan_to_num(around.mean_of(table.values.take([table.names.index(name) for name in passed_on], axis=1)))
    columns = {name: own[name] for name in table.names}
    del table
    columns |= {f"neighbours/{name}": column for name, column in zip(passed_on, further.T, strict=True)}
    return Table.exactly(columns | {"voice": voice}, len(voice))


def without_labels(batch: AccountBatch, around: Neighbourhoods, table: Table, mean_degree: float) -> Columns:
    age = batch.age
    # An undated account that training never saw may be young, whereas one that it saw is as old as the rest.
    stage = np.where(np.isnan(age), np.where(batch.newcomer, -1, np.nan), np.log1p(age))
    means = around.means(table)
    _cancel_echo(means, batch, around, table)
    # Each relation alone for a few figures; for the many others, all neighbours together are enough.
    kept = {name: mean for name, mean in means.items() if name.startswith("neighbours/") or name.endswith(_TWO_STEPS)}
    return {**behaviour.describe(batch, mean_degree), "age": stage, **kept}


def _cancel_echo(means: Columns, batch: AccountBatch, around: Neighbourhoods, table: Table) -> None:
    """Take a subject out of its neighbours' means, where `voice` is its share.

    Through them its whole history would come back to it, silence after suspension and all, and a newcomer's would not.
    """
    own = dict(zip(table.names, table.values[batch.numbers].T, strict=True))
    # Only the neighbours that it had in training hold it.
    held = (batch.numbers >= 0) / np.maximum(1, own["voice"] * np.sum(around.sizes, axis=0)[:, 0])
    for relation in (*RELATIONS, "neighbours"):
        echo = held * means[f"{relation}/voice"]
        for name in own.keys() & _TWO_STEPS:
            whole = means[f"{relation}/neighbours/{name}"]
            means[f"{relation}/neighbours/{name}"] = np.where(echo < 0.99, whole - echo * own[name], np.nan) / (
                1 - echo
            )


def direction(company: Array) -> Columns:
    """Where each subject's neighbours lie among the vectors, at unit length."""
    unit = company / (np.linalg.norm(company, axis=1, keepdims=True) + 1e-9)
    return {f"{DIRECTION}{place}": column for place, column in enumerate(unit.T)}


def label_table(around: Neighbourhoods, spammer: Array, genuine: Array, vector_scores: Columns) -> Table:
    """What each account tells of its neighbours, given only the labels in these two masks."""
    seeds = np.column_stack([spammer, genuine]).astype(np.float32)
    counts = np.array([spammer.sum(), genuine.sum()], np.float32)
    columns = {"spammer": seeds[:, 0], "genuine": seeds[:, 1], **vector_scores}
    for relation, (total, size) in around.sums(seeds).items():
        columns[f"{relation}/lean"] = _lean(total, counts)
        if relation == "neighbours":
            columns["neighbours/spammer"] = total[:, 0] / np.maximum(1, size[:, 0])
    return Table.exactly(columns, len(seeds))


def with_labels(around: Neighbourhoods, table: Table) -> Columns:
    sums = around.sums(table.values)
    leans = {f"{relation}/lean": _lean(total[:, :2], table.label_counts) for relation, (total, _) in sums.items()}
    return _means(sums, table.names) | leans


def _means(sums: dict[str, tuple[Array, Array]], names: list[str]) -> Columns:
    with np.errstate(invalid="ignore"):
        means = {relation: total / size for relation, (total, size) in sums.items()}
    return {f"{relation}/{name}": values[:, i] for relation, values in means.items() for i, name in enumerate(names)}


def _lean(labelled: Array, counts: Array) -> Array:
    """The log odds of spammer among labelled neighbours, over those among all labels; 0 with no such neighbour."""
    prior = _PRIOR_WEIGHT * (counts + 1) / (counts.sum() + 2)
    lifted = np.log1p(labelled / prior)
    return np.asarray(lifted[:, 0] - lifted[:, 1])


def _resized(relation: Matrix, columns: int) -> Matrix:
    resized = relation.copy()
    resized.resize(relation.shape[0], columns)
    return resized
