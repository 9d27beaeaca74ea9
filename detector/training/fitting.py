"""Fits the stack, so that no fold's model learns anything of that fold's labels.

Each example is learned from in two *views*: as a grown account, and as a newcomer. The rows of the training set are
all the examples in the first view, and then all of them in the second.

The model of fold k must not see the labels of fold k. And when it learns from a row of fold j, that row's features must
not have seen the labels of fold j either, as those of an unlabelled account have not seen its own. So the families that
use labels are fitted once for each pair of folds, with the labels of both hidden.
"""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from detector.ensemble import blending
from detector.ensemble.blending import BaseLearner, FoldModel, LearnerPlan
from detector.ensemble.stack import FOLDS, Stack, compute_features
from detector.features.families import FAMILIES
from detector.features.family import Family, FeatureInputs, SeenBy, TrainingGraph, VisibleLabels
from detector.features.tables import Neighbourhoods, stack_columns, varies
from detector.learners import Learner
from detector.training import truncation
from detector.training.examples import Examples, ValidationSet
from graphstore.accounts.state import GENUINE, SPAMMER
from graphstore.columns import Array
from graphstore.runtime import memory_maps
from graphstore.runtime.errors import require
from graphstore.runtime.progress import OnStage
from graphstore.runtime.threads import map_in_threads
from graphstore.runtime.workers import Workers
from walker.plans import WalkPlan

_VIEW_WEIGHTS = np.array([[1], [0.5]])
"""A newcomer counts half as much as a grown account."""
_MAX_TABLE_THREADS = 4
"""Each thread that builds a family's tables holds large arrays, so more would raise the peak of a training's memory."""

_SeenByKey = dict[tuple[str, str], SeenBy]


@dataclass(frozen=True)
class FittedStack:
    """This is a stack with its results on the training set. Each array has a row per view and a column per example."""

    stack: Stack
    margins: Array
    """Each comes from the model that never saw the example."""
    ages: Array
    weights: Array
    """These weights of the cuts serve only to test the model. Learning with them is noisier, and no better."""


@dataclass(frozen=True)
class _TrainingSet:
    """These are the rows to learn from, stored by column."""

    label_free: list[Array]
    with_labels: list[Array]
    """Each of these columns is indexed by the fold whose model sees it, then by view, and then by example."""
    folds: Array
    y: Array
    weight: Array


def fit_stack(
    validation: ValidationSet,
    vectors: Array,
    plan: WalkPlan,
    without: Collection[str],
    workers: Workers,
    progress: OnStage,
) -> FittedStack:
    """Fit all families but those in `without`, and then each fold's learners and their blend."""
    examples, graph_size, seed = validation.examples, len(validation.graph), plan.seed % 2**31
    neighbours = Neighbourhoods(validation.graph.relations(), graph_size)
    graph = TrainingGraph(validation.graph, neighbours, vectors, min(plan.threads, _MAX_TABLE_THREADS))
    families = {family.name: family.fit(graph) for family in FAMILIES if family.name not in without}
    memory_maps.release_pages()

    batches, landmark_weights = truncation.training_views(validation.batch, examples, graph.view.snapshot, seed)
    views = [FeatureInputs.from_batch(batch, graph_size) for batch in batches]
    seen_by, label_free = _label_free_columns(families, views)
    memory_maps.release_pages()
    more_seen_by, with_labels, fold_families = _label_columns(families, graph, examples, views)
    seen_by |= more_seen_by
    require(bool(seen_by), "without", "such that some feature of this graph is left", without)
    memory_maps.release_pages()

    folds, y = np.tile(examples.folds[examples.rows], 2), np.tile(examples.spammer, 2)
    training_set = _TrainingSet(label_free, with_labels, folds, y, (_VIEW_WEIGHTS * examples.weight).ravel())
    plans = [blending.plan_learners(list(seen_by.values()), seed + fold) for fold in range(FOLDS)]
    learners, held_out = _fit_learners(training_set, plans, workers, progress)

    models, margins, distinct = [], np.zeros(len(y)), _VIEW_WEIGHTS * examples.distinct
    for fold in range(FOLDS):
        own = folds == fold
        shares, intercept = blending.fit_shares(held_out[~own], y[~own], distinct.ravel()[~own])
        blend = zip(learners[fold], plans[fold], shares.tolist(), strict=True)
        used = [BaseLearner(learner, each.columns, share) for learner, each, share in blend if share > 0]
        models.append(FoldModel(fold_families[fold], used, intercept))
        margins[own] = held_out[own] @ shares + intercept
    stack, ages = Stack(families, models, list(seen_by), graph_size), np.array([batch.age for batch in batches])
    return FittedStack(stack, margins.reshape(2, -1), ages, landmark_weights * distinct)


