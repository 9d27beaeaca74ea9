"""Finds the score from which to alert, by looking at the accounts whose labels a model never saw."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri, softmax

from detector.ensemble.calibration import Calibration
from graphstore.columns import Array

_MIN_CAUGHT = 5
"""At least so many held-out spammers must reach a threshold."""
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
    """These are the scores of held-out accounts, highest first, from which thresholds are read."""

    scores: Array
    """This is each account's highest score at several ages, since a live account is scored many times."""
    spammer: Array
    share: Array
    """This is the share of all accounts that each stands for. Those of the genuine ones err on the high side."""

    @classmethod
    def from_margins(cls, margins: Array, spammer: Array, share: Array, calibration: Calibration) -> Self:
        """Calibrate and sort the margins, with a fitted tail in place of the highest genuine ones."""
        genuine, genuine_share = _with_tail(margins[~spammer], share[~spammer])
        scores = calibration(np.concatenate([margins[spammer], genuine]))
        order = np.argsort(-scores)
        return cls(scores[order], order < spammer.sum(), np.concatenate([share[spammer], genuine_share])[order])

    def curve(self) -> tuple[Array, Array]:
        """Return at each score the share of accounts that reach it, and the precision among them."""
        share = np.cumsum(self.share)
        return share, np.cumsum(self.share * self.spammer) / share

    def threshold_for_precision(self, target: float) -> float | None:
        """Return the lowest score from which alerts reach this precision, or None if there is none."""
        _, precision = self.curve()
        last_of_its_score = np.diff(self.scores, append=-1) != 0
        reaching = np.flatnonzero((precision >= target) & last_of_its_score & (np.cumsum(self.spammer) >= _MIN_CAUGHT))
        return float(self.scores[reaching[-1]]) if len(reaching) else None

    def threshold_for_share(self, share: float) -> float:
        """Return the score that about this share of accounts reaches."""
        return float(self.scores[min(int(np.searchsorted(np.cumsum(self.share), share)), len(self.scores) - 1)])


def population_shares(spammer: Array, weight: Array, prevalence: float) -> Array:
    """Return the share of all accounts that each example stands for, given the true share of spammers.

    Labels usually hold more spammers than the network does, which would flatter every probability.
    """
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
    tail_margins = margins[top] + slope * (1 + _SLOPE_ERRORS / np.sqrt(top)) * beyond
    return np.concatenate([margins[top:], tail_margins]), np.concatenate([np.diff(passing)[top - 1 :], tail])


def estimate_prevalence(unlabelled: Array, scores: Array, spammer: Array) -> float:
    """Estimate the share of spammers from the scores of `unlabelled` accounts and of held-out labelled ones.

    It counts the unlabelled accounts that pass some thresholds, and allows for the held-out errors there.
    """
    thresholds = np.quantile(scores[spammer], np.linspace(0.15, 0.6, 10))

    def passing(some: Array) -> float:
        return float((some[:, None] >= thresholds).mean())

    true_rate, false_rate = passing(scores[spammer]), passing(scores[~spammer])
    return float(np.clip((passing(unlabelled) - false_rate) / max(1e-6, true_rate - false_rate), 0, 0.99))
