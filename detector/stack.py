"""Boosted trees and a wide linear model, on behaviour, neighbours, labelled neighbours and vector models.

Every account falls in one of five folds by the hash of its id. The stack has a member for each fold, which never sees
that fold's labels: not as targets, not through a neighbour, not through a vector model. So every account that was
trained on still has a member that can judge it fairly, and all the labels serve both to train and to test.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import polars as pl

from detector import cuts, features
from detector.features import Columns, Neighbourhoods, Table
from detector.learners import Linear, Trees
from detector.subjects import Subjects
from detector.supervision import Examples
from graphstore.columns import Array, hashes
from graphstore.progress import Advance
from graphstore.snapshot import Snapshot

FOLDS = 5
UNTRAINED = -1
PARTS = ("behaviour", "neighbours", "labels", "vectors")
"""The groups of features, any of which an ablation may leave out."""

_LINEAR_SHARE = 0.25
_WIDE_PENALTY = 3.0
_VECTOR_PENALTY = 20.0
_NEWCOMER_WEIGHT = 0.5


@dataclass(frozen=True)
class Member:
    labels: Table
    trees: Trees
    linear: Linear

    def margin(self, x: Array) -> Array:
        return np.add((1 - _LINEAR_SHARE) * self.trees.margin(x), _LINEAR_SHARE * self.linear.margin(x))

    def contributions(self, x: Array) -> Array:
        return np.add((1 - _LINEAR_SHARE) * self.trees.contributions(x), _LINEAR_SHARE * self.linear.contributions(x))


@dataclass(frozen=True)
class Stack:
    surroundings: Table
    members: list[Member]
    names: list[str]
    """The features that the members use, in order."""

    def margins(self, subjects: Subjects, folds: Array, mean_degree: float) -> Array:
        """Log odds before calibration. A subject that is UNTRAINED gets the mean of all members."""
        total = np.zeros(len(subjects))
        for member, rows, x in self._inputs(subjects, folds, mean_degree):
            total[rows] += member.margin(x)
        return np.where(folds == UNTRAINED, total / FOLDS, total)

    def contributions(self, subjects: Subjects, folds: Array, mean_degree: float) -> Array:
        """How much each feature adds to each margin."""
        parts = np.zeros((len(subjects), len(self.names)))
        for member, rows, x in self._inputs(subjects, folds, mean_degree):
            parts[rows] += member.contributions(x)
        return np.where(folds[:, None] == UNTRAINED, parts / FOLDS, parts)

    def _inputs(self, subjects: Subjects, folds: Array, mean_degree: float) -> Iterator[tuple[Member, Array, Array]]:
        around = Neighbourhoods(subjects.relations, len(self.surroundings.values))
        plain = features.without_labels(subjects, around, self.surroundings, mean_degree)
        for fold, member in enumerate(self.members):
            if len(rows := np.flatnonzero((folds == fold) | (folds == UNTRAINED))):
                yield member, rows, _matrix(plain | features.with_labels(around, member.labels), self.names)[rows]


@dataclass(frozen=True)
class Fitted:
    stack: Stack
    margins: Array
    """For each example at a matching age, from the member that never saw it."""
    newcomer_margins: Array
    """The same for each example cut to a newcomer."""


def folds_of(ids: pl.Series) -> Array:
    return (hashes(ids) % np.uint64(FOLDS)).astype(np.int8)


def fit(
    snapshot: Snapshot,
    graph: Subjects,
    vectors: Array,
    examples: Examples,
    grown: Subjects,
    mean_degree: float,
    seed: int,
    threads: int,
    advance: Advance,
    without: Collection[str] = (),
) -> Fitted:
    """`grown` are the examples at matching ages. `advance` hears of each member as it is done."""
    chance = np.random.default_rng(seed)
    everywhere = Neighbourhoods(graph.relations, len(graph))
    surroundings = features.surroundings(graph, everywhere, mean_degree)
    fold = folds_of(graph.accounts.ids)

    views = [grown, cuts.as_newcomers(grown, snapshot, chance)]
    arounds = [Neighbourhoods(view.relations, len(graph)) for view in views]
    plain = _stacked(
        [features.without_labels(*pair, surroundings, mean_degree) for pair in zip(views, arounds, strict=True)]
    )
    plain = {name: column for name, column in plain.items() if features.varies(column)}
    around = Neighbourhoods.stacked(arounds)
    row_fold, y = np.tile(fold[examples.rows], 2), np.tile(examples.spammer, 2)
    weight = np.concatenate([examples.weight, examples.weight * _NEWCOMER_WEIGHT])
    company = arounds[0].mean_of(vectors)

    def table_without(*hidden: int) -> Table:
        shown = ~np.isin(fold, hidden)
        used = shown[examples.rows]
        target = examples.spammer[used], examples.weight[used]
        # The first learns what a spammer's own vector is like, and the second what its neighbours' mean vector is like.
        own = Linear.fit(vectors[examples.rows[used]], *target, _VECTOR_PENALTY)
        near = Linear.fit(company[used], *target, _VECTOR_PENALTY)
        scores = {"likeness": np.tanh(own.margin(vectors) / 4), "company": (vectors - near.centre) @ near.slopes}
        return features.label_table(everywhere, examples.known_spammer & shown, examples.known_genuine & shown, scores)

    # A member learns from each other fold as that fold looks with its own labels hidden too.
    in_fold = [np.flatnonzero(row_fold == k) for k in range(FOLDS)]
    around_fold = [around.take(rows) for rows in in_fold]
    seen: dict[tuple[int, int], Columns] = {}
    for j, k in combinations(range(FOLDS), 2):
        table = table_without(j, k)
        seen[k, j], seen[j, k] = (
            features.with_labels(around_fold[j], table),
            features.with_labels(around_fold[k], table),
        )

    names = [name for name in (*plain, *seen[0, 1]) if _part(name) not in without]
    members, margins = [], np.zeros(len(y))
    for k in range(FOLDS):
        others = [j for j in range(FOLDS) if j != k]
        rows = np.concatenate([in_fold[j] for j in others])
        x = _matrix(
            {name: column[rows] for name, column in plain.items()} | _stacked([seen[k, j] for j in others]), names
        )
        trees = Trees.fit(x, y[rows], weight[rows], seed + k, threads)
        member = Member(table_without(k), trees, Linear.fit(x, y[rows], weight[rows], _WIDE_PENALTY))
        held_out = {name: column[in_fold[k]] for name, column in plain.items()}
        margins[in_fold[k]] = member.margin(
            _matrix(held_out | features.with_labels(around_fold[k], member.labels), names)
        )
        members.append(member)
        advance(1)
    return Fitted(Stack(surroundings, members, names), *np.split(margins, 2))


def _part(feature: str) -> str:
    if "/" not in feature:
        return "behaviour"
    if feature.endswith(("likeness", "company")):
        return "vectors"
    return "labels" if feature.endswith(("spammer", "genuine", "lean")) else "neighbours"


def _stacked(parts: list[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _matrix(columns: Columns, names: list[str]) -> Array:
    return np.array([columns[name] for name in names], np.float32).T
