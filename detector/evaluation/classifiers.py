"""Holds the six classifiers of Pozek et al.

A classifier takes a `Fold` and some penalties. For each penalty it yields a matrix of scores, with a row for each test
node and a column for each class.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
from sklearn.neighbors import NearestCentroid
from sklearn.svm import SVC

from detector.evaluation import linear_solvers
from graphstore.columns import Array

PENALTIES = (4.0, 2.0, 0.5, 0.25, 0.15, 0.01)
"""A penalty is 1/C, ridge's alpha or the centroids' shrinkage. The strongest comes first, and so wins among equals."""


class Fold(NamedTuple):
    """A fold holds the vectors to train on and those to classify."""

    x_train: Array
    y_train: Array
    """A mask of training nodes by classes. There are at least two classes, and each has a member."""
    x_test: Array
    multi_label: bool
    """Whether a node may have several classes."""


def _ridge(fold: Fold, penalties: Sequence[float]) -> Iterator[Array]:
    """Yield the scores of a ridge regression on targets of -1 and 1, as in scikit-learn's `RidgeClassifier`."""
    for penalty in penalties:
        yield Ridge(penalty).fit(fold.x_train, 2.0 * fold.y_train - 1).predict(fold.x_test)


def _linear(fit: Callable[..., None], fold: Fold, penalties: Sequence[float]) -> Iterator[Array]:
    """Yield the scores of one of the linear solvers, starting each fit from the one before."""
    centre = fold.x_train.mean(axis=0)  # The intercept is not penalised, so centring only speeds up the fit.
    x_train, x_test = (np.column_stack([x - centre, np.ones(len(x))]) for x in (fold.x_train, fold.x_test))
    targets = np.ascontiguousarray(fold.y_train.T, float)
    coefficients = np.zeros((len(targets), x_train.shape[1]))
    for penalty in penalties:
        fit(x_train, targets, coefficients, penalty)
        yield x_test @ coefficients.T


def _rbf(fold: Fold, penalties: Sequence[float]) -> Iterator[Array]:
    """Yield the scores of an SVC with an RBF kernel, whose γ is 1 / dimensions."""
    train, test = rbf_kernel(fold.x_train), rbf_kernel(fold.x_test, fold.x_train)
    for penalty in penalties:
        svc = SVC(C=1 / penalty, kernel="precomputed")
        if fold.multi_label:
            certain = np.full(len(test), np.inf)  # An SVC cannot be fitted to a class that every node has.
            scores = [certain if y.all() else svc.fit(train, y).decision_function(test) for y in fold.y_train.T]
            yield np.column_stack(scores)
        else:
            yield np.eye(fold.y_train.shape[1])[svc.fit(train, fold.y_train.argmax(axis=1)).predict(test)]


def _nearest_centroid(fold: Fold, penalties: Sequence[float]) -> Iterator[Array]:
    """Yield the negated distances to the classes' shrunken centroids."""
    nodes, classes = np.nonzero(fold.y_train)
    for penalty in penalties:
        centroids = NearestCentroid(shrink_threshold=penalty).fit(fold.x_train[nodes], classes).centroids_
        yield -euclidean_distances(fold.x_test, centroids)


RBF = "RBF SVC"
CLASSIFIERS: dict[str, Callable[[Fold, Sequence[float]], Iterator[Array]]] = {
    "ridge": _ridge,
    "multinomial L1 logistic": partial(_linear, linear_solvers.fit_l1_multinomial),
    "linear SVC": partial(_linear, linear_solvers.fit_squared_hinge),
    RBF: _rbf,
    "one-vs-rest L1 logistic": partial(_linear, linear_solvers.fit_l1_logistic),
    "nearest centroid": _nearest_centroid,
}