def _label_free_columns(families: dict[str, Family], views: list[FeatureInputs]) -> tuple[_SeenByKey, list[Array]]:
    """Return who sees each feature that needs no label, and its column. A feature that does not vary is left out."""
    computed = [compute_features(families, inputs) for inputs in views]
    seen_by, columns = {}, []
    for key in list(computed[0]):
        features = [each.pop(key) for each in computed]
        if varies(column := np.concatenate([feature.values for feature in features], dtype=np.float32)):
            seen_by[key] = features[0].seen_by
            columns.append(column)
    return seen_by, columns


def _label_columns(
    families: dict[str, Family], graph: TrainingGraph, examples: Examples, views: list[FeatureInputs]
) -> tuple[_SeenByKey, list[Array], list[dict[str, Family]]]:
    """Return who sees each feature that labels go into, its column, and the fitted families of each fold's model."""
    fitters = {name: fitter for name, family in families.items() if (fitter := family.label_fitter(graph, views[0]))}

    def fit_without(hidden: tuple[int, ...]) -> dict[str, Family]:
        visible = ~np.isin(examples.folds, hidden)
        used, folder = visible[examples.rows], graph.view.snapshot.folder if hidden[0] == hidden[1] else None
        classes = visible & (examples.labels == SPAMMER), visible & (examples.labels == GENUINE)
        labels = VisibleLabels(used, examples.spammer[used], examples.weight[used], *classes, folder)
        return {name: fit(labels) for name, fit in fitters.items()}

    rows = [np.flatnonzero(examples.folds[examples.rows] == fold) for fold in range(FOLDS)]
    inputs = [[view.take(each) for view in views] for each in rows]
    pairs = list(combinations_with_replacement(range(FOLDS), 2))
    columns: dict[tuple[str, str], Array] = {}
    fold_families = []
    for pair, fitted in zip(pairs, map_in_threads(fit_without, pairs, graph.threads), strict=True):
        if pair[0] == pair[1]:
            fold_families.append(fitted)
        for model, fold in {pair, pair[::-1]}:
            for view, some in enumerate(inputs[fold]):
                features = compute_features(fitted, some, with_labels=True)
                columns = columns or {key: np.empty((FOLDS, 2, len(examples.rows)), np.float32) for key in features}
                for key, feature in features.items():
                    columns[key][model, view, rows[fold]] = feature.values
    return {key: feature.seen_by for key, feature in features.items()}, list(columns.values()), fold_families


def _fit_learners(
    training_set: _TrainingSet, plans: list[list[LearnerPlan]], workers: Workers, progress: OnStage
) -> tuple[list[list[Learner]], Array]:
    """Return each fold's learners, and for each row the margins of those that did not learn from it."""
    tasks = [(fold, plan) for fold in range(FOLDS) for plan in plans[fold]]
    learners: list[list[Learner]] = [[] for _ in range(FOLDS)]
    held_out = np.empty((len(training_set.y), len(plans[0])))
    advance = progress("Learning", len(tasks))
    for (fold, _), (learner, margins) in zip(tasks, workers.map(_fit_learner, training_set, tasks), strict=True):
        held_out[training_set.folds == fold, len(learners[fold])] = margins
        learners[fold].append(learner)
        advance(1)
    return learners, held_out


def _fit_learner(rows: _TrainingSet, task: tuple[int, LearnerPlan]) -> tuple[Learner, Array]:
    """Fit one learner of a fold's model, and return it with its margins for that fold's rows."""
    fold, plan = task
    columns = [*rows.label_free, *(column[fold].ravel() for column in rows.with_labels)]

    def matrix(mask: Array) -> Array:
        return stack_columns([columns[place][mask] for place in plan.columns], int(mask.sum()))

    used = rows.folds != fold
    learner = plan.fit(matrix(used), rows.y[used], rows.weight[used])
    return learner, learner.margin(matrix(~used))
