"""From a fitted stack to a model: what its margins mean for the accounts that have no label yet."""

import numpy as np
from msgspec.structs import replace

from detector.ensemble import metrics, stack, thresholds
from detector.ensemble.calibration import Calibration
from detector.ensemble.thresholds import HeldOut
from detector.model import Learned, Model, TrainingReport, WarmStart
from detector.registry.promotion import ValidationSet
from detector.training import truncation
from detector.training.fitting import Fitted
from detector.training.labels import Examples
from graphstore.accounts.state import SPAMMER, UNLABELLED
from graphstore.columns import UNDATED, Array
from graphstore.runtime.workers import Workers

_GENUINE_ENOUGH = 100
"""With so many genuine labels, the presumed ones only hide spammers that nobody has reported."""
_SURVEYED = 3_000
_LOOKS = 2


def model(
    report: TrainingReport,
    fitted: Fitted,
    margins: Array,
    trial: ValidationSet,
    examples: Examples,
    labels: Array,
    warm_start: WarmStart,
    workers: Workers,
) -> Model:
    """Calibrate the stack and measure it, given the examples' `margins` as `enwalk score` works them out."""
    graph, folds, empty = trial.graph, _judging_folds(examples, labels), trial.batch.accounts.is_empty
    genuine_enough = (~examples.spammer & ~examples.presumed & ~empty).sum() >= _GENUINE_ENOUGH
    judged = np.flatnonzero(~empty & ~(examples.presumed & genuine_enough))
    y, whole, young = examples.spammer[judged], margins[judged], fitted.margins[1, judged]

    prevalence = float(np.average(examples.spammer[~empty], weights=examples.population[~empty]))
    if report.beats_chance:
        prevalence = _prevalence(fitted, margins, judged, trial, examples, labels, folds, workers) or prevalence
    share = thresholds.shares(y, examples.population[judged], prevalence)
    calibration = (
        Calibration.fit(np.concatenate([whole, young]), np.tile(y, 2), np.tile(share, 2))
        if report.beats_chance
        else Calibration.flat(y, share)
    )

    highest = np.maximum(whole, young)
    dated = np.flatnonzero(trial.batch.start[judged] != UNDATED)
    batch, chance = trial.batch.take(judged[dated]), np.random.default_rng(0)
    for _ in range(_LOOKS if len(dated) else 0):
        look = truncation.partway(batch, graph.snapshot, chance)
        earlier = fitted.stack.margins(look, np.arange(len(look)), folds[look.numbers], trial.mean_degree, workers)
        highest[dated] = np.maximum(highest[dated], earlier)
    held_out = HeldOut.of(highest, y, share, calibration)

    measured = examples.spammer, np.where(empty, prevalence, calibration(margins)), examples.population
    report = replace(
        report,
        prevalence=prevalence,
        auprc=metrics.auprc(*measured),
        roc_auc=metrics.roc_auc(*measured),
        precision_at_100=metrics.precision_at(100, *measured),
    )
    return Model(report, Learned(graph.accounts.ids, folds, fitted.stack, calibration, held_out, warm_start))


def _prevalence(
    fitted: Fitted,
    margins: Array,
    judged: Array,
    trial: ValidationSet,
    examples: Examples,
    labels: Array,
    folds: Array,
    workers: Workers,
) -> float | None:
    """Estimate the share of spammers among the accounts that could raise an alert, or None if too few are unlabelled.

    Near-identical accounts count once, so that one wave does not make every account seem suspect.
    """
    active, groups = trial.graph.accounts.has_evidence, examples.groups
    if not active[labels == SPAMMER].any():  # The spammers are known by their profiles' counts alone.
        active = ~trial.graph.accounts.is_empty
    unlabelled = _one_of_each(groups, active & (labels == UNLABELLED))
    if len(unlabelled) < _GENUINE_ENOUGH:
        return None
    known = len(_one_of_each(groups, active & (labels == SPAMMER))) / len(_one_of_each(groups, active))
    if examples.presumed[judged].any():
        return known
    some = unlabelled[:: 1 + len(unlabelled) // _SURVEYED]
    theirs = fitted.stack.margins(trial.graph, some, folds[some], trial.mean_degree, workers)
    sample = judged[_one_of_each(groups[examples.rows[judged]], ~examples.selected[examples.rows[judged]])]
    hidden = len(unlabelled) * thresholds.prevalence(theirs, margins[sample], examples.spammer[sample])
    # The suspects that were judged came out of the unlabelled accounts.
    suspects = labels[_one_of_each(groups, examples.selected)]
    estimate = (hidden + (suspects == SPAMMER).sum()) / (len(unlabelled) + len(suspects))
    return max(known / 3, float(estimate))  # More spammers will join, even if none is left to find.


def _judging_folds(examples: Examples, labels: Array) -> Array:
    """Return which member is to score each account: one that knows nothing of the account's own label."""
    used = labels != UNLABELLED
    used[examples.rows] = True
    # The member that holds a wave out has never seen it, so it is not asked about the wave's unlabelled accounts.
    copied = np.isin(examples.groups, examples.groups[labels == SPAMMER])
    others = np.where(copied, (examples.folds + 1) % stack.FOLDS, stack.UNTRAINED)
    return np.where(used, examples.folds, others).astype(np.int8)


def _one_of_each(groups: Array, among: Array) -> Array:
    """Return the first row of each group among the rows of a mask."""
    rows = np.flatnonzero(among)
    return np.asarray(rows[np.unique(groups[rows], return_index=True)[1]])
