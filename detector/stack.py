"""From subjects to log odds: the features, and five members that judge by them.

Every account falls in one of five folds by the hash of its id. The stack has a member for each fold, which never sees
that fold's labels: not as targets, not through a neighbour, not through a vector model. So every account that was
trained on still has a member that can judge it fairly, and all the labels serve both to train and to test.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from detector import behaviour, circles, features
from detector.circles import Circles
from detector.everyone import Everyone
from detector.experts import Member
from detector.features import Columns, Neighbourhoods, Table
from detector.subjects import Subjects
from graphstore.columns import Array, hashes, stretches
from graphstore.workers import Threads, Workers

FOLDS = 5
UNTRAINED = -1
PARTS = ("behaviour", "circles", "neighbours", "labels", "vectors")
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

    def describe(self, subjects: Subjects, around: Neighbourhoods, mean_degree: float) -> Columns:
        columns = features.without_labels(subjects, around, self.surroundings, mean_degree)
        if self.circles is not None and self.vector_centre is not None:
            columns |= behaviour.habits(subjects) | self.circles.describe(subjects)
            columns |= features.direction(around.mean_of(self.vectors) - self.vector_centre)
        return columns


@dataclass(frozen=True)
class Stack:
    frozen: Frozen
    members: list[Member]
    names: list[str]
    """The features that the members use, in order: first those that need no label."""

    def margins(
        self, among: Subjects | Everyone, rows: Array, folds: Array, mean_degree: float, workers: Workers = Threads()
    ) -> Array:
        """Log odds before calibration, for these rows, which have these folds. UNTRAINED is the mean of all members."""
        if len(rows) <= _AT_ONCE:
            return _margins(self, (among.take(rows), folds, mean_degree))
        parts = ((among.take(rows[some]), folds[some], mean_degree) for some in stretches(len(rows), _AT_ONCE))
        return np.concatenate(list(workers.map(_margins, self, parts)))

    def contributions(self, subjects: Subjects, folds: Array, mean_degree: float) -> Array:
        """How much each feature adds to each margin."""
        parts = np.zeros((len(subjects), len(self.names)))
        for member, rows, x in self.inputs(subjects, folds, mean_degree):
            parts[rows] += member.contributions(x)
        return np.where(folds[:, None] == UNTRAINED, parts / FOLDS, parts)

    def inputs(self, subjects: Subjects, folds: Array, mean_degree: float) -> Iterator[tuple[Member, Array, Array]]:
        around = Neighbourhoods(subjects.relations, len(self.frozen.vectors))
        plain = matrix(self.frozen.describe(subjects, around, mean_degree), self.names, len(subjects))
        for fold, member in enumerate(self.members):
            if len(rows := np.flatnonzero((folds == fold) | (folds == UNTRAINED))):
                labelled = features.with_labels(around if len(rows) == len(folds) else around.take(rows), member.labels)
                yield member, rows, np.hstack([plain[rows], matrix(labelled, self.names, len(rows))])


def _margins(stack: Stack, part: tuple[Subjects, Array, float]) -> Array:
    subjects, folds, _ = part
    total = np.zeros(len(subjects))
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
    if feature.startswith(features.DIRECTION) or feature.endswith(("likeness", "company")):
        return "vectors"
    return "labels" if feature.endswith(("spammer", "genuine", "lean")) else "neighbours"


def matrix(columns: Columns, names: list[str], rows: int) -> Array:
    """Those of these names that are among the columns, in order."""
    found = [columns[name] for name in names if name in columns]
    return np.array(found, np.float32).reshape(len(found), rows).T
