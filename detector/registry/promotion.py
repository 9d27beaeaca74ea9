"""Decides whether a new model should take the place of the current one."""

from dataclasses import dataclass

import numpy as np

from detector.ensemble.metrics import auprc
from detector.model import Model
from detector.training.examples import ValidationSet

_RESAMPLES = 200


@dataclass(frozen=True)
class Comparison:
    """A comparison has the AUPRC of two models, and from `low` to `high` the 95% interval of the first one's lead."""

    first: float
    second: float
    low: float
    high: float


def paired_bootstrap(validation: ValidationSet, first: Model, second: Model) -> Comparison:
    """Compare two models by a paired bootstrap, in which both are measured on the same resamples of the accounts."""
    y, weight = validation.examples.spammer, validation.examples.population
    first_scores, second_scores = validation.scores(first), validation.scores(second)
    rng = np.random.default_rng(0)
    resamples = (weight * rng.exponential(size=len(y)) for _ in range(_RESAMPLES))
    leads = [auprc(y, first_scores, each) - auprc(y, second_scores, each) for each in resamples]
    low, high = np.percentile(leads, [2.5, 97.5]).tolist()
    return Comparison(auprc(y, first_scores, weight), auprc(y, second_scores, weight), low, high)


def objection(new: Model, current: Model | None, validation: ValidationSet | None) -> str | None:
    """Return why the new model must not be promoted, or None if it may be. Any model is better than none."""
    if current is None:
        return None
    if not current.report.beats_chance and (new.report.beats_chance or new.learned is None):
        return None
    if not new.report.beats_chance or validation is None:
        return "it does not beat chance"
    result = paired_bootstrap(validation, new, current)
    if result.high < 0:
        return f"its AUPRC of {result.first:.3f} is significantly below the current model's {result.second:.3f}"
    return None
