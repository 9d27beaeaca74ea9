import numpy as np
import pytest

from walker.sampling import alias_table


def test_an_alias_table_gives_each_slot_its_share():
    weights = np.random.default_rng(0).choice([0, 1e-6, 1, 5, 300], 40)
    table, probabilities = alias_table(weights), np.zeros(40)
    for slot, (keep, other) in enumerate(table.tolist()):
        probabilities[slot] += keep / 2**32 / 40
        probabilities[other] += (1 - keep / 2**32) / 40
    assert probabilities == pytest.approx(weights / weights.sum(), abs=1e-9)
