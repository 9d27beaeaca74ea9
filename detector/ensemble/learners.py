"""The learners of the stack, each kept in a form that outlives its library's version."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import xgboost
from scipy.special import expit

from graphstore.columns import Array, row_chunks

_LANDMARKS = 400
_SHARPNESS = 0.5
"""Of the RBF kernel, where examples lie at a mean square of 1 from their centre."""
_LOG_ODDS = 8.0
"""Stretches a regression on 0 and 1 to about the range of log odds."""
_ROWS_AT_ONCE = 8_192
_ROUNDS = 200
_ROWS_FOR_BINS = 10_000
_TREES = {
    "objective": "binary:logistic",
    "learning_rate": 0.08,
    "max_depth": 5,
    "subsample": 0.8,
    "colsample_bytree": 0.3,
    "reg_lambda": 3.0,
    "max_bin": 64,
}


@dataclass(frozen=True)
class Linear:
    """Logistic regression, in which a missing value counts as the usual one."""

    centre: Array
    low: Array
    high: Array
    """A value beyond those seen in training counts as the furthest seen."""
    slopes: Array
    intercept: Array

    @classmethod
    def fit(cls, x: Array, y: Array, weight: Array, penalty: float) -> Self:
        """Newton's method with an L2 penalty on standardised columns."""
        centre, z = _centred(x)
        low, high, spread = z.min(axis=0, initial=0), z.max(axis=0, initial=0), z.std(axis=0) + 1e-6
        z = np.column_stack([z / spread, np.ones(len(z))]).astype(np.float32)
        ridge = np.append(np.full(x.shape[1], penalty), 0.01)
        beta = np.zeros(z.shape[1])
        for _ in range(25):
            chance = expit(z @ beta.astype(np.float32))
            scaled = z * np.sqrt(weight * chance * (1 - chance)).astype(np.float32)[:, None]
            gradient = (weight * (y - chance)).astype(np.float32) @ z - ridge * beta
            step = np.linalg.solve(scaled.T @ scaled + np.diag(ridge), gradient)
            beta += step / max(1.0, np.abs(z @ step.astype(np.float32)).mean() / 2)
            if np.abs(step).max() < 0.01:
                break
        return cls(centre, low, high, (beta[:-1] / spread).astype(np.float32), np.array(beta[-1]))

    def contributions(self, x: Array) -> Array:
        parts: Array = np.clip(np.where(np.isnan(x), 0, x - self.centre), self.low, self.high) * self.slopes
        return parts

    def margin(self, x: Array) -> Array:
        return np.asarray(self.contributions(x).sum(axis=1) + self.intercept)


@dataclass(frozen=True)
class Kernel:
    """Ridge regression with an RBF kernel, on a sample of the examples as landmarks (Nyström's method).

    The first columns are standardised features. The rest are a vector of unit length, which weighs as much as they do.
    """

    centre: Array
    scale: Array
    reach: Array
    landmarks: Array
    slopes: Array
    intercept: Array

    @classmethod
    def fit(cls, x: Array, y: Array, weight: Array, features: int, penalty: float, seed: int) -> Self:
        centre, z = _centred(x)
        spread, scale = z.std(axis=0), np.ones(x.shape[1], np.float32)
        scale[:features] = (spread[:features] > 1e-6) / (spread[:features] + 1e-6) / np.sqrt(max(1, features))
        scale *= np.sqrt(_SHARPNESS / max(1e-6, ((spread * scale) ** 2).sum()))
        reach = 4 * spread * scale
        z = np.clip(z * scale, -reach, reach)
        # Half the landmarks come from each class, however rare one is.
        urn = weight / np.maximum(1e-9, np.where(y, weight @ y, weight @ ~y)) + 1e-12
        landmarks = z[np.argsort(np.random.default_rng(seed).exponential(size=len(z)) / urn)[:_LANDMARKS]]
        root, usual = np.sqrt(weight, dtype=np.float64), float(weight @ y / max(1e-9, weight.sum()))
        normal = penalty * _closeness(landmarks, landmarks) + 0.01 * np.eye(len(landmarks))
        target = np.zeros(len(landmarks))
        for rows in row_chunks(len(z), _ROWS_AT_ONCE):
            # Where many examples are alike the equations are nearly singular, and single precision gives nonsense.
            near = _closeness(z[rows], landmarks) * root[rows, None]
            normal += near.T @ near
            target += (root * (y - usual))[rows] @ near
        slopes = np.linalg.solve(normal, target)
        intercept = np.array((usual - 0.5) * _LOG_ODDS)
        return cls(centre, scale, reach, landmarks, (slopes * _LOG_ODDS).astype(np.float32), intercept)

    def contributions(self, x: Array) -> Array:
        """Gradients integrated along the line from the centre, so that they add up to the margin's rise."""
        z, slope = self._placed(x), np.zeros(x.shape)
        for node, weight in zip(*np.polynomial.legendre.leggauss(3), strict=True):
            point = z * np.float32((1 + node) / 2)
            pull = _closeness(point, self.landmarks) * self.slopes * np.float32(weight / 2)
            slope += 2 * (pull @ self.landmarks - point * pull.sum(axis=1, keepdims=True))
        return np.asarray(z * slope)

    def margin(self, x: Array) -> Array:
        return np.asarray(_closeness(self._placed(x), self.landmarks) @ self.slopes + self.intercept)

    def _placed(self, x: Array) -> Array:
        return np.asarray(np.clip(np.where(np.isnan(x), 0, x - self.centre) * self.scale, -self.reach, self.reach))


def _centred(x: Array) -> tuple[Array, Array]:
    """The columns' means, and the columns less those, with 0 for a missing value."""
    present = ~np.isnan(x)
    centre = (np.nansum(x, axis=0) / np.maximum(1, present.sum(axis=0))).astype(np.float32)
    return centre, np.where(present, x - centre, 0)


def _closeness(points: Array, landmarks: Array) -> Array:
    squares = points @ (2 * landmarks.T)
    squares -= (points**2).sum(axis=1, keepdims=True)
    squares -= (landmarks**2).sum(axis=1)
    return np.asarray(np.exp(squares, out=squares))


@dataclass(frozen=True)
class Trees:
    booster: Any

    @classmethod
    def fit(cls, x: Array, y: Array, weight: Array, seed: int) -> Self:
        """On one thread, as are its predictions: several learners, or runs of accounts, at once are faster."""
        binned, step = partial(xgboost.QuantileDMatrix, max_bin=64, nthread=1), len(x) // _ROWS_FOR_BINS
        rows = binned(x, y, weight=weight, ref=binned(x[::step], weight=weight[::step]) if step > 1 else None)
        return cls(xgboost.train({**_TREES, "seed": seed, "nthread": 1}, rows, _ROUNDS))

    @classmethod
    def of_bytes(cls, saved: Array) -> Self:
        booster = xgboost.Booster(model_file=bytearray(saved.tobytes()))
        booster.set_param({"nthread": 1})
        return cls(booster)

    def to_bytes(self) -> Array:
        return np.frombuffer(self.booster.save_raw("ubj"), np.uint8)

    def contributions(self, x: Array) -> Array:
        parts: Array = self.booster.predict(xgboost.DMatrix(x, nthread=1), pred_contribs=True, approx_contribs=True)
        return parts[:, :-1]

    def margin(self, x: Array) -> Array:
        margin: Array = self.booster.inplace_predict(x, predict_type="margin")
        return margin
