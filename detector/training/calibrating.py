"""Works out what a fitted stack's margins mean for the accounts that have no label yet."""

import numpy as np

from detector.ensemble import metrics, thresholds
from detector.ensemble.calibration import Calibration
from detector.ensemble.stack import ALL_FOLDS, FOLDS
from detector.ensemble.thresholds import HeldOut
from detector.features.account_batch import AccountBatch
from detector.features.graph_view import GraphView
from detector.training import truncation
from detector.training.examples import Examples, ValidationSet
from detector.training.fitting import FittedStack
from graphstore.accounts.state import SPAMMER, UNLABELLED
from graphstore.columns import UNDATED, Array
from graphstore.runtime.workers import Workers

_ENOUGH_GENUINE = 100
"""With so many genuine labels, the presumed ones only hide spammers that nobody has reported."""
_MIN_UNLABELLED = 100
_MAX_UNLABELLED = 3_000
"""The share of spammers is estimated from the scores of so many unlabelled accounts."""
_EARLIER_AGES = 2
"""For the thresholds, each example is also scored as it was at so many earlier ages."""


class Calibrator:
    """A calibrator calibrates and measures a stack, on the very margins that `enwalk score` gives the examples."""

    def __init__(self, fitted: FittedStack, validation: ValidationSet, workers: Workers) -> None:
        self._fitted = fitted
        self._validation = validation
        self._workers = workers
        self.folds = _scoring_folds(validation.examples)
        self.margins = self._margins(validation.batch, np.arange(len(validation.batch)))

    def calibrate(self, beats_chance: bool) -> tuple[Calibration, HeldOut, dict[str, float]]:
        """Return the calibration, the held-out scores, and the figures of the `TrainingReport` by name."""
        examples, empty = self._validation.examples, self._validation.batch.accounts.is_empty
        enough_genuine = (~examples.spammer & ~examples.presumed & ~empty).sum() >= _ENOUGH_GENUINE
        used = np.flatnonzero(~empty & ~(examples.presumed & enough_genuine))
        y, margins = examples.spammer[used], np.array([self.margins[used], self._fitted.margins[1, used]])

        prevalence = float(np.average(examples.spammer[~empty], weights=examples.population[~empty]))
        if beats_chance:
            prevalence = self._estimate_prevalence(used) or prevalence
        share = thresholds.population_shares(y, examples.population[used], prevalence)
        if beats_chance:
            calibration = Calibration.fit(margins.ravel(), np.tile(y, 2), np.tile(share, 2))
        else:
            calibration = Calibration.flat(y, share)

        highest = margins.max(axis=0)
        dated = np.flatnonzero(self._validation.batch.start[used] != UNDATED)
        batch, rng = self._validation.batch.take(used[dated]), np.random.default_rng(0)
        for _ in range(_EARLIER_AGES if len(dated) else 0):
            earlier = truncation.as_when_scored(batch, self._validation.graph.snapshot, rng)
            highest[dated] = np.maximum(highest[dated], self._margins(earlier, np.arange(len(earlier))))

        measured = examples.spammer, np.where(empty, prevalence, calibration(self.margins)), examples.population
        figures = {
            "prevalence": prevalence,
            "auprc": metrics.auprc(*measured),
            "roc_auc": metrics.roc_auc(*measured),
            "precision_at_100": metrics.precision_at(100, *measured),
        }
        return calibration, HeldOut.from_margins(highest, y, share, calibration), figures

    def _estimate_prevalence(self, used: Array) -> float | None:
        """Estimate the share of spammers among the accounts that could raise an alert, from the examples that are used.

        Near-identical accounts count once, so that one wave does not make every account seem suspect. The result is
        None if too few accounts are unlabelled.
        """
        graph, examples = self._validation.graph, self._validation.examples
        active, groups, labels = graph.accounts.has_evidence, examples.groups, examples.labels
        if not active[labels == SPAMMER].any():  # The spammers are known by their profiles' counts alone.
            active = ~graph.accounts.is_empty
        unlabelled = _one_per_group(groups, active & (labels == UNLABELLED))
        if len(unlabelled) < _MIN_UNLABELLED:
            return None
        known = len(_one_per_group(groups, active & (labels == SPAMMER))) / len(_one_per_group(groups, active))
        if examples.presumed[used].any():
            return known
        margins = self._margins(graph, unlabelled[:: 1 + len(unlabelled) // _MAX_UNLABELLED])
        sample = used[_one_per_group(groups[examples.rows[used]], ~examples.selected[examples.rows[used]])]
        share = thresholds.estimate_prevalence(margins, self.margins[sample], examples.spammer[sample])
        # The suspects that were judged came out of the unlabelled accounts.
        suspects = labels[_one_per_group(groups, examples.selected)]
        estimate = (len(unlabelled) * share + (suspects == SPAMMER).sum()) / (len(unlabelled) + len(suspects))
        return max(known / 3, float(estimate))  # More spammers will join, even if none is left to find.

    def _margins(self, source: AccountBatch | GraphView, rows: Array) -> Array:
        return self._fitted.stack.margins_in_chunks(source, rows, self.folds[source.graph_rows], self._workers)


def _scoring_folds(examples: Examples) -> Array:
    """Return the fold whose model is to score each account. That model knows nothing of the account's own label."""
    used = examples.labels != UNLABELLED
    used[examples.rows] = True
    # The model that holds a wave out has never seen it, so it is not asked about the wave's unlabelled accounts.
    is_copy = np.isin(examples.groups, examples.groups[examples.labels == SPAMMER])
    others = np.where(is_copy, (examples.folds + 1) % FOLDS, ALL_FOLDS)
    return np.where(used, examples.folds, others).astype(np.int8)


def _one_per_group(groups: Array, mask: Array) -> Array:
    """Return the first row of each group among the rows of a mask."""
    rows = np.flatnonzero(mask)
    return np.asarray(rows[np.unique(groups[rows], return_index=True)[1]])
