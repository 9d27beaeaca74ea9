"""The ENWalk paper's two PageRanks, in which a low rank is suspicious."""

import numpy as np
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import scale

from detector.evaluation.baselines.neighbours import Follows
from graphstore.accounts.state import Accounts
from graphstore.columns import Array

RESTART = 0.15

_COUNTS = ("blocklisted_tweets", "tweets", "mentions", "adult_tweets", "violent_tweets", "promotional_tweets")


def pagerank(follows: Follows, trust: Array | None = None) -> Array:
    """PR-T. With `trust` it is PR-TITP: that is the prior, and weighs each follow by its target.

    Rank flows from follower to followed. An account that follows nobody trusted passes its rank to the prior.
    """
    trust = trust if trust is not None and trust.any() else np.ones(follows.shape[0])
    rank = prior = trust / trust.sum()
    leaving = follows @ trust
    share = np.divide(1, leaving, out=np.zeros(len(trust)), where=leaving > 0)
    arriving = follows.T.astype(float)
    for _ in range(200):
        passed = (1 - RESTART) * trust * (arriving @ (rank * share))
        earlier, rank = rank, passed + (1 - passed.sum()) * prior
        if np.abs(rank - earlier).sum() < 1e-12:
            break
    return np.asarray(rank)


def trust_features(accounts: Accounts) -> Array:
    """The paper's eight."""
    counts = [accounts.state[name] for name in _COUNTS]
    return np.column_stack([*counts, accounts.duplicate_tweets, accounts.activity_window])


def trust(accounts: Accounts, spammer: Array, train: Array) -> Array:
    """A linear regression on the training labels, where genuine is 1, clipped to be from 0 to 1."""
    x = scale(trust_features(accounts))
    return np.asarray(LinearRegression().fit(x[train], ~spammer[train]).predict(x).clip(0, 1))
