"""Blends several learners, each on its own columns, into the model of one fold.

The three *wide* learners are trees, a logistic regression and a kernel, and see nearly all features. With few campaigns
to learn from, they learn those by heart. The two *narrow* ones are trees and a kernel that see only what an account and
its circle do, and so do better on the next campaign.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from detector.features.family import Family, SeenBy
from detector.learners import BoostedTrees, Kernel, Learner, Linear
from graphstore.columns import Array

_LINEAR_PENALTY = 3.0
_UNEQUAL_SHARES_PENALTY = 20.0


@dataclass(frozen=True)
class BaseLearner:
    """A base learner is a fitted learner with the columns that it sees and its share of the blend."""

    learner: Learner
    columns: list[int]
    share: float


@dataclass(frozen=True)
class FoldModel:
    """A fold's model is the blend that was trained without that fold's labels."""

    families: dict[str, Family]
    """These are the families that learn from labels, as they were fitted to the other folds."""
    learners: list[BaseLearner]
    intercept: float

    def margin(self, x: Array) -> Array:
        """Return the blend's log odds for each row of features."""
        margins = (each.share * each.learner.margin(x[:, each.columns]) for each in self.learners)
        return sum(margins, np.full(len(x), self.intercept))

    def contributions(self, x: Array) -> Array:
        """Return how much each feature adds to each row's margin."""
        parts = np.zeros(x.shape)
        for each in self.learners:
            parts[:, each.columns] += each.share * each.learner.contributions(x[:, each.columns])
        return parts


@dataclass(frozen=True)
class LearnerPlan:
    """A plan says which columns a learner sees, and how it is fitted to them, the classes and the weights."""

    columns: list[int]
    fit: Callable[[Array, Array, Array], Learner]


def plan_learners(seen_by: list[SeenBy], seed: int) -> list[LearnerPlan]:
    """Return the learners of one fold's model, given which of them see each column."""

    def columns(flag: SeenBy) -> list[int]:
        return [place for place, flags in enumerate(seen_by) if flag in flags]

    def kernel(features: list[int], vector: list[int], penalty: float) -> LearnerPlan:
        return LearnerPlan(features + vector, partial(Kernel.fit, features=len(features), penalty=penalty, seed=seed))

    wide, narrow, fit_trees = columns(SeenBy.WIDE), columns(SeenBy.NARROW), partial(BoostedTrees.fit, seed=seed)
    plans = [
        LearnerPlan(wide, fit_trees),
        LearnerPlan(wide, partial(Linear.fit, penalty=_LINEAR_PENALTY)),
        kernel(columns(SeenBy.KERNEL), columns(SeenBy.KERNEL_VECTOR), 1.0),
    ]
    if columns(SeenBy.ENABLES_NARROW) and len(narrow) < len(seen_by):
        plans += [LearnerPlan(narrow, fit_trees), kernel(narrow, [], 0.3)]
    return plans


def fit_shares(margins: Array, y: Array, weight: Array) -> tuple[Array, float]:
    """Return each learner's share and an intercept, given its margins for examples that it did not learn from.

    This is logistic regression, but scikit-learn's cannot keep the shares non-negative or draw them toward equal ones.
    """
    equal = np.full(margins.shape[1], 1 / margins.shape[1])
    sign = np.where(y, 1.0, -1.0)

    def loss_and_gradient(parameters: Array) -> tuple[float, Array]:
        shares, intercept = parameters[:-1], parameters[-1]
        agreement = sign * (margins @ shares + intercept)
        residuals, excess = weight * sign * expit(-agreement), shares - equal
        loss = -weight @ log_expit(agreement) + _UNEQUAL_SHARES_PENALTY / 2 * excess @ excess + intercept**2 / 2
        return loss, np.append(_UNEQUAL_SHARES_PENALTY * excess - residuals @ margins, intercept - residuals.sum())

    best = minimize(loss_and_gradient, [*equal, 0], jac=True, bounds=[(0, None)] * len(equal) + [(None, None)]).x
    return best[:-1], float(best[-1])
