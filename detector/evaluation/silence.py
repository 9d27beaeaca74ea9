"""Corrects the spam study for the silence of suspended accounts.

Labelled spammers fall silent because they were suspended. That is strong evidence in a study, and none on a live
platform. An account's *age* is the days from its first event to its last, and its *silence* is the days from its last
event to the last event of any account. Weighting the classes to match in both takes that evidence away.
"""

import numpy as np

from detector.evaluation.splits import MIN_PER_CLASS
from detector.features.account_batch import active_age_days, last_event_time
from graphstore.accounts.state import Accounts
from graphstore.columns import DAY, Array

_BINS = 6


def activity_spans(accounts: Accounts) -> Array:
    """Return two rows, each account's age and its silence. Both are -1 without a dated tweet or follow of its own."""
    age, last = active_age_days(accounts), last_event_time(accounts) // DAY
    return np.where(np.isnan(age), -1, [age, last.max() - last])


def matching_weights(spans: Array, spammer: Array) -> Array | None:
    """Return weights that give both classes the same distribution of age and silence, and keep the share of spammers.

    An account weighs 0 if no account of the other class resembles it. The result is None if no account is dated, or
    if too few have such a match.
    """
    y = spammer.astype(int)
    sizes = np.bincount(y)
    age, silence = (_quantile_bins(days, 1 / sizes[y]) for days in spans)
    group = age * (_BINS + 1) + silence
    shares = np.array([np.bincount(group[y == side], minlength=group.max() + 1) / sizes[side] for side in (0, 1)])
    common = shares.min(axis=0)
    if spans.max() < 0 or common.sum() * sizes.min() < MIN_PER_CLASS:
        return None
    return np.asarray(common[group] / common.sum() / shares[y, group])


def _quantile_bins(days: Array, weight: Array) -> Array:
    """Return 0 for an undated account, and for the others the number of a bin. The bins have equal weight."""
    dated, bins = days >= 0, np.zeros(len(days), int)
    if dated.any():
        bounds = np.quantile(days[dated], np.arange(1, _BINS) / _BINS, weights=weight[dated], method="inverted_cdf")
        bins[dated] = 1 + np.searchsorted(bounds, days[dated])
    return bins
