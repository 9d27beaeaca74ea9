"""Implements the ENWalk paper's Markov random field (MRF) baseline.

Each account is in one of three states: spammer, mixed or non-spammer. Each follow makes some pairs of states likelier
than others, and loopy belief propagation estimates the probability of each account's states, its *belief*.
"""

import numpy as np
from scipy import sparse
from scipy.special import log_softmax, logsumexp

from graphstore.columns import Array
from graphstore.runtime.kernels import kernel

PROPAGATION = np.array([[0.80, 0.40, 0.025], [0.15, 0.50, 0.125], [0.05, 0.10, 0.850]])
"""The paper's propagation matrix. A column is the follower's state, and a row is that of the followed account."""

_MIXED_PRIOR = 0.1
_LABEL_NOISE = 0.01
_MAX_ITERATIONS = 30


def spammer_log_odds(follows: sparse.csr_array, spammer: Array, train: Array) -> Array:
    """Return each account's log-odds of being a spammer, with the mixed state counting half for each side.

    An account's prior is its training label, or else the share of spammers among the training labels.
    """
    share = np.where(train, np.where(spammer, 1 - _LABEL_NOISE, _LABEL_NOISE), spammer[train].mean())
    mixed = np.where(train, _LABEL_NOISE, _MIXED_PRIOR)
    beliefs = log_beliefs(follows, np.column_stack([(1 - mixed) * share, mixed, (1 - mixed) * (1 - share)]))
    return np.asarray(logsumexp(beliefs, axis=1, b=[1, 0.5, 0]) - logsumexp(beliefs, axis=1, b=[0, 0.5, 1]))


def log_beliefs(follows: sparse.csr_array, priors: Array) -> Array:
    """Run loopy belief propagation, and return the log-probability of each account's three states.

    A mutual follow is one factor, so the result is exact wherever the graph is a forest.
    """
    pairs = sparse.triu(follows + 2 * follows.T, 1, format="coo")
    # In a pair of kind 0 the first account follows the second, in kind 1 it is followed, and kind 2 is mutual.
    ends, kinds = np.column_stack([pairs.row, pairs.col]).astype(np.int32), (pairs.data - 1).astype(np.uint8)
    factors = np.array([PROPAGATION.T, PROPAGATION, PROPAGATION.T * PROPAGATION])
    # The axes become: the side that sends, the kind of pair, the sender's state and the receiver's state.
    factors = np.stack([factors, factors.transpose(0, 2, 1)])
    beliefs, messages = np.log(priors), np.zeros((len(ends), 2, 3), np.float32)
    for _ in range(_MAX_ITERATIONS):
        if _pass_messages(ends, kinds, factors, beliefs, messages, np.empty(3)) < 1e-5:
            break
    return np.asarray(log_softmax(beliefs, axis=1))


@kernel
def _pass_messages(ends: Array, kinds: Array, factors: Array, beliefs: Array, messages: Array, cavity: Array) -> float:
    """Update each pair's two log-messages and the beliefs in place, and return the largest change.

    `cavity` is scratch space for the sender's belief without the message that it had from the receiver.
    """
    largest = 0.0
    for pair in range(len(ends)):
        for side in range(2):
            sender, receiver, factor = ends[pair, side], ends[pair, 1 - side], factors[side, kinds[pair]]
            for state in range(3):
                cavity[state] = beliefs[sender, state] - messages[pair, 1 - side, state]
            top = max(cavity[0], cavity[1], cavity[2])
            for state in range(3):
                cavity[state] = np.exp(cavity[state] - top)
            for state in range(3):
                total = cavity[0] * factor[0, state] + cavity[1] * factor[1, state] + cavity[2] * factor[2, state]
                message = np.float32(np.log(total))
                change = np.float64(message) - messages[pair, side, state]
                beliefs[receiver, state] += change
                messages[pair, side, state] = message
                largest = max(largest, abs(change))
    return largest
