"""Holds the ENWalk paper's two PageRank baselines, in which a low rank is suspicious."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, lgmres
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import scale

from graphstore.accounts.state import Accounts
from graphstore.columns import Array
from graphstore.runtime.errors import EnwalkError

_DAMPING = 0.85
_COUNTS = ("blocklisted_tweets", "tweets", "mentions", "adult_tweets", "violent_tweets", "promotional_tweets")


def pagerank(follows: sparse.csr_array, trust: Array | None = None) -> Array:
    """Return each account's PageRank: the paper's PR-T, or with `trust` its PR-TITP.

    Rank flows from follower to followed. Trust is the prior, and also weighs each follow by its target. An account
    that follows nobody trusted passes its rank to the prior.
    """
    trust = trust if trust is not None and trust.any() else np.ones(follows.shape[0])
    out_weight = follows @ trust
    share = np.divide(_DAMPING, out_weight, out=np.zeros(len(trust)), where=out_weight > 0)
    incoming = follows.T.astype(float)
    # Up to a factor, an account's rank less what flows into it is its prior, so PageRank is a sparse linear system.
    # Of scipy's solvers, gmres and bicgstab fail on long chains of follows. networkx's PageRank needs a Python object
    # for each follow, and took about 60 times as long on graphs of 0.3 and 2.3 million follows.
    system = LinearOperator(follows.shape, lambda rank: rank - trust * (incoming @ (share * rank)), dtype=float)
    rank, failed = lgmres(system, trust, rtol=1e-10, maxiter=100)
    if failed:
        raise EnwalkError("PageRank did not converge on this graph.")
    return np.asarray(rank / rank.sum())


def trust_features(accounts: Accounts) -> Array:
    """Return the eight features from which the paper predicts trust, with a row for each account."""
    counts = [accounts.state[name] for name in _COUNTS]
    return np.column_stack([*counts, accounts.duplicate_tweets, accounts.activity_window])


def predict_trust(accounts: Accounts, spammer: Array, train: Array) -> Array:
    """Return each account's trust from 0 to 1, by a linear regression on the training labels in which genuine is 1."""
    x = scale(trust_features(accounts))
    return np.asarray(LinearRegression().fit(x[train], ~spammer[train]).predict(x).clip(0, 1))
