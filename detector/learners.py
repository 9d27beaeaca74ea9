"""Holds the classifiers that the ensemble blends, and that a family of features may fit for itself.

Each keeps only plain arrays or xgboost's own format, so that a saved model holds no pickle and outlives a library's
version. A *margin* is a learner's output in log odds. Its *contributions* say how much each column adds to the margin.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Self

import numpy as np
import xgboost
from sklearn.linear_model import LogisticRegression

from graphstore.columns import Array, row_chunks

_PRIOR_WEIGHT = 0.02
_LANDMARKS = 400
_GAMMA = 0.5
"""This is the RBF kernel's gamma for examples whose mean squared distance from their centre is 1."""
_LOG_ODDS_SCALE = 8.0
"""This stretches a regression on 0 and 1 to about the range of log odds."""
_CHUNK_SIZE = 8_192
_ROWS_IN_CACHE = 128
_ROUNDS = 200
_ROWS_FOR_BINS = 10_000
_TREE_PARAMETERS = {
    "objective": "binary:logistic",
    "learning_rate": 0.08,
    "max_depth": 5,
    "subsample": 0.8,
    "colsample_bytree": 0.3,
    "reg_lambda": 3.0,
    "max_bin": 64,
    "nthread": 1,
}


class Learner(ABC):
    """A learner is a fitted classifier. A saved model refers to its class by `name`."""

    name: ClassVar[str]

    @abstractmethod
    def margin(self, x: Array) -> Array:
        """Return the log odds of spammer for each row. They must not depend on which other rows are given."""

    @abstractmethod
    def contributions(self, x: Array) -> Array:
        """Return how much each value of `x` adds to its row's margin."""


@dataclass(frozen=True)
class Linear(Learner):
    """This is logistic regression, in which a missing value counts as its column's mean."""

    name = "linear"

    centre: Array
    low: Array
    high: Array
    """A value beyond those seen in training counts as the furthest that was seen."""
    slopes: Array
    intercept: Array

    @classmethod
    def fit(cls, x: Array, y: Array, weight: Array, penalty: float) -> Self:
        """Fit it with an L2 penalty on standardised columns."""
        centre, z = _centre(x)
        low, high = z.min(axis=0, initial=0), z.max(axis=0, initial=0)
        spread = np.sqrt(np.square(z).sum(axis=0) / max(1, len(z))) + 1e-6
        # A faint example of each class lies at the centre, so that the fit is finite even if a class is missing.
        z = np.vstack([z / spread, np.zeros((2, len(centre)), z.dtype)])
        regression = LogisticRegression(C=1 / penalty, solver="newton-cholesky")
        regression.fit(z, np.append(y, [True, False]), np.append(weight, [_PRIOR_WEIGHT] * 2))
        slopes = (regression.coef_[0] / spread).astype(np.float32)
        return cls(centre, low, high, slopes, np.array(regression.intercept_[0], float))

    def contributions(self, x: Array) -> Array:
        """Return each value's distance from its column's mean, times the column's slope."""
        return np.asarray(np.clip(np.where(np.isnan(x), 0, x - self.centre), self.low, self.high) * self.slopes)

    def margin(self, x: Array) -> Array:
        """Add up the contributions in double precision, since the order of the sum depends on the batch."""
        return np.asarray(self.contributions(x).sum(axis=1, dtype=float) + self.intercept)


