"""The score from which to alert, read off the accounts whose labels a model never saw."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from detector.calibration import Calibration
from graphstore.columns import Array

_FEWEST_ABOVE = 5
_TAIL_POINTS = 100
_ERRORS = 1.1
"""False alerts are taken to be this many standard errors more than the held-out accounts show.

A threshold from the estimate itself would fall short of its target half of the time. With this, one in ten does.
"""


@dataclass(frozen=True)
class HeldOut:
    scores: Array
    """Each account's highest at several ages, since a live account is judged many times."""
    spammer: Array
    share: Array
    """The share of all accounts that each stands for. Those of the genuine ones err on the high side."""

    @classmethod
    def of(cls, margins: Array, spammer: Array, share: Array, calibration: Calibration) -> Self:
        genuine, genuine_share = _with_tail(margins[~spammer], share[~spammer])
        scores = calibration(np.concatenate([margins[spammer], genuine]))
        order = np.argsort(-scores)
        return cls(scores[order], order < spammer.sum(), np.concatenate([share[spammer], genuine_share])[order])

    def curve(self) -> tuple[Array, Array]:
        """At each score: the share of accounts that reach it, and the precision."""
        share = np.cumsum(self.share)
        return share, np.cumsum(self.share * self.spammer) / share

    def for_precision(self, target: float) -> float | None:
        """The lowest score that reaches it, or None."""
        _, precision = self.curve()
        last_of_its_score = np.diff(self.scores, append=-1) != 0
        reaching = np.flatnonzero(
            (precision >= target) & last_of_its_score & (np.cumsum(self.spammer) >= _FEWEST_ABOVE)
        )
        return float(self.scores[reaching[-1]]) if len(reaching) else None

    def for_share(self, share: float) -> float:
        """The score that about this share of accounts reaches."""
        return float(self.scores[min(int(np.searchsorted(np.cumsum(self.share), share)), len(self.scores) - 1)])


def shares(spammer: Array, weight: Array, prevalence: float) -> Array:
    """Labels usually hold more spammers than the network does, which would flatter every probability."""
    each = np.where(spammer, prevalence / (weight @ spammer), (1 - prevalence) / (weight @ ~spammer))
    return np.asarray(weight * each)


def _with_tail(margins: Array, share: Array) -> tuple[Array, Array]:
    """The highest genuine margins give way to an exponential tail that is fitted to them.

    A threshold must let one genuine account in a thousand pass. That none of a few hundred did, shows no such thing.
    """
    order, top = np.argsort(-margins), min(len(margins) - 1, round(np.sqrt(len(margins))))
    margins, share = margins[order], share[order]
    if top < 1:
        return margins, share
    passing = np.minimum(share.sum(), np.cumsum(share) + _ERRORS * np.sqrt(np.cumsum(share**2)))
    spread = np.average(margins[:top] - margins[top], weights=share[:top]) * (1 + _ERRORS / np.sqrt(top))
    steps = np.linspace(0, 10, _TAIL_POINTS)
    density = np.exp(-steps)
    return (
        np.concatenate([margins[top:], margins[top] + spread * steps]),
        np.concatenate([np.diff(passing)[top - 1 :], passing[top - 1] * density / density.sum()]),
    )


def prevalence(unlabelled: Array, scores: Array, spammer: Array) -> float:
    """The share of spammers among unlabelled accounts: how many pass a line, allowing for the held-out errors there."""
    lines = np.quantile(scores[spammer], np.linspace(0.15, 0.6, 10))
    caught, accused, passing = (
        (each[:, None] >= lines).mean() for each in (scores[spammer], scores[~spammer], unlabelled)
    )
    return float(np.clip((passing - accused) / max(1e-6, caught - accused), 0, 0.99))
