import numpy as np
import pytest

from detector.ensemble import metrics
from detector.evaluation.silence import matching_weights


def test_at_matching_ages_silence_tells_nothing_and_other_evidence_stays():
    rng, spammer = np.random.default_rng(0), np.arange(6000) < 1200
    silence = np.where(spammer | (rng.random(6000) < 0.2), rng.integers(1, 90, 6000), 0)
    weight = matching_weights(np.array([100 - silence, silence]), spammer)
    assert metrics.roc_auc(spammer, silence) > 0.85
    assert metrics.roc_auc(spammer, silence, weight) == pytest.approx(0.5, abs=0.02)
    assert metrics.roc_auc(spammer, spammer + rng.normal(size=6000), weight) == pytest.approx(0.76, abs=0.03)
    assert np.average(spammer, weights=weight) == pytest.approx(0.2)
    assert matching_weights(np.array([100 - 50 * spammer, 50 * spammer]), spammer) is None
