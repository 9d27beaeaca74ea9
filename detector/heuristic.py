"""A ranking by behaviour alone, for a store with too few labels to learn from. It is no probability."""

import numpy as np

from graphstore.accounts.state import Accounts
from graphstore.columns import Array

SIGNS = ("fraud_tweets", "blocklisted_tweets", "duplicate_tweets", "mentions", "follow_balance", "unfollows")


def signs(accounts: Accounts) -> Array:
    """Each of SIGNS from 0 to 1, a column each. A few events count for little."""
    state = accounts.state
    tweets, following = state["tweets"] + 5.0, accounts.following.astype(float)
    return np.column_stack(
        [
            state["fraud_tweets"] / tweets,
            state["blocklisted_tweets"] / tweets,
            accounts.duplicate_tweets / tweets,
            np.minimum(1, state["mentions"] / tweets) * state["link_tweets"] / tweets,
            np.maximum(0, following - accounts.followers) / (following + 20),
            state["unfollows"] / (state["unfollows"] + state["out_degree"] + 20),
        ]
    )


def suspicion(signs: Array) -> Array:
    """High only where two kinds of sign agree, or a link is blocklisted.

    Adult words alone accuse artists, repetition alone accuses feeds, and a burst of follows alone accuses newcomers.
    """
    words, blocklisted, repeats, pestering, imbalance, churn = signs.T
    following = np.maximum(imbalance, churn)
    *_, second, first = np.sort([words, repeats, pestering, following], axis=0)
    pushy = np.sqrt(words * np.maximum(following, pestering))
    score: Array = 1 - (1 - blocklisted) * (1 - 0.5 * pushy - 0.4 * np.sqrt(first * second) - 0.1 * first)
    return score
