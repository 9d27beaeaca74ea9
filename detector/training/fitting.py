"""Training the stack, so that no member learns anything of its own fold's labels."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from detector.ensemble import blending
from detector.ensemble.blending import BaseLearner, FeatureGroups, Recipe
from detector.ensemble.learners import Linear
from detector.ensemble.stack import FOLDS, Frozen, Stack, matrix, part_of
from detector.features import behaviour, neighbours
from detector.features.circles import Circles
from detector.features.graph_view import GraphView
from detector.features.neighbours import Neighbourhoods, Table
from detector.registry.promotion import ValidationSet
from detector.training import truncation
from detector.training.labels import Examples
from graphstore.columns import Array
from graphstore.runtime import memory_maps
from graphstore.runtime.errors import require
from graphstore.runtime.progress import OnStage
from graphstore.runtime.threads import in_threads
from graphstore.runtime.workers import Workers

_VECTOR_PENALTY = 20.0
_NEWCOMER_WEIGHT = 0.5


@dataclass(frozen=True)
class Fitted:
    """The arrays have a column for each example, and two rows: as a grown account, and as a newcomer."""

    stack: Stack
    margins: Array
    """From the member that never saw the example."""
    ages: Array
    weights: Array
    """The cuts' landmark weights, to test the model by. Learning with them is no better on real data, and is noisier."""


def fit(
    trial: ValidationSet,
    examples: Examples,
    vectors: Array,
    seed: int,
    without: Collection[str],
    workers: Workers,
    stage: OnStage,
) -> Fitted:
    graph, seed, folds = trial.graph, seed % 2**31, examples.folds
    everywhere = Neighbourhoods(graph.relations(), len(graph))
    frozen = _frozen(graph, everywhere, vectors, trial.mean_degree)

    chance = np.random.default_rng(seed)
    whole = truncation.with_profiles_alike(trial.batch, examples.spammer, examples.distinct, chance)
    suspended = truncation.end_sooner(whole, examples.spammer, examples.distinct)
    grown, grown_weight = (
        truncation.as_grown(whole, graph.snapshot, chance) if suspended else (whole, np.ones(len(whole)))
    )
    young, young_weight = truncation.as_newcomers(whole, graph.snapshot, chance)
    views = grown, young
    arounds = [Neighbourhoods(view.relations, len(graph)) for view in views]
    described = [frozen.describe(view, around, trial.mean_degree) for view, around in zip(views, arounds, strict=True)]
    columns = {
        name: np.concatenate([view.pop(name) for view in described], dtype=np.float32) for name in list(described[0])
    }
    fold, y = np.tile(folds[examples.rows], 2), np.tile(examples.spammer, 2)
    by_view = np.repeat([1, _NEWCOMER_WEIGHT], len(whole))
    weight, distinct = by_view * np.tile(examples.weight, 2), by_view * np.tile(examples.distinct, 2)
    in_fold = [np.flatnonzero(fold == k) for k in range(FOLDS)]
    memory_maps.release_pages()

    hiding = _Hiding(everywhere, vectors, examples, folds, arounds[0].mean_of(vectors))
    tables, seen = _seen(hiding, Neighbourhoods.stacked(arounds), in_fold, graph)
    names = [name for name, column in columns.items() if neighbours.varies(column)]
    names = [name for name in (*names, *seen[0, 0]) if part_of(name) not in without]
    require(bool(names), "without", "such that some feature of this graph is left", without)
    plain, back = matrix(columns, names, len(y)), np.argsort(np.concatenate(in_fold))
    labelled = [
        np.vstack([matrix(seen[k, j], names, len(in_fold[j])) for j in range(FOLDS)])[back] for k in range(FOLDS)
    ]
    del columns, seen, hiding
    memory_maps.release_pages()

    sight = _sight(names)
    lessons = [(k, recipe) for k in range(FOLDS) for recipe in blending.recipes(sight, seed + k)]
    panels: list[list[tuple[BaseLearner, Array]]] = [[] for _ in range(FOLDS)]
    advance = stage("Learning", len(lessons))
    for (k, _), taught in zip(
        lessons, workers.map(_teach, _Class(plain, labelled, fold, y, weight), lessons), strict=True
    ):
        panels[k].append(taught)
        advance(1)

    held_out = np.concatenate([np.column_stack([margins for _, margins in panel]) for panel in panels])[back]
    members, blended = [], np.zeros(len(y))
    for k, rows in enumerate(in_fold):
        shares, intercept = blending.shares(held_out[fold != k], y[fold != k], distinct[fold != k])
        members.append(blending.FoldModel.of(tables[k], [expert for expert, _ in panels[k]], shares, intercept))
        blended[rows] = held_out[rows] @ shares + intercept
    landmark_weights = np.array([grown_weight, young_weight * _NEWCOMER_WEIGHT]) * examples.distinct
    return Fitted(
        Stack(frozen, members, names), blended.reshape(2, -1), np.array([grown.age, young.age]), landmark_weights
    )


