"""A member of the stack: several learners, each on its own features, and how far to trust each."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from detector.ensemble.learners import Kernel, Linear, Trees
from detector.features.neighbours import Table
from graphstore.columns import Array

_WIDE_PENALTY = 3.0
_PULL_TO_EQUAL_SHARES = 20.0


@dataclass(frozen=True)
class BaseLearner:
    learner: Trees | Linear | Kernel
    columns: Array
    share: float = 1.0

    def margin(self, x: Array) -> Array:
        return self.learner.margin(x[:, self.columns])


@dataclass(frozen=True)
class FoldModel:
    labels: Table
    experts: list[BaseLearner]
    intercept: float = 0.0

    @classmethod
    def of(cls, labels: Table, experts: list[BaseLearner], shares: Array, intercept: float) -> Self:
        pairs = zip(experts, shares.tolist(), strict=True)
        return cls(labels, [replace(expert, share=share) for expert, share in pairs if share > 0], intercept)

    def margin(self, x: Array) -> Array:
        return sum((expert.share * expert.margin(x) for expert in self.experts), np.full(len(x), self.intercept))

    def contributions(self, x: Array) -> Array:
        parts = np.zeros(x.shape)
        for expert in self.experts:
            parts[:, expert.columns] += expert.share * expert.learner.contributions(x[:, expert.columns])
        return parts


@dataclass(frozen=True)
class FeatureGroups:
    """Which columns of the features are which."""

    wide: Array
    """All but the vector."""
    unlabelled: Array
    """Those of them that no label went into."""
    vector: Array
    conduct: Array
    """What an account and its circle do; none where only an undated graph is known."""


@dataclass(frozen=True)
class Recipe:
    columns: Array
    fit: Callable[[Array, Array, Array], Trees | Linear | Kernel]
    """From those columns of the features, the classes and the weights."""


def recipes(sight: FeatureGroups, seed: int) -> list[Recipe]:
    """With few campaigns to learn from, the wide ones learn those by heart. The narrow ones then do better on the next."""

    def trees(columns: Array) -> Recipe:
        return Recipe(columns, partial(Trees.fit, seed=seed))

    def kernel(columns: Array, vector: Array, penalty: float) -> Recipe:
        fit = partial(Kernel.fit, features=len(columns), penalty=penalty, seed=seed)
        return Recipe(np.concatenate([columns, vector]), fit)

    linear = Recipe(sight.wide, partial(Linear.fit, penalty=_WIDE_PENALTY))
    wide = [trees(sight.wide), linear, kernel(sight.unlabelled, sight.vector, 1.0)]
    narrow = [trees(sight.conduct), kernel(sight.conduct, sight.vector[:0], 0.3)] if len(sight.conduct) else []
    return wide + narrow


def shares(margins: Array, y: Array, weight: Array) -> tuple[Array, float]:
    """And an intercept, by logistic regression on each expert's margins for examples that it did not learn from."""
    equal = np.full(margins.shape[1], 1 / margins.shape[1])
    sign = np.where(y, 1.0, -1.0)

    def loss(guess: Array) -> tuple[float, Array]:
        agreement = sign * (margins @ guess[:-1] + guess[-1])
        push, stray = weight * sign * expit(-agreement), guess[:-1] - equal
        total = -weight @ log_expit(agreement) + _PULL_TO_EQUAL_SHARES / 2 * stray @ stray + guess[-1] ** 2 / 2
        return float(total), np.append(_PULL_TO_EQUAL_SHARES * stray - push @ margins, guess[-1] - push.sum())

    best = minimize(loss, [*equal, 0], jac=True, bounds=[(0, None)] * len(equal) + [(None, None)]).x
    return best[:-1], float(best[-1])
