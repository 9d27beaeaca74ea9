"""Labelled spammers fall silent because they were suspended. That is strong evidence in a study, and none live."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from detector.evaluation.splits import FEWEST
from detector.features.account_batch import age_of, end_of
from graphstore.columns import DAY, Array
from graphstore.snapshot import Snapshot

_STEPS = 6


@dataclass(frozen=True)
class Careers:
    """In days, and -1 for an account with no dated tweet or follow of its own."""

    age: Array
    """From its first event to its last."""
    silence: Array
    """From its last event to the last of any account."""

    @classmethod
    def of(cls, snapshot: Snapshot) -> Self:
        age, last = age_of(snapshot.accounts), end_of(snapshot.accounts) // DAY
        dated = ~np.isnan(age)
        return cls(np.where(dated, age, -1), np.where(dated, last.max() - last, -1))

    @property
    def dated(self) -> bool:
        return bool(self.age.max() >= 0)

    def matching_weights(self, spammer: Array, among: Array) -> Array | None:
        """For the accounts in a mask: weights that give both classes the same spread of age and of silence.

        The share of spammers stays. An account with no like in the other class weighs 0. None if hardly any has one.
        """
        y = spammer[among].astype(int)
        sizes = np.bincount(y)
        age, silence = (_steps(days[among], 1 / sizes[y]) for days in (self.age, self.silence))
        group = age * (_STEPS + 1) + silence
        shares = np.array([np.bincount(group[y == side], minlength=group.max() + 1) / sizes[side] for side in (0, 1)])
        common = shares.min(axis=0)
        if not self.dated or common.sum() * sizes.min() < FEWEST:
            return None
        return np.asarray(common[group] / common.sum() / shares[y, group])


def _steps(days: Array, weight: Array) -> Array:
    """0 for the undated, and for the others steps of equal weight."""
    dated, steps = days >= 0, np.zeros(len(days), int)
    if dated.any():
        cuts = np.quantile(days[dated], np.arange(1, _STEPS) / _STEPS, weights=weight[dated], method="inverted_cdf")
        steps[dated] = 1 + np.searchsorted(cuts, days[dated])
    return steps
