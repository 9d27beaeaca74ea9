"""Defines a trained detector, which holds everything that scoring needs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import msgspec
import numpy as np
import polars as pl

from detector import heuristic
from detector.ensemble.calibration import Calibration
from detector.ensemble.stack import ALL_FOLDS, CHUNK_SIZE, Stack
from detector.ensemble.thresholds import HeldOut
from detector.features.account_batch import AccountBatch
from detector.features.graph_view import GraphView
from detector.features.tables import PerAccount
from detector.reasons import top_reasons
from graphstore.columns import Array
from graphstore.runtime.workers import ThreadWorkers, Workers
from graphstore.snapshot import Snapshot

Basis = Literal["probability", "lower bound", "rank"]


class WalkSummary(msgspec.Struct, frozen=True):
    """A summary describes the walks that a training chose."""

    way: Literal["whole", "sharded", "resumed", "updated"]
    accounts: int
    """This counts the accounts that walks started from."""
    walks: int
    length: int
    dimensions: int
    share: float = 1.0
    """This share of the walks was taken before the time ran out."""

    def __str__(self) -> str:
        accounts = f"{self.accounts:,} {'new or changed accounts' if self.way == 'updated' else 'accounts'}"
        how = {"resumed": ", resumed from a checkpoint", "sharded": ", in shards"}.get(self.way, "")
        how += f", cut short at {self.share:.0%}" if self.share < 1 else ""
        return f"{accounts}: {self.walks} × {self.length} steps each, {self.dimensions} dimensions{how}"


class TrainingReport(msgspec.Struct, frozen=True):
    """A report says what a model learned from, and how well it scored accounts whose labels it never saw."""

    basis: Basis
    """This says what its scores are. A probability is a lower bound where unlabelled accounts were taken as genuine."""
    accounts: int
    spammers: int
    genuine: int
    left_out: int
    """This counts the labelled accounts of which nothing else is known."""
    presumed_genuine: int = 0
    auprc: float | None = None
    roc_auc: float | None = None
    precision_at_100: float | None = None
    base_rate: float | None = None
    """This is the share of spammers, which is the AUPRC of guessing."""
    beats_chance: bool = False
    verified: bool = False
    """A verified model beats chance, on enough held-out spammers to set a threshold by."""
    accounts_per_day: float = 1.0
    """So many accounts have lately been joining."""
    prevalence: float | None = None
    """This is the estimated share of spammers among accounts with no label."""
    weights: tuple[float, float, float, float] = (1, 1, 1, 1)
    walked: WalkSummary | None = None
    learned_empty: bool = True
    """This says whether empty profiles were among its examples, as in format 2. If not, they get the base rate."""


@dataclass(frozen=True)
class WarmStart:
    """A warm start is what the next training needs in order to bring the vectors up to date."""

    contexts: PerAccount
    activity: PerAccount
    """This counts each account's follows and tweets when it was last walked from."""
    steps: int
    """So many steps were taken from each account in the last full training."""


@dataclass(frozen=True)
class LearnedState:
    """This is all that a model has learned. The names of its fields, at every depth, are part of the saved format."""

    ids: pl.Series
    """These are the accounts of the training graph, sorted."""
    folds: PerAccount
    """This is the fold whose model must score each account, or ALL_FOLDS if none has learned anything of its label."""
    vectors: PerAccount
    stack: Stack
    calibration: Calibration
    held_out: HeldOut
    warm_start: WarmStart | None


@dataclass(frozen=True)
class Prediction:
    """A prediction has the scores of some accounts, and can give the reasons for any of them."""

    scores: Array
    reasons: Callable[[Array], list[list[str]]]
    """Given some rows, this returns each one's reasons, strongest first."""


@dataclass(frozen=True)
class Model:
    """A model scores accounts and explains its scores."""

    report: TrainingReport
    learned: LearnedState | None = None
    """This is None where the labels were too few, and accounts are ranked by the heuristic."""

    def graph_rows(self, ids: pl.Series) -> Array:
        """Return each id's row in the training graph, or -1."""
        if self.learned is None or ids.is_empty():
            return np.full(len(ids), -1)
        rows = self.learned.ids.search_sorted(ids).clip(0, len(self.learned.ids) - 1)
        return np.where(self.learned.ids.gather(rows) == ids, rows.cast(pl.Int64), -1)

    def graph_view(self, snapshot: Snapshot) -> GraphView:
        """Return all accounts of a snapshot, numbered for this model."""
        return GraphView.from_snapshot(snapshot, self.graph_rows(snapshot.accounts.ids))

    @property
    def review_threshold(self) -> float:
        """Return the lowest score worth a moderator's time: more than one sign alone, or than any account's prior."""
        return 0.1 if self._prior is None else self._prior + 1e-6

    @property
    def _prior(self) -> float | None:
        """Return the probability that an account of which nothing is known is a spammer."""
        return self.report.prevalence or self.report.base_rate

    def predict(
        self, source: AccountBatch | GraphView, workers: Workers = ThreadWorkers(), only: Array | bool = True
    ) -> Prediction:
        """Score accounts. Those outside the mask `only` get no score that means anything.

        The features of a batch of up to CHUNK_SIZE accounts are kept, so that their reasons need not compute them again.
        """
        if self.learned is None:
            return Prediction(heuristic.scores(source.accounts), lambda rows: heuristic.reasons(source.take(rows)))
        stack, calibration = self.learned.stack, self.learned.calibration
        folds = np.where(source.graph_rows >= 0, self.learned.folds[source.graph_rows], ALL_FOLDS)
        has_data = source.accounts.observed if self.report.learned_empty else ~source.accounts.is_empty
        scored, scores = np.flatnonzero(has_data & only), np.full(len(source), self._prior)
        cached = []
        if isinstance(source, AccountBatch) and 0 < len(source) <= CHUNK_SIZE:
            cached = list(stack.features(source, folds))
            scores[scored] = calibration(stack.margins(cached, folds)[scored])
        else:
            scores[scored] = calibration(stack.margins_in_chunks(source, scored, folds, workers))

        def reasons(rows: Array) -> list[list[str]]:
            if not len(rows):
                return []
            batch = source.take(rows)
            features = [each.take(rows) for each in cached] or list(stack.features(batch, folds[rows]))
            contributions = stack.contributions(features, folds[rows]) * calibration.slope * has_data[rows, None]
            return top_reasons(batch, stack.families, features[0].topics, contributions)

        return Prediction(scores, reasons)
