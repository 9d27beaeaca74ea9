import numpy as np
import pytest

from detector.ensemble import metrics
from detector.evaluation import protocols


def test_the_cdf_and_the_calibration_error_by_hand():
    spammer, score = np.array([True, False, True, False]), np.array([0.95, 0.55, 0.55, 0.05])
    assert metrics.cdf(spammer, score, np.linspace(0, 1, 5)) == pytest.approx([0, 0.5, 0.75, 1, 1])
    assert metrics.cdf_area(spammer, score) == pytest.approx((0.25 + 0.625 + 0.875 + 1) / 4)
    assert metrics.calibration_error(spammer, score) == pytest.approx((0.05 + 0.1 + 0.05) / 4)


def test_only_the_figures_that_every_seed_has_get_a_spread():
    seeds = [{"auprc": 0.25, "matched_auprc": 0.5}, {"auprc": 0.5}, {"auprc": 0.75}]
    assert protocols.spreads(seeds) == {"auprc": protocols.Spread(0.5, 0.25, [0.25, 0.5, 0.75])}
    assert protocols.spreads(seeds[:1])["auprc"].deviation is None
    assert protocols.spreads([]) == {}
