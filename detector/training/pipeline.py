"""Trains a model on a snapshot and its labels, and reports how good it is."""

import warnings
from collections.abc import Collection

import numpy as np
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from detector.features.account_batch import first_event_time
from detector.features.families import FAMILIES
from detector.model import LearnedState, Model, TrainingReport
from detector.training import embedding, fitting, significance
from detector.training.calibrating import Calibrator
from detector.training.examples import ENOUGH_TO_MEASURE, ValidationSet
from detector.training.resources import Resources
from graphstore.accounts.state import GENUINE, SPAMMER, UNLABELLED, Accounts
from graphstore.columns import DAY, UNDATED, Array
from graphstore.runtime import memory_maps
from graphstore.runtime.errors import EnwalkError, require
from graphstore.runtime.workers import ThreadWorkers
from graphstore.snapshot import Snapshot
from walker.plans import WalkPlan

_MIN_PER_CLASS = 2


def train(
    snapshot: Snapshot,
    labels: Array,
    walks: WalkPlan,
    resources: Resources = Resources(),
    last: Model | None = None,
    without: Collection[str] = (),
    flagged: Collection[str] = (),
) -> tuple[Model, ValidationSet | None]:
    """Return a model, and the accounts on which to compare it with others. With too few labels it learns nothing.

    `labels` holds UNLABELLED, GENUINE or SPAMMER for each account of the snapshot. The vectors of the `last` model
    are brought up to date, if that can be done. `without` names families of features to leave out. `flagged` names the
    accounts that got their labels because they were suspects, and so are no random sample.
    """
    names = [family.name for family in FAMILIES]
    require(set(without) < set(names), "without", f"some, but not all, of {', '.join(names)}", without)
    # A ban list names many accounts that were never seen. Learning from them would teach that empty means spammer.
    observed = snapshot.accounts.observed
    if not observed.any():
        raise EnwalkError("The store has no follows, tweets or profiles to learn from: run enwalk ingest FILE first.")
    left_out = int((labels[~observed] != UNLABELLED).sum())
    snapshot, labels = snapshot.subgraph(observed), labels[observed]
    counts = len(labels), int((labels == SPAMMER).sum()), int((labels == GENUINE).sum()), left_out
    report = TrainingReport("rank", *counts, weights=walks.weights, learned_empty=False)
    if np.bincount(labels[~snapshot.accounts.is_empty] == SPAMMER, minlength=2).min() < _MIN_PER_CLASS:
        return Model(report), None

    embedded = embedding.embed(snapshot, walks, resources, last)
    workers, progress = resources.workers or ThreadWorkers(walks.threads), resources.progress
    memory_maps.release_pages()
    progress("Describing the accounts", 0)
    # Idle BLAS threads spin, and would slow the trees. The warning filters are restored at the end, since
    # scikit-learn's fits change them, and leave them changed if they overlap in threads.
    with threadpool_limits(1, "blas"), warnings.catch_warnings():
        validation = ValidationSet.from_labels(snapshot, labels, walks.seed, flagged)
        examples = validation.examples
        if not examples.independent:
            return Model(report), None
        fitted = fitting.fit_stack(validation, embedded.vectors, walks, without, workers, progress)
        progress("Calibrating", 0)
        calibrator = Calibrator(fitted, validation, workers)
        enough = examples.independent >= ENOUGH_TO_MEASURE
        beats_chance = significance.beats_chance(examples, fitted, calibrator.margins, errors=3 if enough else 2)
        if not beats_chance and not enough:
            return Model(report), None
        calibration, held_out, figures = calibrator.calibrate(beats_chance)
    report = replace(
        report,
        basis="lower bound" if examples.presumed.any() else "probability",
        presumed_genuine=int(examples.presumed.sum()),
        base_rate=float(np.average(examples.spammer, weights=examples.population)),
        beats_chance=beats_chance,
        verified=beats_chance and enough,
        accounts_per_day=_accounts_per_day(snapshot.accounts),
        walked=embedded.walked,
        **figures,
    )
    per_account = snapshot.accounts.ids, calibrator.folds, embedded.vectors
    learned = LearnedState(*per_account, fitted.stack, calibration, held_out, embedded.warm_start)
    return Model(report, learned), validation


def _accounts_per_day(accounts: Accounts) -> float:
    """Return how many accounts started per day in the last week. An undated graph is taken to be a month's."""
    starts = first_event_time(accounts)
    starts = starts[starts != UNDATED]
    return max(1.0, float((starts > starts.max() - 7 * DAY).sum() / 7 if len(starts) else len(accounts) / 30))
