"""Today's usual detectors on a graph. Each takes the follows as a matrix, who is a spammer, and a training mask."""

from typing import Any

import numpy as np
import xgboost
from scipy import sparse

from graphstore.columns import Array
from graphstore.snapshot import Snapshot

Follows = Any
"""A scipy sparse array, with a row for each follower."""


def follow_matrix(snapshot: Snapshot) -> Follows:
    return snapshot.matrix(np.ones(len(snapshot.follower), np.float32))


def neighbour_means(follows: Follows, traits: Array | None = None) -> Array:
    """Degrees and any other traits, and two rounds of their means over neighbours: GADBench's strongest recipe."""
    either = _either_way(follows)
    mean = sparse.diags_array(1 / np.maximum(1, either.sum(axis=1))) @ either
    out, into, mutual = follows.sum(axis=1), follows.sum(axis=0), follows.multiply(follows.T).sum(axis=1)
    own = np.column_stack([np.log1p(np.column_stack([out, into, mutual])), (into + 1) / (out + 1), mutual / (out + 1)])
    if traits is not None:
        own = np.hstack([own, traits[:, np.ptp(traits, axis=0) > 0].astype(own.dtype)])
    return np.hstack([own, mean @ own, mean @ (mean @ own)])


def trees(x: Array, spammer: Array, seed: int = 0, threads: int | None = None) -> xgboost.XGBClassifier:
    return xgboost.XGBClassifier(
        n_estimators=300, learning_rate=0.05, max_depth=5, subsample=0.8, random_state=seed % 2**31, n_jobs=threads
    ).fit(x, spammer)


def boosted_trees(
    follows: Follows,
    spammer: Array,
    train: Array,
    traits: Array | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Array:
    x = neighbour_means(follows, traits)
    return trees(x[train], spammer[train], seed, threads).predict_proba(x)[:, 1]


def label_propagation(follows: Follows, spammer: Array, train: Array, alpha: float = 0.8, rounds: int = 30) -> Array:
    """Label spreading (Zhou et al., 2004). The score is the spammers' share of what arrives, or of all labels."""
    either = _either_way(follows)
    scale = sparse.diags_array(np.maximum(1, either.sum(axis=1)) ** -0.5)
    spread = scale @ either @ scale
    beliefs = seeds = np.column_stack([train & spammer, train & ~spammer]).astype(np.float32)
    for _ in range(rounds):
        beliefs = alpha * (spread @ beliefs) + (1 - alpha) * seeds
    arrived = beliefs.sum(axis=1)
    return np.asarray(np.where(arrived > 0, beliefs[:, 0] / np.maximum(arrived, 1e-37), spammer[train].mean()))


def _either_way(follows: Follows) -> Follows:
    return ((follows + follows.T) > 0).astype(np.float32)
