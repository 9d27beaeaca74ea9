"""From the stack's margins to probabilities."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit

from detector.ensemble.learners import Linear
from graphstore.columns import Array


@dataclass(frozen=True)
class Calibration:
    """Platt scaling, which keeps the ranking."""

    slope: float
    intercept: float

    @classmethod
    def fit(cls, margins: Array, spammer: Array, weight: Array) -> Self:
        # Platt's softened targets keep a few separable labels from claiming certainty.
        soft = np.where(spammer, 1 - 1 / (spammer.sum() + 2), 1 / ((~spammer).sum() + 2))
        line = Linear.fit(margins[:, None], soft, weight / weight.mean(), penalty=1e-3)
        slope = float(line.slopes[0])
        return (
            cls(slope, float(line.intercept) - slope * float(line.centre[0]))
            if slope > 0
            else cls.flat(spammer, weight)
        )

    @classmethod
    def flat(cls, spammer: Array, weight: Array) -> Self:
        """The share of spammers, whatever the margin."""
        return cls(0.0, float(logit(np.average(spammer, weights=weight))))

    def __call__(self, margins: Array) -> Array:
        chance: Array = expit(self.slope * margins + self.intercept)
        return chance
