"""Ranks accounts by behaviour alone, for a store with too few labels to learn from. Its scores are no probabilities."""

import numpy as np

from detector.features.account_batch import AccountBatch
from detector.features.behaviour import Behaviour
from detector.features.tables import Columns
from detector.reasons import top_reasons
from graphstore.accounts.state import Accounts
from graphstore.columns import Array


def scores(accounts: Accounts) -> Array:
    """Return scores that are high only where two kinds of sign agree, or where a link is blocklisted.

    Adult words alone accuse artists, repetition alone accuses feeds, and a burst of follows alone accuses newcomers.
    """
    words, blocklisted, repeats, mentions, imbalance, unfollows = _signs(accounts).values()
    following = np.maximum(imbalance, unfollows)
    *_, second, first = np.sort([words, repeats, mentions, following], axis=0)
    soliciting = np.sqrt(words * np.maximum(following, mentions))
    return np.asarray(1 - (1 - blocklisted) * (1 - 0.5 * soliciting - 0.4 * np.sqrt(first * second) - 0.1 * first))


def reasons(batch: AccountBatch) -> list[list[str]]:
    """Return each account's strongest signs in words."""
    signs = _signs(batch.accounts)
    topics = [(Behaviour.name, topic) for topic in signs]
    return top_reasons(batch, {Behaviour.name: Behaviour()}, topics, np.column_stack(list(signs.values())))


def _signs(accounts: Accounts) -> Columns:
    """Return signs of spam from 0 to 1, each under a topic of `Behaviour`. A few events count for little."""
    state = accounts.state
    tweets, following = state["tweets"] + 5.0, accounts.following.astype(float)
    return {
        "fraud_tweets": state["fraud_tweets"] / tweets,
        "blocklisted_tweets": state["blocklisted_tweets"] / tweets,
        "duplicate_tweets": accounts.duplicate_tweets / tweets,
        "mentions": np.minimum(1, state["mentions"] / tweets) * state["link_tweets"] / tweets,
        "degree": np.maximum(0, following - accounts.followers) / (following + 20),
        "unfollows": state["unfollows"] / (state["unfollows"] + state["out_degree"] + 20),
    }
