"""Tests whether a model has learned anything, beyond what luck and the silence of suspended accounts explain."""

import numpy as np

from detector.ensemble.metrics import roc_auc, roc_auc_bound
from detector.training.examples import Examples
from detector.training.fitting import FittedStack
from graphstore.columns import Array

_PRIOR_EXAMPLES = 5
"""So many examples of the usual mix are added at each age, so that a few stray ones set no ratio."""


def beats_chance(examples: Examples, fitted: FittedStack, margins: Array, errors: float) -> bool:
    """Return whether the held-out ROC-AUC is this many standard errors above a half, in two tests.

    The first is on the `margins` that users get. But a model can pass that only because its spammers were suspended
    young, which catches nobody in time. So the second is on the rows of the training, with that advantage removed.
    """
    spammer, both = examples.spammer, np.tile(examples.spammer, 2)
    independent = examples.population * (examples.weight > 0)
    balanced = fitted.weights * _silence_weights(fitted.ages.ravel(), both, fitted.weights.ravel()).reshape(2, -1)
    tests = (
        (roc_auc(spammer, margins, independent), independent),
        (roc_auc(both, fitted.margins.ravel(), balanced.ravel()), balanced.sum(axis=0)),
    )
    return all(area > roc_auc_bound(spammer, errors, weight) for area, weight in tests)


def _silence_weights(ages: Array, spammer: Array, weight: Array) -> Array:
    """Return factors that keep the ratio of spammers to genuine rows from falling with age.

    Suspension can only make spammers rarer with age. Where they grow more common, that is their own doing, and stays.
    An account that has done nothing dated counts as the youngest.
    """
    step = np.floor(4 * np.log2(np.nan_to_num(ages, nan=-1) + 2)).astype(int)
    spammers, genuine = (np.bincount(step, weight * side) for side in (spammer, ~spammer))
    prior = _PRIOR_EXAMPLES * np.average(spammer, weights=weight)
    ratio = (spammers + prior) / (genuine + _PRIOR_EXAMPLES - prior)
    highest = np.maximum.accumulate(ratio * (spammers + genuine > 0))
    excess = ((spammers + 1e-6) / (genuine * highest + 1e-6))[step]
    return np.asarray(np.minimum(1, np.where(spammer, 1 / excess, excess)))
