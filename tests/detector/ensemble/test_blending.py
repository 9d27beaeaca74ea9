import numpy as np
import pytest

from detector.ensemble import blending


def test_a_learner_that_knows_nothing_or_misleads_gets_no_share():
    rng = np.random.default_rng(0)
    y = rng.random(5_000) < 0.5
    true = rng.normal(4 * y - 2, 2)  # the exact log odds
    shares, intercept = blending.fit_shares(
        np.column_stack([true, rng.normal(0, 3, len(y)), -true]), y, np.ones(len(y))
    )
    assert [shares[0] - shares[2], shares[1], intercept] == pytest.approx([1, 0, 0], abs=0.1)
    assert shares.min() >= 0
