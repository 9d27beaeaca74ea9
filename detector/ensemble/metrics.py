"""Measures how good a ranking is."""

import numpy as np
from sklearn import metrics

from graphstore.columns import Array


def auprc(spammer: Array, score: Array, weight: Array) -> float:
    """Return the average precision, without scikit-learn's checks, since a bootstrap calls it hundreds of times."""
    accounts, spammers = _cumulative_counts(spammer, score, weight)
    return float(np.diff(spammers, prepend=0) @ (spammers / accounts) / spammers[-1])


def recall_at_precision(precision: float, spammer: Array, score: Array) -> float:
    """Return the highest recall of any threshold that reaches this precision."""
    accounts, spammers = _cumulative_counts(spammer, score, np.ones(len(score)))
    return float(spammers[spammers >= precision * accounts].max(initial=0) / max(1, spammers[-1]))


def roc_auc(spammer: Array, score: Array, weight: Array | None = None) -> float:
    """Return the area under the ROC curve."""
    return float(metrics.roc_auc_score(spammer, score, sample_weight=weight))


def roc_auc_bound(spammer: Array, errors: float = 3, weight: Array | float = 1.0) -> float:
    """Return the ROC-AUC that is so many standard errors above a half, which a random ranking is unlikely to pass."""
    # Rows of unequal weight are worth as much as a smaller number of equal ones (Kish's effective sample size).
    spammers, others = (each.sum() ** 2 / (each**2).sum() for each in (weight * spammer, weight * ~spammer))
    return float(0.5 + errors * np.sqrt((spammers + others + 1) / (12 * spammers * others)))


def precision_at(top: int, spammer: Array, score: Array, weight: Array) -> float:
    """Return the precision of the `top` highest scores. A row counts `weight` times, and equal scores share places."""
    accounts, spammers = _cumulative_counts(spammer, score, weight)
    return float(np.interp(top, np.append(0, accounts), np.append(0, spammers)) / min(top, accounts[-1]))


def cdf_area(spammer: Array, score: Array) -> float:
    """Return the area under `cdf`. Guessing gives a half, and a perfect ranking 1 less half the share of spammers."""
    share = float(spammer.mean())
    return share / 2 + (1 - share) * roc_auc(spammer, score)


def cdf(spammer: Array, score: Array, percentiles: Array) -> Array:
    """Return the share of the spammers that is among each top share of the ranking."""
    accounts, spammers = _cumulative_counts(spammer, score, np.ones(len(score)))
    ranks, recall = np.append(0, accounts) / len(score), np.append(0, spammers) / spammers[-1]
    return np.asarray(np.interp(percentiles, ranks, recall))


def reliability(spammer: Array, probability: Array) -> Array:
    """Return three rows by tenth of probability: the accounts, the spammers expected and the spammers found."""
    step = np.minimum((probability * 10).astype(int), 9)
    return np.array([np.bincount(step, each, 10) for each in (None, probability, spammer)])


def calibration_error(spammer: Array, probability: Array) -> float:
    """Return the mean gap between a probability and the share of spammers among the accounts that got about that."""
    _, expected, found = reliability(spammer, probability)
    return float(np.abs(expected - found).sum() / len(spammer))


def _cumulative_counts(spammer: Array, score: Array, weight: Array) -> tuple[Array, Array]:
    """Return the number of accounts, and of spammers, at or above each distinct score."""
    _, level = np.unique(-score, return_inverse=True)
    return np.cumsum(np.bincount(level, weight)), np.cumsum(np.bincount(level, weight * spammer))
