"""Computes accounts' features and their log odds, with one model for each of five folds.

Every account falls in one fold by the hash of its id. A fold's model never sees that fold's labels: not as targets, not
through a neighbour, and not through a model on vectors. So every account that was trained on still has a model that
can score it fairly, and all the labels serve both to train and to test. Other accounts get the mean of all five.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from detector.ensemble.blending import FoldModel
from detector.features.account_batch import AccountBatch
from detector.features.families import FAMILIES
from detector.features.family import Family, Feature, FeatureInputs
from detector.features.graph_view import GraphView
from graphstore.columns import Array, hashes, row_chunks
from graphstore.runtime.workers import Workers

FOLDS = 5
ALL_FOLDS = -1
"""This is the fold of an account that every fold's model may score."""
CHUNK_SIZE = 4_096
"""The features of at most so many accounts are computed at once."""
FAMILY_NAMES = tuple(family.name for family in FAMILIES)

Features = dict[tuple[str, str], Feature]
"""Each feature is found under its family's name and its own."""


@dataclass(frozen=True)
class FoldFeatures:
    """These are the features of those accounts of a batch that one fold's model scores, as that model sees them."""

    model: FoldModel
    rows: Array
    """These are the accounts' rows of the batch. `x` has a row for each."""
    x: Array
    topics: list[tuple[str, str]]
    """This is the family and the topic of each column of `x`."""

    def take(self, rows: Array) -> Self:
        """Return the features for a smaller batch, which is made of these rows of the whole one."""
        scored = np.flatnonzero(np.isin(rows, self.rows))
        return replace(self, rows=scored, x=self.x[np.searchsorted(self.rows, rows[scored])])


@dataclass(frozen=True)
class Stack:
    """The stack is the fitted families of features and the five folds' models."""

    families: dict[str, Family]
    fold_models: list[FoldModel]
    columns: list[tuple[str, str]]
    """These are the family and the name of each feature that the models use. Those that need no label come first."""
    graph_size: int

    def features(self, batch: AccountBatch, folds: Array) -> Iterator[FoldFeatures]:
        """Yield the features of a batch whose accounts are in these folds, for each model that scores any of them."""
        inputs = FeatureInputs.from_batch(batch, self.graph_size)
        features = compute_features(self.families, inputs)
        label_free = self._matrix(features, len(batch))
        for fold, model in enumerate(self.fold_models):
            if len(rows := np.flatnonzero((folds == fold) | (folds == ALL_FOLDS))):
                scored = inputs if len(rows) == len(batch) else inputs.take(rows)
                with_labels = compute_features(model.families, scored, with_labels=True)
                features |= with_labels
                topics = [(key[0], features[key].topic) for key in self.columns]
                x = np.hstack([label_free[rows], self._matrix(with_labels, len(rows))])
                yield FoldFeatures(model, rows, x, topics)

    def margins(self, features: Iterable[FoldFeatures], folds: Array) -> Array:
        """Return each account's log odds before calibration."""
        total = np.zeros(len(folds))
        for each in features:
            total[each.rows] += each.model.margin(each.x)
        return np.where(folds == ALL_FOLDS, total / FOLDS, total)

    def contributions(self, features: Iterable[FoldFeatures], folds: Array) -> Array:
        """Return how much each feature adds to each account's margin."""
        total = np.zeros((len(folds), len(self.columns)))
        for each in features:
            if len(each.rows):
                total[each.rows] += each.model.contributions(each.x)
        return np.where(folds[:, None] == ALL_FOLDS, total / FOLDS, total)

    def margins_in_chunks(self, source: AccountBatch | GraphView, rows: Array, folds: Array, workers: Workers) -> Array:
        """Return the margins of any number of rows of `source`. `folds` has the fold of each of its accounts."""
        row_sets = (rows[chunk] for chunk in row_chunks(len(rows), CHUNK_SIZE))
        chunks = ((source.take(each), folds[each]) for each in row_sets)
        if len(rows) <= CHUNK_SIZE:  # One chunk is not worth sending to the workers.
            return _chunk_margins(self, next(chunks)) if len(rows) else np.zeros(0)
        return np.concatenate(list(workers.map(_chunk_margins, self, chunks)))

    def _matrix(self, features: Features, rows: int) -> Array:
        """Return those of the features that the models use, side by side."""
        columns = [features[key].values for key in self.columns if key in features]
        return np.array(columns, np.float32).reshape(len(columns), rows).T


def compute_features(families: dict[str, Family], inputs: FeatureInputs, with_labels: bool = False) -> Features:
    """Return the families' features of one kind."""
    features = {}
    for name, family in families.items():
        for feature in family.compute_with_labels(inputs) if with_labels else family.compute(inputs):
            features[name, feature.name] = feature
    return features


def folds_of(ids: pl.Series) -> Array:
    """Return the fold that each id falls in."""
    return (hashes(ids) % np.uint64(FOLDS)).astype(np.int8)


def _chunk_margins(stack: Stack, chunk: tuple[AccountBatch, Array]) -> Array:
    """Return the margins of one chunk, while holding the features of only one fold's model at a time."""
    batch, folds = chunk
    return stack.margins(stack.features(batch, folds), folds)
