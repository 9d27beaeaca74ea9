"""The detectors to beat. Each takes a graph's follows as a scipy matrix, labels and a training mask, and scores everyone."""

import numpy as np
import xgboost
from scipy import sparse
from sklearn.linear_model import LogisticRegression


def neighbour_means(follows):
    """Degrees and two rounds of their means over neighbours: GADBench's strongest recipe."""
    either = ((follows + follows.T) > 0).astype(np.float32)
    mean = sparse.diags_array(1 / np.maximum(1, either.sum(axis=1))) @ either
    out, into, mutual = follows.sum(axis=1), follows.sum(axis=0), follows.multiply(follows.T).sum(axis=1)
    own = np.column_stack([np.log1p(np.column_stack([out, into, mutual])), (into + 1) / (out + 1), mutual / (out + 1)])
    return np.hstack([own, mean @ own, mean @ (mean @ own)])


def trees(x, y):
    return xgboost.XGBClassifier(n_estimators=300, learning_rate=0.05, max_depth=5, subsample=0.8).fit(x, y)


def boosted_trees(follows, y, train):
    x = neighbour_means(follows)
    return trees(x[train], y[train]).predict_proba(x)[:, 1]


def vectors_and_logistic(vectors, y, train):
    return LogisticRegression(max_iter=1000).fit(vectors[train], y[train]).decision_function(vectors)


def label_propagation(follows, y, train, alpha=0.8, rounds=30):
    """Label spreading (Zhou et al., 2004); the score is the spammers' share of what arrives."""
    either = ((follows + follows.T) > 0).astype(np.float32)
    scale = sparse.diags_array(np.maximum(1, either.sum(axis=1)) ** -0.5)
    spread = scale @ either @ scale
    beliefs = seeds = np.column_stack([train & y, train & ~y]).astype(np.float32)
    for _ in range(rounds):
        beliefs = alpha * (spread @ beliefs) + (1 - alpha) * seeds
    return beliefs[:, 0] / np.maximum(beliefs.sum(axis=1), 1e-12)
