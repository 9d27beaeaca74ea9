from collections import Counter

import numpy as np
import pytest
from scipy.special import expit

from walker.sampling import GAMMA, alias_table, draw, mix
from walker.skipgram import blocks


def slow_twin(vectors, contexts, tokens, positions, window, table, state, rate, trainable):
    """Block by block: sum each pair's gradient at the block's start, and move each node by its mean."""
    draws = 0
    for first in range(0, len(tokens), 16):
        centres = range(first, min(first + 16, len(tokens)))
        near = [
            j
            for j in range(len(tokens))
            if positions[first] - window <= positions[j] <= positions[centres[-1]] + window
        ]
        states = [np.uint64((state + int(GAMMA) * (draws + n + 1)) % 2**64) for n in range(blocks.SHARED_NEGATIVES)]
        negatives = [draw(table, np.uint64(mix(each))) for each in states]
        draws += len(negatives)
        as_centre, as_row = Counter(tokens[list(centres)]), Counter([*tokens[near], *negatives])
        moved, moved_contexts = vectors.copy(), contexts.copy()
        for i in centres:
            pairs = [
                (tokens[j], 1, max(0, window + 1 - abs(positions[i] - positions[j])) / window) for j in near if j != i
            ]
            each = 5 * sum(weight for *_, weight in pairs) / len(negatives)
            for other, truth, weight in pairs + [(node, 0, each) for node in negatives]:
                gradient = rate * weight * (truth - expit(vectors[tokens[i]] @ contexts[other]))
                moved[tokens[i]] += gradient * contexts[other] / as_centre[tokens[i]]
                moved_contexts[other] += gradient * vectors[tokens[i]] / as_row[other]
        free = trainable[:, None] if len(trainable) else True
        vectors, contexts = np.where(free, moved, vectors), np.where(free, moved_contexts, contexts)
    return vectors, contexts


@pytest.mark.parametrize("trainable", [np.zeros(0, bool), np.arange(41) % 5 == 0])
def test_the_kernel_does_what_its_slow_twin_does(trainable):
    rng, nodes, width, window = np.random.default_rng(0), 40, 32, 3
    vectors, contexts = rng.normal(0, 0.4, (2, nodes + 1, width)).astype(np.float32)
    contexts[-1] = 0
    tokens = rng.integers(nodes, size=43).astype(np.int32)
    positions = np.arange(43) + window * (np.arange(43) // 12)
    table = alias_table(rng.random(nodes))
    expected = slow_twin(vectors, contexts, tokens, positions, window, table, 5, 0.05, trainable)

    block = blocks.Block.allocate(width, window)
    flat = vectors.ravel(), contexts.ravel()
    blocks.train(*flat, width, tokens, positions, window, table, np.uint64(5), 0.05, 0.05, trainable, block)
    np.testing.assert_allclose([vectors, contexts], expected, atol=2e-4)
