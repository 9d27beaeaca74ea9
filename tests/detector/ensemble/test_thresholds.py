import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import norm

from detector.ensemble.calibration import Calibration
from detector.ensemble.thresholds import HeldOut, estimate_prevalence, population_shares


def held_out(seed, share_of_spammers, genuine=400):
    """Margins around 3.5 for spammers and 0 for the others, so that the truth about any line is known."""
    spammer = np.arange(100 + genuine) < 100
    margins = np.random.default_rng(seed).normal(3.5 * spammer)
    return HeldOut.from_margins(
        margins, spammer, population_shares(spammer, np.ones(len(spammer)), share_of_spammers), Calibration(1, 0)
    )


@pytest.mark.parametrize("share", [0.02, 0.1, 0.5])
def test_a_threshold_from_a_few_hundred_labels_holds_its_precision_where_spammers_are_rarer(share):
    lines = [line for seed in range(40) if (line := held_out(seed, share).threshold_for_precision(0.9))]
    margins = np.log(np.divide(lines, np.subtract(1, lines)))
    caught, accused = share * norm.sf(margins - 3.5), (1 - share) * norm.sf(margins)
    assert len(lines) > 20
    assert np.mean(caught / (caught + accused) >= 0.89) >= 0.85
    assert np.median(caught) > 0.3 * share


def test_a_budget_gives_the_score_that_so_many_reach():
    assert held_out(0, 0.2, genuine=5_000).threshold_for_share(0.1) == pytest.approx(expit(3.5), abs=0.01)


def test_the_share_of_spammers_is_recovered_from_labels_that_hold_more():
    rng = np.random.default_rng(0)
    hidden, spammer = rng.random(20_000) < 0.1, np.arange(4_000) % 2 == 0
    assert estimate_prevalence(rng.normal(3 * hidden), rng.normal(3 * spammer), spammer) == pytest.approx(0.1, abs=0.02)
