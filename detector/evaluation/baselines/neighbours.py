"""Holds two baselines that learn from neighbours: boosted trees and label propagation."""

import numpy as np
from scipy import sparse
from xgboost import XGBClassifier

from graphstore.columns import Array
from graphstore.snapshot import Snapshot

_ALPHA = 0.8
"""In label propagation, this share of an account's belief comes from its neighbours."""
_ITERATIONS = 30


def follow_matrix(snapshot: Snapshot) -> sparse.csr_array:
    """Return the follows as a sparse matrix of ones, with a row for each follower."""
    return snapshot.matrix(np.ones(len(snapshot.follower), np.float32))


def neighbour_means(follows: sparse.csr_array, features: Array | None = None) -> Array:
    """Return each account's degrees and other `features`, and two rounds of their means over its neighbours.

    Boosted trees on these columns are the strongest recipe of the GADBench benchmark.
    """
    adjacency = _undirected(follows)
    mean = sparse.diags_array(1 / np.maximum(1, adjacency.sum(axis=1))) @ adjacency
    out, into, mutual = follows.sum(axis=1), follows.sum(axis=0), follows.multiply(follows.T).sum(axis=1)
    own = np.column_stack([np.log1p(np.column_stack([out, into, mutual])), (into + 1) / (out + 1), mutual / (out + 1)])
    if features is not None:
        own = np.hstack([own, features[:, np.ptp(features, axis=0) > 0].astype(own.dtype)])
    return np.hstack([own, mean @ own, mean @ (mean @ own)])


def fit_trees(x: Array, spammer: Array, seed: int = 0, threads: int | None = None) -> XGBClassifier:
    """Fit the baseline's gradient-boosted trees to the rows of `x`, and return them."""
    return XGBClassifier(
        n_estimators=300, learning_rate=0.05, max_depth=5, subsample=0.8, random_state=seed % 2**31, n_jobs=threads
    ).fit(x, spammer)


def label_propagation(follows: sparse.csr_array, spammer: Array, train: Array) -> Array:
    """Spread the labels (Zhou et al., 2004), and return the spammers' share of what reaches each account.

    An account that no label reaches gets the share of spammers among the training labels.
    """
    adjacency = _undirected(follows)
    scale = sparse.diags_array(np.maximum(1, adjacency.sum(axis=1)) ** -0.5)
    normalised = scale @ adjacency @ scale
    beliefs = labels = np.column_stack([train & spammer, train & ~spammer]).astype(np.float32)
    for _ in range(_ITERATIONS):
        beliefs = _ALPHA * (normalised @ beliefs) + (1 - _ALPHA) * labels
    total = beliefs.sum(axis=1)
    return np.asarray(np.where(total > 0, beliefs[:, 0] / np.maximum(total, 1e-37), spammer[train].mean()))


def _undirected(follows: sparse.csr_array) -> sparse.csr_array:
    return ((follows + follows.T) > 0).astype(np.float32)
