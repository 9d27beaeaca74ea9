"""The six classifiers of Pozek et al. Each scores every class for some nodes, once for each penalty."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
from sklearn.neighbors import NearestCentroid
from sklearn.svm import SVC

from detector.evaluation import paths
from graphstore.columns import Array

PENALTIES = (4.0, 2.0, 0.5, 0.25, 0.15, 0.01)
"""1/C, ridge's alpha or the centroids' shrinkage. The strongest is first, and wins a tie."""


@dataclass(frozen=True)
class Task:
    """One division of nodes. Every class has a member among the `known`, and there are at least two."""

    known: Array
    member: Array
    """A mask of known nodes by classes."""
    asked: Array
    several: bool
    """Whether a node may have several classes."""

    @cached_property
    def kernels(self) -> tuple[Array, Array]:
        """With γ = 1 / dimensions."""
        return rbf_kernel(self.known), rbf_kernel(self.asked, self.known)


Classifier = Callable[[Task, Sequence[float]], Array]


def _linear(path: Callable[[Array, Array, Sequence[float]], Array], task: Task, penalties: Sequence[float]) -> Array:
    centre = task.known.mean(axis=0)  # the intercept is free, so this changes only how fast a fit ends
    known, asked = (np.column_stack([x - centre, np.ones(len(x))]) for x in (task.known, task.asked))
    return np.asarray(asked @ path(known, task.member, penalties).transpose(0, 2, 1))


def _rbf(task: Task, penalties: Sequence[float]) -> Array:
    known, asked = task.kernels

    def scores(machine: SVC) -> Array:
        if not task.several:
            return np.asarray(
                np.eye(task.member.shape[1])[machine.fit(known, task.member.argmax(axis=1)).predict(asked)]
            )
        everyones = np.full(len(asked), np.inf)
        return np.column_stack(
            [everyones if y.all() else machine.fit(known, y).decision_function(asked) for y in task.member.T]
        )

    return np.array([scores(SVC(C=1 / penalty, kernel="precomputed")) for penalty in penalties])


def _centroid(task: Task, penalties: Sequence[float]) -> Array:
    nodes, classes = np.nonzero(task.member)
    fitted = (NearestCentroid(shrink_threshold=penalty).fit(task.known[nodes], classes) for penalty in penalties)
    return -np.array([euclidean_distances(task.asked, each.centroids_) for each in fitted])


RBF = "RBF SVC"
CLASSIFIERS: dict[str, Classifier] = {
    "ridge": partial(_linear, paths.ridge),
    "multinomial L1 logistic": partial(_linear, paths.l1_multinomial),
    "linear SVC": partial(_linear, paths.squared_hinge),
    RBF: _rbf,
    "one-vs-rest L1 logistic": partial(_linear, paths.l1_logistic),
    "nearest centroid": _centroid,
}