@dataclass(frozen=True)
class Kernel(Learner):
    """This is ridge regression with an RBF kernel, on a sample of the examples as landmarks (Nyström's method).

    The first columns are standardised features. The rest are a vector of unit length, which weighs as much as they do.
    """

    name = "kernel"

    centre: Array
    scale: Array
    limit: Array
    """A scaled value is clipped to this distance from the centre."""
    landmarks: Array
    slopes: Array
    intercept: Array

    @classmethod
    def fit(cls, x: Array, y: Array, weight: Array, features: int, penalty: float, seed: int) -> Self:
        """Fit it to examples whose first `features` columns are features, and whose other columns are a vector."""
        centre, z = _centre(x)
        spread, scale = z.std(axis=0), np.ones(x.shape[1], np.float32)
        scale[:features] = (spread[:features] > 1e-6) / (spread[:features] + 1e-6) / np.sqrt(max(1, features))
        scale *= np.sqrt(_GAMMA / max(1e-6, ((spread * scale) ** 2).sum()))
        limit = 4 * spread * scale
        z = np.clip(z * scale, -limit, limit)
        # Half the landmarks come from each class, however rare one is.
        priority = weight / np.maximum(1e-9, np.where(y, weight @ y, weight @ ~y)) + 1e-12
        landmarks = z[np.argsort(np.random.default_rng(seed).exponential(size=len(z)) / priority)[:_LANDMARKS]]
        # The normal equations are summed here. With scikit-learn's Nystroem and Ridge, a fit measured 2.3 to 2.9 times
        # as long on 16,000 to 40,000 rows, and they hold the whole map of examples by landmarks in memory.
        root_weight, mean = np.sqrt(weight, dtype=np.float64), float(weight @ y / max(1e-9, weight.sum()))
        gram = penalty * _rbf_kernel(landmarks, landmarks) + 0.01 * np.eye(len(landmarks))
        target = np.zeros(len(landmarks))
        for rows in row_chunks(len(z), _CHUNK_SIZE):
            # Where many examples are alike the equations are nearly singular, and single precision gives nonsense.
            similarity = _rbf_kernel(z[rows], landmarks) * root_weight[rows, None]
            gram += similarity.T @ similarity
            target += (root_weight * (y - mean))[rows] @ similarity
        slopes = (np.linalg.solve(gram, target) * _LOG_ODDS_SCALE).astype(np.float32)
        return cls(centre, scale, limit, landmarks, slopes, np.array((mean - 0.5) * _LOG_ODDS_SCALE))

    def contributions(self, x: Array) -> Array:
        """Integrate the gradient along the line from the centre, so that the parts add up to the margin's rise."""
        z, gradient = self._scale(x), np.zeros(x.shape)
        for node, weight in zip(*np.polynomial.legendre.leggauss(3), strict=True):
            point = z * np.float32((1 + node) / 2)
            terms = _rbf_kernel(point, self.landmarks) * self.slopes * np.float32(weight / 2)
            gradient += 2 * (terms @ self.landmarks - point * terms.sum(axis=1, keepdims=True))
        return np.asarray(z * gradient)

    def margin(self, x: Array) -> Array:
        """Sum over the landmarks in double precision, since the rounding of a matrix product depends on the batch."""
        landmarks = self.landmarks.astype(float)
        # exp(-|z - l|²) is exp(2 z·l) exp(-|l|²) exp(-|z|²), and only the first factor needs the whole matrix.
        doubled, slopes = 2 * landmarks.T, self.slopes * np.exp(-np.vecdot(landmarks, landmarks))
        blocks = (z.astype(float) for z in np.array_split(self._scale(x), 1 + len(x) // _ROWS_IN_CACHE))
        sums = [np.exp(z @ doubled) @ slopes * np.exp(-np.vecdot(z, z)) for z in blocks]
        return np.asarray(np.concatenate(sums) + self.intercept)

    def _scale(self, x: Array) -> Array:
        return np.asarray(np.clip(np.where(np.isnan(x), 0, x - self.centre) * self.scale, -self.limit, self.limit))


@dataclass(frozen=True)
class BoostedTrees(Learner):
    """These are xgboost's trees. They run on one thread, since several learners or batches at once are faster."""

    name = "trees"

    trees: xgboost.Booster

    @classmethod
    def fit(cls, x: Array, y: Array, weight: Array, seed: int) -> Self:
        """Fit them, with the edges of the bins taken from a sample of the rows."""
        binned, step = partial(xgboost.QuantileDMatrix, max_bin=64, nthread=1), len(x) // _ROWS_FOR_BINS
        rows = binned(x, y, weight=weight, ref=binned(x[::step], weight=weight[::step]) if step > 1 else None)
        return cls(xgboost.train({**_TREE_PARAMETERS, "seed": seed}, rows, _ROUNDS))

    def contributions(self, x: Array) -> Array:
        """Credit each split on a row's path with the change that it makes to the expected margin."""
        return self.trees.predict(xgboost.DMatrix(x, nthread=1), pred_contribs=True, approx_contribs=True)[:, :-1]

    def margin(self, x: Array) -> Array:
        """Add up the leaves that each row reaches."""
        return np.asarray(self.trees.inplace_predict(x, predict_type="margin"))


LEARNERS = Linear, Kernel, BoostedTrees


def _centre(x: Array) -> tuple[Array, Array]:
    """Return the columns' means, and the columns less those means, with 0 for a missing value."""
    present = ~np.isnan(x)
    centre = (np.nansum(x, axis=0) / np.maximum(1, present.sum(axis=0))).astype(np.float32)
    return centre, np.where(present, x - centre, 0)


def _rbf_kernel(points: Array, landmarks: Array) -> Array:
    exponents = points @ (2 * landmarks.T)
    exponents -= (points**2).sum(axis=1, keepdims=True)
    exponents -= (landmarks**2).sum(axis=1)
    return np.asarray(np.exp(exponents, out=exponents))
