"""From a fitted stack to a model: what its margins mean for the accounts that have no label yet."""

import numpy as np
from msgspec.structs import replace

from detector import cuts, stack, thresholds
from detector.calibration import Calibration
from detector.fitting import Fitted
from detector.model import Groundwork, Learned, Model, Report
from detector.promotion import Trial
from detector.subjects import age_of
from detector.supervision import Examples
from detector.thresholds import HeldOut
from graphstore.accounts import GENUINE, SPAMMER, UNLABELLED
from graphstore.columns import Array
from graphstore.workers import Workers

_GENUINE_ENOUGH = 100
"""With so many genuine labels, the presumed ones only hide spammers that nobody has reported."""
_SURVEYED = 3_000
_LOOKS = 2


def model(
    report: Report,
    fitted: Fitted,
    trial: Trial,
    examples: Examples,
    labels: Array,
    groundwork: Groundwork,
    workers: Workers,
) -> Model:
    graph, used = trial.graph, labels != UNLABELLED
    used[examples.rows] = True
    folds = np.where(used, fitted.folds, stack.UNTRAINED).astype(np.int8)
    judged = np.flatnonzero(~examples.presumed | ((labels == GENUINE).sum() < _GENUINE_ENOUGH))
    y, grown, young = examples.spammer[judged], fitted.margins[judged], fitted.newcomer_margins[judged]

    prevalence, unlabelled = float((labels == SPAMMER).mean()), np.flatnonzero(labels == UNLABELLED)
    if not report.beats_chance or len(unlabelled) < _GENUINE_ENOUGH:
        prevalence = report.base_rate or prevalence
    elif not examples.presumed[judged].any():
        some = unlabelled[:: 1 + len(unlabelled) // _SURVEYED]
        theirs = fitted.stack.margins(graph, some, folds[some], trial.mean_degree, workers)
        # More spammers will join, even if none is left to find.
        prevalence = max(prevalence / 3, thresholds.prevalence(theirs, grown, y))
    share = thresholds.shares(y, examples.population[judged], prevalence)
    calibration = (
        Calibration.fit(np.concatenate([grown, young]), np.tile(y, 2), np.tile(share, 2))
        if report.beats_chance
        else Calibration.flat(y, share)
    )

    highest, rows = np.maximum(grown, young), examples.rows[judged]
    dated = np.flatnonzero(age_of(graph.accounts)[rows] > 0)
    if len(dated):
        whole, chance = graph.take(rows[dated]), np.random.default_rng(0)
        for look in (whole, *(cuts.partway(whole, graph.snapshot, chance) for _ in range(_LOOKS))):
            margins = fitted.stack.margins(look, np.arange(len(look)), folds[rows[dated]], trial.mean_degree, workers)
            highest[dated] = np.maximum(highest[dated], margins)
    held_out = HeldOut.of(highest, y, share, calibration)
    learned = Learned(graph.accounts.ids, folds, fitted.stack, calibration, held_out, groundwork)
    return Model(replace(report, prevalence=prevalence), learned)
