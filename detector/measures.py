"""How good a ranking is."""

import numpy as np
from sklearn import metrics

from graphstore.columns import Array


def auprc(spammer: Array, score: Array, weight: Array | None = None) -> float:
    return float(metrics.average_precision_score(spammer, score, sample_weight=weight))


def roc_auc(spammer: Array, score: Array, weight: Array | None = None) -> float:
    return float(metrics.roc_auc_score(spammer, score, sample_weight=weight))


def roc_auc_by_chance(spammer: Array, errors: float = 3) -> float:
    """The ROC-AUC that a ranking which knows nothing is unlikely to pass: so many standard errors over a half."""
    spammers = int(spammer.sum())
    return float(0.5 + errors * np.sqrt((len(spammer) + 1) / (12 * spammers * (len(spammer) - spammers))))


def precision_at(top: int, spammer: Array, score: Array, weight: Array) -> float:
    """Among the `top` highest scores, where a row stands for `weight` accounts. Equal scores share their places."""
    _, level = np.unique(-score, return_inverse=True)
    accounts, spammers = (np.cumsum(np.bincount(level, each)) for each in (weight, weight * spammer))
    return float(np.interp(top, np.append(0, accounts), np.append(0, spammers)) / min(top, accounts[-1]))
