"""The two learners of the stack, each kept in a form that outlives its library's version."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import xgboost
from scipy.special import expit

from graphstore.columns import Array

_ROUNDS = 200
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
        present = ~np.isnan(x)
        centre = (np.nansum(x, axis=0) / np.maximum(1, present.sum(axis=0))).astype(np.float32)
        z = np.where(present, x - centre, 0)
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
class Trees:
    booster: Any

    @classmethod
    def fit(cls, x: Array, y: Array, weight: Array, seed: int, threads: int) -> Self:
        rows = xgboost.QuantileDMatrix(x, y, weight=weight, max_bin=64, nthread=threads)
        return cls(xgboost.train({**_TREES, "seed": seed, "nthread": threads}, rows, _ROUNDS))

    @classmethod
    def of_bytes(cls, saved: Array) -> Self:
        return cls(xgboost.Booster(model_file=bytearray(saved.tobytes())))

    def to_bytes(self) -> Array:
        return np.frombuffer(self.booster.save_raw("ubj"), np.uint8)

    def contributions(self, x: Array) -> Array:
        parts: Array = self.booster.predict(xgboost.DMatrix(x), pred_contribs=True, approx_contribs=True)
        return parts[:, :-1]

    def margin(self, x: Array) -> Array:
        margin: Array = self.booster.inplace_predict(x, predict_type="margin")
        return margin
