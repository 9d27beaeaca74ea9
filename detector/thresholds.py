"""The score from which to alert, read off the accounts whose labels a model never saw."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from graphstore.columns import Array

_FEWEST_ABOVE = 5


@dataclass(frozen=True)
class HeldOut:
    scores: Array
    """Each account's higher score, of that when young and that when grown, since a live account is judged many times."""
    spammer: Array
    share: Array
    """The share of all accounts that each stands for."""

    @classmethod
    def of(cls, scores: Array, spammer: Array, weight: Array, prevalence: float) -> Self:
        """Labels usually hold more spammers than the network does, which would flatter precision."""
        share = (
            np.where(spammer, prevalence / weight[spammer].sum(), (1 - prevalence) / weight[~spammer].sum()) * weight
        )
        order = np.argsort(-scores)
        return cls(scores[order], spammer[order], share[order])

    def for_precision(self, target: float) -> float | None:
        """The lowest score that reaches it, or None."""
        precision = np.cumsum(self.share * self.spammer) / np.cumsum(self.share)
        last_of_its_score = np.diff(self.scores, append=-1) != 0
        reaching = np.flatnonzero(
            (precision >= target) & last_of_its_score & (np.cumsum(self.spammer) >= _FEWEST_ABOVE)
        )
        return float(self.scores[reaching[-1]]) if len(reaching) else None

    def for_share(self, share: float) -> float:
        """The score that about this share of accounts reaches."""
        return float(self.scores[min(int(np.searchsorted(np.cumsum(self.share), share)), len(self.scores) - 1)])


def prevalence(unlabelled: Array, scores: Array, spammer: Array) -> float:
    """The share of spammers among unlabelled accounts: how many pass a line, allowing for the held-out errors there."""
    lines = np.quantile(scores[spammer], np.linspace(0.05, 0.6, 12))
    caught, accused, passing = (
        (each[:, None] >= lines).mean(axis=0) for each in (scores[spammer], scores[~spammer], unlabelled)
    )
    best = np.argmax(caught - accused)
    return float(np.clip((passing[best] - accused[best]) / max(1e-6, caught[best] - accused[best]), 0, 0.99))
