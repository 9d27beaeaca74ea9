"""How good a ranking is."""

import numpy as np
from sklearn import metrics

from graphstore.columns import Array


def auprc(spammer: Array, score: Array, weight: Array) -> float:
    """Average precision, without scikit-learn's checks, since a bootstrap calls it hundreds of times."""
    accounts, spammers = _from_the_top(spammer, score, weight)
    return float(np.diff(spammers, prepend=0) @ (spammers / accounts) / spammers[-1])


def recall_at_precision(precision: float, spammer: Array, score: Array) -> float:
    accounts, spammers = _from_the_top(spammer, score, np.ones(len(score)))
    return float(spammers[spammers >= precision * accounts].max(initial=0) / max(1, spammers[-1]))


def roc_auc(spammer: Array, score: Array, weight: Array | None = None) -> float:
    return float(metrics.roc_auc_score(spammer, score, sample_weight=weight))


def roc_auc_by_chance(spammer: Array, errors: float = 3) -> float:
    """The ROC-AUC that a ranking which knows nothing is unlikely to pass: so many standard errors over a half."""
    spammers = int(spammer.sum())
    return float(0.5 + errors * np.sqrt((len(spammer) + 1) / (12 * spammers * (len(spammer) - spammers))))


def precision_at(top: int, spammer: Array, score: Array, weight: Array) -> float:
    """Among the `top` highest scores, where a row stands for `weight` accounts. Equal scores share their places."""
    accounts, spammers = _from_the_top(spammer, score, weight)
    return float(np.interp(top, np.append(0, accounts), np.append(0, spammers)) / min(top, accounts[-1]))


def _from_the_top(spammer: Array, score: Array, weight: Array) -> tuple[Array, Array]:
    """The accounts, and the spammers, at or above each distinct score."""
    _, level = np.unique(-score, return_inverse=True)
    return np.cumsum(np.bincount(level, weight)), np.cumsum(np.bincount(level, weight * spammer))
