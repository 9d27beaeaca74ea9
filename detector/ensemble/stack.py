"""From subjects to log odds: the features, and five members that judge by them.

Every account falls in one of five folds by the hash of its id. The stack has a member for each fold, which never sees
that fold's labels: not as targets, not through a neighbour, not through a vector model. So every account that was
trained on still has a member that can judge it fairly, and all the labels serve both to train and to test.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from detector.ensemble.blending import FoldModel
from detector.features import behaviour, circles, neighbours
from detector.features.account_batch import AccountBatch
from detector.features.circles import Circles
from detector.features.graph_view import GraphView
from detector.features.neighbours import Columns, Neighbourhoods, Table
from graphstore.columns import Array, hashes, row_chunks
from graphstore.runtime.workers import ThreadWorkers, Workers

FOLDS = 5
UNTRAINED = -1
FEATURE_GROUPS = ("behaviour", "circles", "neighbours", "labels", "vectors")
"""The groups of features, any of which an ablation may leave out."""

_AT_ONCE = 4_096


@dataclass(frozen=True)
class Frozen:
    """What is kept of the training graph, labels aside."""

    vectors: Array
    surroundings: Table
    vector_centre: Array | None
    circles: Circles | None
    """A model of format 1 has neither of the last two."""

    def describe(self, batch: AccountBatch, around: Neighbourhoods, mean_degree: float) -> Columns:
        columns = neighbours.without_labels(batch, around, self.surroundings, mean_degree)
        if self.circles is not None and self.vector_centre is not None:
            columns |= behaviour.habits(batch) | self.circles.describe(batch)
            columns |= neighbours.direction(around.mean_of(self.vectors) - self.vector_centre)
        return columns


@dataclass(frozen=True)
class Stack:
    frozen: Frozen
    members: list[FoldModel]
    names: list[str]
    """The features that the members use, in order: first those that need no label."""

    def margins(
        self,
        among: AccountBatch | GraphView,
        rows: Array,
        folds: Array,
        mean_degree: float,
        workers: Workers = ThreadWorkers(),
    ) -> Array:
        """Log odds before calibration, for these rows, which have these folds. UNTRAINED is the mean of all members."""
        if len(rows) <= _AT_ONCE:
            return _margins(self, (among.take(rows), folds, mean_degree))
        parts = ((among.take(rows[some]), folds[some], mean_degree) for some in row_chunks(len(rows), _AT_ONCE))
        return np.concatenate(list(workers.map(_margins, self, parts)))

    def contributions(self, batch: AccountBatch, folds: Array, mean_degree: float) -> Array:
        """How much each feature adds to each margin."""
        parts = np.zeros((len(batch), len(self.names)))
        for member, rows, x in self.inputs(batch, folds, mean_degree):
            parts[rows] += member.contributions(x)
        return np.where(folds[:, None] == UNTRAINED, parts / FOLDS, parts)

    def inputs(self, batch: AccountBatch, folds: Array, mean_degree: float) -> Iterator[tuple[FoldModel, Array, Array]]:
        around = Neighbourhoods(batch.relations, len(self.frozen.vectors))
        plain = matrix(self.frozen.describe(batch, around, mean_degree), self.names, len(batch))
        for fold, member in enumerate(self.members):
            if len(rows := np.flatnonzero((folds == fold) | (folds == UNTRAINED))):
                labelled = neighbours.with_labels(
                    around if len(rows) == len(folds) else around.take(rows), member.labels
                )
                yield member, rows, np.hstack([plain[rows], matrix(labelled, self.names, len(rows))])


def _margins(stack: Stack, part: tuple[AccountBatch, Array, float]) -> Array:
    batch, folds, _ = part
    total = np.zeros(len(batch))
    for member, rows, x in stack.inputs(*part):
        total[rows] += member.margin(x)
    return np.where(folds == UNTRAINED, total / FOLDS, total)


def folds_of(ids: pl.Series) -> Array:
    return (hashes(ids) % np.uint64(FOLDS)).astype(np.int8)


def part_of(feature: str) -> str:
    if "/" not in feature:
        return "behaviour"
    if feature.startswith(circles.GROUPS):
        return "circles"
    if feature.startswith(neighbours.DIRECTION) or feature.endswith(("likeness", "company")):
        return "vectors"
    return "labels" if feature.endswith(("spammer", "genuine", "lean")) else "neighbours"


def matrix(columns: Columns, names: list[str], rows: int) -> Array:
    """Those of these names that are among the columns, in order."""
    found = [columns[name] for name in names if name in columns]
    return np.array(found, np.float32).reshape(len(found), rows).T
