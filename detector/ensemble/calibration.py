"""Turns the stack's margins into probabilities."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit

from detector.learners import Linear
from graphstore.columns import Array


@dataclass(frozen=True)
class Calibration:
    """This is Platt scaling: a logistic curve over the margin, which keeps the ranking."""

    slope: float
    intercept: float

    @classmethod
    def fit(cls, margins: Array, spammer: Array, weight: Array) -> Self:
        """Fit the curve by logistic regression, or return a flat one if it would fall."""
        # Platt's softened targets keep a few separable labels from claiming certainty. For them, each example is given
        # once as a spammer and once as genuine.
        target = np.where(spammer, 1 - 1 / (spammer.sum() + 2), 1 / ((~spammer).sum() + 2))
        weights = np.concatenate([weight * target, weight * (1 - target)]) / weight.mean()
        line = Linear.fit(np.tile(margins, 2)[:, None], np.repeat([True, False], len(margins)), weights, penalty=1e-3)
        slope, centre = line.slopes.item(), line.centre.item()
        return cls(slope, line.intercept.item() - slope * centre) if slope > 0 else cls.flat(spammer, weight)

    @classmethod
    def flat(cls, spammer: Array, weight: Array) -> Self:
        """Return the calibration that gives the share of spammers, whatever the margin."""
        return cls(0.0, float(logit(np.average(spammer, weights=weight))))

    def __call__(self, margins: Array) -> Array:
        """Return the probability of spammer for each margin."""
        return np.asarray(expit(self.slope * margins + self.intercept))
