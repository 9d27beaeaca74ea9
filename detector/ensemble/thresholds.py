"""The score from which to alert, read off the accounts whose labels a model never saw."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri, softmax

from detector.ensemble.calibration import Calibration
from graphstore.columns import Array

_FEWEST_ABOVE = 5
_TAIL_POINTS = 100
_TAIL_POWER = 0.55
"""Of n genuine accounts, the highest n to this power make the tail."""
_SHARE_ERRORS, _SLOPE_ERRORS = 0.6, 1.1
"""The share of genuine accounts that pass a score, and the slope of their tail, are raised by so many standard errors.

A threshold from the estimates themselves would fall short of its target over a third of the time. With these, about one
in ten does.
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
    """Replace the highest genuine margins with the tail of a normal distribution that is fitted to them.

    A threshold must let one genuine account in a thousand pass. That none of a few hundred did, shows no such thing.
    """
    order, top = np.argsort(-margins), min(len(margins) - 1, round(len(margins) ** _TAIL_POWER))
    margins, share = margins[order], share[order]
    if top < 1:
        return margins, share

    def normal_scores(shares: Array) -> Array:
        """Return where in a standard normal distribution points with these shares lie, given the highest first."""
        return np.asarray(-ndtri((np.cumsum(shares) - shares / 2) / share.sum()))

    seen = normal_scores(share[: top + 1])
    slope = share[:top] @ (margins[:top] - margins[top]) / (share[:top] @ (seen[:top] - seen[top]))
    passing = np.minimum(share.sum(), np.cumsum(share) + _SHARE_ERRORS * np.sqrt(np.cumsum(share**2)))
    tail = passing[top - 1] * softmax(np.linspace(-10, 0, _TAIL_POINTS))
    beyond = normal_scores(tail) - normal_scores(tail)[-1]
    return (
        np.concatenate([margins[top:], margins[top] + slope * (1 + _SLOPE_ERRORS / np.sqrt(top)) * beyond]),
        np.concatenate([np.diff(passing)[top - 1 :], tail]),
    )


def prevalence(unlabelled: Array, scores: Array, spammer: Array) -> float:
    """The share of spammers among unlabelled accounts: how many pass a line, allowing for the held-out errors there."""
    lines = np.quantile(scores[spammer], np.linspace(0.15, 0.6, 10))
    caught, accused, passing = (
        (each[:, None] >= lines).mean() for each in (scores[spammer], scores[~spammer], unlabelled)
    )
    return float(np.clip((passing - accused) / max(1e-6, caught - accused), 0, 0.99))
