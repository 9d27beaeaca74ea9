"""The ENWalk paper's Markov random field over the states spammer, mixed and non-spammer."""

import numpy as np
from scipy import sparse
from scipy.special import log_softmax, logsumexp

from detector.evaluation.baselines.neighbours import Follows
from graphstore.columns import Array
from graphstore.runtime.kernels import kernel

PROPAGATION = np.array([[0.80, 0.40, 0.025], [0.15, 0.50, 0.125], [0.05, 0.10, 0.850]])
"""A column is the follower's state, and a row that of the followed."""

_MIXED = 0.1
_DOUBT = 0.01
_ROUNDS = 30


def spammer_log_odds(follows: Follows, spammer: Array, train: Array) -> Array:
    """An account starts from its training label, or else from their share of spammers. Mixed counts half each way."""
    share = np.where(train, np.where(spammer, 1 - _DOUBT, _DOUBT), spammer[train].mean())
    mixed = np.where(train, _DOUBT, _MIXED)
    beliefs = log_beliefs(follows, np.column_stack([(1 - mixed) * share, mixed, (1 - mixed) * (1 - share)]))
    return np.asarray(logsumexp(beliefs, axis=1, b=[1, 0.5, 0]) - logsumexp(beliefs, axis=1, b=[0, 0.5, 1]))


def log_beliefs(follows: Follows, priors: Array) -> Array:
    """Loopy belief propagation. A mutual follow is one factor, so the result is exact wherever the graph is a forest."""
    pairs = sparse.triu(follows + 2 * follows.T, 1, format="coo")
    # By the first account's state and the second's, where the first follows, is followed, or both.
    factors = np.array([PROPAGATION.T, PROPAGATION, PROPAGATION.T * PROPAGATION])
    ends, kinds = np.column_stack([pairs.row, pairs.col]).astype(np.int32), (pairs.data - 1).astype(np.uint8)
    factors = np.stack([factors, factors.transpose(0, 2, 1)])
    beliefs, messages = np.log(priors), np.zeros((len(ends), 2, 3), np.float32)
    for _ in range(_ROUNDS):
        if _pass_messages(ends, kinds, factors, beliefs, messages, np.empty(3)) < 1e-5:
            break
    return np.asarray(log_softmax(beliefs, axis=1))


@kernel
def _pass_messages(ends: Array, kinds: Array, factors: Array, beliefs: Array, messages: Array, said: Array) -> float:
    """Each pair's two messages in turn, as logarithms. Returns the largest change."""
    largest = 0.0
    for pair in range(len(ends)):
        for side in range(2):
            sender, hearer, factor = ends[pair, side], ends[pair, 1 - side], factors[side, kinds[pair]]
            for state in range(3):
                said[state] = beliefs[sender, state] - messages[pair, 1 - side, state]
            top = max(said[0], said[1], said[2])
            for state in range(3):
                said[state] = np.exp(said[state] - top)
            for state in range(3):
                new = np.float32(
                    np.log(said[0] * factor[0, state] + said[1] * factor[1, state] + said[2] * factor[2, state])
                )
                change = np.float64(new) - messages[pair, side, state]
                beliefs[hearer, state] += change
                messages[pair, side, state] = new
                largest = max(largest, abs(change))
    return largest