def _frozen(graph: GraphView, everywhere: Neighbourhoods, vectors: Array, mean_degree: float) -> Frozen:
    own = graph.described(lambda some: behaviour.describe(some, mean_degree))
    surroundings = neighbours.surroundings(own, everywhere).mapped(graph.snapshot.folder)
    del own
    circles = Circles.of(graph)
    memory_maps.release_pages()
    linked = graph.accounts.degree[:, None] > 0
    centre = vectors.mean(axis=0, where=linked, dtype=float).astype(np.float32) if linked.any() else vectors[0]
    return Frozen(vectors, surroundings, centre, circles)


def _seen(
    hiding: "_Hiding", around: Neighbourhoods, in_fold: list[Array], graph: GraphView
) -> tuple[list[Table], dict[tuple[int, int], neighbours.Columns]]:
    """Each member's table of labels, and at (k, j) how member k sees fold j: with the labels of both hidden."""
    around_fold, tables, seen = [around.take(rows) for rows in in_fold], [], {}
    pairs = [*((k, k) for k in range(FOLDS)), *combinations(range(FOLDS), 2)]
    for (j, k), table in zip(pairs, in_threads(hiding.table, pairs, 2), strict=True):
        if j == k:
            tables.append(table.mapped(graph.snapshot.folder))
        for member, fold in {(j, k), (k, j)}:
            seen[member, fold] = neighbours.with_labels(around_fold[fold], table)
    return tables, seen


@dataclass(frozen=True)
class _Class:
    """The rows to learn from."""

    plain: Array
    labelled: list[Array]
    """The features that labels went into, as each member sees them."""
    fold: Array
    spammer: Array
    weight: Array


def _teach(rows: _Class, lesson: tuple[int, Recipe]) -> tuple[BaseLearner, Array]:
    """One expert of a member, and its margins for the member's own fold."""
    member, recipe = lesson
    every = [*rows.plain.T, *rows.labelled[member].T]

    def x(among: Array) -> Array:
        return Table.exactly({str(place): every[place][among] for place in recipe.columns}, int(among.sum())).values

    used = rows.fold != member
    learner = recipe.fit(x(used), rows.spammer[used], rows.weight[used])
    return BaseLearner(learner, recipe.columns), learner.margin(x(~used))


@dataclass(frozen=True)
class _Hiding:
    """Tables of what each account tells of its neighbours, given the labels of only some folds."""

    everywhere: Neighbourhoods
    vectors: Array
    examples: Examples
    folds: Array
    company: Array
    """The mean vector of each example's neighbours."""

    def table(self, hidden: tuple[int, int]) -> Table:
        examples, vectors, shown = self.examples, self.vectors, ~np.isin(self.folds, hidden)
        used = shown[examples.rows]
        target = examples.spammer[used], examples.weight[used]
        # The first learns what a spammer's own vector is like, and the second what its neighbours' mean vector is like.
        own = Linear.fit(vectors[examples.rows[used]], *target, _VECTOR_PENALTY)
        near = Linear.fit(self.company[used], *target, _VECTOR_PENALTY)
        along = vectors @ np.column_stack([own.slopes, near.slopes]) - [
            own.centre @ own.slopes,
            near.centre @ near.slopes,
        ]
        scores = {"likeness": np.tanh((along[:, 0] + own.intercept) / 4), "company": along[:, 1]}
        spammer, genuine = examples.known_spammer & shown, examples.known_genuine & shown
        return neighbours.label_table(self.everywhere, spammer, genuine, scores)


def _sight(names: list[str]) -> FeatureGroups:
    parts = np.array([part_of(name) for name in names])
    vector = np.array([name.startswith(neighbours.DIRECTION) for name in names])
    conduct = np.isin(parts, ("behaviour", "circles"))
    has_conduct = bool({"advertises", "approaches", "profile_balance"} & set(names)) and not conduct.all()
    return FeatureGroups(
        *map(np.flatnonzero, (~vector, conduct | (parts == "neighbours"), vector, conduct & has_conduct))
    )
