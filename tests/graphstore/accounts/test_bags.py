from collections import Counter

import numpy as np
import pytest

from graphstore.accounts.bags import ENTRY, Bags


@pytest.mark.parametrize("cap", [None, 4])
def test_a_bag_counts_the_smallest_values_like_a_counter(cap):
    rng, counters = np.random.default_rng(0), [Counter() for _ in range(6)]
    bags = Bags(np.zeros(7, np.int64), np.zeros(0, ENTRY))
    for size in (0, 1, 30, 5, 30):
        rows, values = rng.integers(5, size=size), rng.choice([0, 1, 5, 9, 77, 2**31, 2**32 - 1], size)
        bags = bags.add(rows, values, cap)
        for row, value in zip(rows, values, strict=True):
            counters[row][value] += 1
    for row, counter in enumerate(counters):
        assert bags.take(np.array([row])).entries.tolist() == sorted(counter.items())[:cap]
