"""A trained detector: everything that scoring needs, frozen together."""

from dataclasses import dataclass
from typing import Literal

import msgspec
import numpy as np
import polars as pl

from detector import reasons, suspicion
from detector.calibration import Calibration
from detector.stack import UNTRAINED, Stack
from detector.subjects import Subjects
from detector.thresholds import HeldOut
from graphstore.columns import Array

Basis = Literal["probability", "lower bound", "rank"]

_CHUNK = 50_000


class Report(msgspec.Struct, frozen=True):
    """What a model learned from, and how well it judged accounts whose labels it never saw."""

    basis: Basis
    """What its scores are. A probability is a lower bound where unlabelled accounts were taken as genuine."""
    accounts: int
    spammers: int
    genuine: int
    left_out: int
    """Labelled accounts of which nothing else is known."""
    presumed_genuine: int = 0
    auprc: float | None = None
    roc_auc: float | None = None
    precision_at_100: float | None = None
    base_rate: float | None = None
    """The share of spammers, which is the AUPRC of guessing."""
    beats_chance: bool = False
    verified: bool = False
    """It beats chance, on enough held-out spammers to set a threshold by."""
    accounts_per_day: float = 1.0
    """How many have lately been joining."""
    prevalence: float | None = None
    """The share of spammers that is estimated among accounts with no label."""
    weights: tuple[float, float, float, float] = (1, 1, 1, 1)


@dataclass(frozen=True)
class Learned:
    ids: pl.Series
    """The accounts of the training graph, sorted."""
    folds: Array
    """The member that must judge each, or UNTRAINED if no member learned anything of its label."""
    stack: Stack
    calibration: Calibration
    held_out: HeldOut

    @property
    def vectors(self) -> Array:
        return self.stack.frozen.vectors


@dataclass(frozen=True)
class Model:
    report: Report
    learned: Learned | None = None
    """None where the labels were too few, and accounts are ranked by behaviour."""

    def numbers(self, ids: pl.Series) -> Array:
        """Each id's row in the training graph, or -1."""
        if self.learned is None or ids.is_empty():
            return np.full(len(ids), -1)
        rows = self.learned.ids.search_sorted(ids).clip(0, len(self.learned.ids) - 1)
        return np.where(self.learned.ids.gather(rows) == ids, rows.cast(pl.Int64), -1)

    @property
    def noteworthy(self) -> float:
        """A lower score is not worth a moderator's time: one sign alone, or no more than any account's chance."""
        return 0.1 if self._any_account is None else self._any_account + 1e-6

    @property
    def _any_account(self) -> float | None:
        return self.report.prevalence or self.report.base_rate

    def scores(self, subjects: Subjects, mean_degree: float) -> Array:
        if self.learned is None:
            return suspicion.suspicion(suspicion.signs(subjects))
        folds = self._folds(subjects, self.learned)
        # An account of which nothing is known is as likely a spammer as any.
        scores = np.full(len(subjects), self._any_account)
        observed = np.flatnonzero(subjects.accounts.observed)
        for start in range(0, len(observed), _CHUNK):
            rows = observed[start : start + _CHUNK]
            scores[rows] = self.learned.calibration(
                self.learned.stack.margins(subjects.take(rows), folds[rows], mean_degree)
            )
        return scores

    def reasons(self, subjects: Subjects, mean_degree: float) -> list[list[str]]:
        if self.learned is None:
            return reasons.reasons(subjects, list(suspicion.SIGNS), suspicion.signs(subjects))
        stack = self.learned.stack
        added = stack.contributions(subjects, self._folds(subjects, self.learned), mean_degree)
        return reasons.reasons(
            subjects, stack.names, added * self.learned.calibration.slope * subjects.accounts.observed[:, None]
        )

    def _folds(self, subjects: Subjects, learned: Learned) -> Array:
        return np.where(subjects.numbers >= 0, learned.folds[subjects.numbers], UNTRAINED)
