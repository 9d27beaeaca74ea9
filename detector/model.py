"""A trained detector: everything that scoring needs, frozen together."""

from dataclasses import dataclass
from typing import Literal

import msgspec
import numpy as np
import polars as pl

from detector import heuristic, reasons
from detector.ensemble.calibration import Calibration
from detector.ensemble.stack import UNTRAINED, Stack
from detector.ensemble.thresholds import HeldOut
from detector.features.account_batch import AccountBatch
from detector.features.graph_view import GraphView
from graphstore.accounts.state import Accounts
from graphstore.columns import Array
from graphstore.runtime.workers import ThreadWorkers, Workers

Basis = Literal["probability", "lower bound", "rank"]


class WalkSummary(msgspec.Struct, frozen=True):
    """The walks that a training chose."""

    way: Literal["whole", "sharded", "resumed", "updated"]
    accounts: int
    """Those that walks started from."""
    walks: int
    length: int
    dimensions: int
    share: float = 1.0
    """Of those walks, that were taken before the time ran out."""

    def __str__(self) -> str:
        accounts = "new or changed accounts" if self.way == "updated" else "accounts"
        how = {"resumed": ", resumed from a checkpoint", "sharded": ", in shards"}.get(self.way, "")
        how += f", cut short at {self.share:.0%}" if self.share < 1 else ""
        return (
            f"{self.accounts:,} {accounts}: {self.walks} × {self.length} steps each, {self.dimensions} dimensions{how}"
        )


class TrainingReport(msgspec.Struct, frozen=True):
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
    walked: WalkSummary | None = None
    learned_empty: bool = True
    """Whether empty profiles were among its examples, as in models of format 2. If not, they get the base rate."""


@dataclass(frozen=True)
class WarmStart:
    """What the next training needs in order to bring the vectors up to date."""

    contexts: Array
    activity: Array
    """Each account's follows and tweets when it was last walked from."""
    steps: int
    """From each account, in the last whole training."""


@dataclass(frozen=True)
class Learned:
    ids: pl.Series
    """The accounts of the training graph, sorted."""
    folds: Array
    """The member that must judge each, or UNTRAINED if no member learned anything of its label."""
    stack: Stack
    calibration: Calibration
    held_out: HeldOut
    warm_start: WarmStart | None

    @property
    def vectors(self) -> Array:
        return self.stack.frozen.vectors


@dataclass(frozen=True)
class Model:
    report: TrainingReport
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

    def scores(
        self,
        batch: AccountBatch | GraphView,
        mean_degree: float,
        workers: Workers = ThreadWorkers(),
        only: Array | bool = True,
    ) -> Array:
        """Those outside the mask `only` get no score that means anything."""
        if self.learned is None:
            return heuristic.suspicion(heuristic.signs(batch.accounts))
        # An account of which nothing is known is as likely a spammer as any.
        scores, rows = (
            np.full(len(batch), self._any_account),
            np.flatnonzero(self._is_judged(batch.accounts) & only),
        )
        if len(rows):
            folds = self._folds(batch, self.learned)[rows]
            scores[rows] = self.learned.calibration(
                self.learned.stack.margins(batch, rows, folds, mean_degree, workers)
            )
        return scores

    def reasons(self, batch: AccountBatch, mean_degree: float) -> list[list[str]]:
        if self.learned is None:
            return reasons.reasons(batch, list(heuristic.SIGNS), heuristic.signs(batch.accounts))
        stack = self.learned.stack
        added = stack.contributions(batch, self._folds(batch, self.learned), mean_degree)
        return reasons.reasons(
            batch, stack.names, added * self.learned.calibration.slope * self._is_judged(batch.accounts)[:, None]
        )

    def _is_judged(self, accounts: Accounts) -> Array:
        return accounts.observed if self.report.learned_empty else ~accounts.is_empty

    def _folds(self, batch: AccountBatch | GraphView, learned: Learned) -> Array:
        return np.where(batch.numbers >= 0, learned.folds[batch.numbers], UNTRAINED)
