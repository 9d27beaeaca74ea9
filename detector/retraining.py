"""One whole training on a store: snapshot, model, judgement, promotion."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from detector import promotion, scoring, training
from detector.budget import Size
from detector.means import Means
from detector.model import Model, Report
from detector.registry import Registry, Version
from graphstore import watchlist
from graphstore.accounts import SPAMMER
from graphstore.errors import EnwalkError
from graphstore.snapshot import Snapshot
from graphstore.store import Store
from graphstore.totals import totals
from graphstore.workers import Threads, Workers
from walker.plans import WalkPlan

_SUSPECTS = 10_000


@dataclass(frozen=True)
class Trained:
    version: Version
    report: Report


def retrain(
    store: Store,
    registry: Registry,
    plan: WalkPlan,
    means: Means = Means(),
    fresh: bool = False,
    folder: Path | None = None,
) -> Trained:
    """Unless it is to be `fresh`, it starts from the current model's vectors. Large arrays are mapped from `folder`."""
    counts = store.read(totals)
    size = Size(counts["accounts"], counts["follows"], counts["tweets"], counts["labels"], store.remote)
    means.budget.check(size, plan.threads)
    snapshot = Snapshot.read(store, folder, means.stage("Reading the graph", size.accounts + size.follows))
    current = _readable(registry)
    model, trial = training.train(snapshot, snapshot.accounts.state["label"], plan, means, None if fresh else current)
    means.stage("Saving the model", 0)
    version = registry.add(model, promotion.objection(model, current, trial))
    if means.checkpoints:
        means.checkpoints.clear()
    if version.objection is None:
        review_suspects(store, model, snapshot, means.workers or Threads(plan.threads))
    return Trained(version, model.report)


def compare(first: Model, second: Model, snapshot: Snapshot) -> promotion.Comparison:
    """On the snapshot's labels."""
    snapshot = snapshot.among(snapshot.accounts.observed)
    labels = snapshot.accounts.state["label"]
    if not 0 < (labels == SPAMMER).sum() < len(labels):
        raise EnwalkError("Models cannot be compared until some accounts, but not all, are labelled spammer.")
    return promotion.compare(training.trial_of(snapshot, labels)[1], first, second)


def review_suspects(store: Store, model: Model, snapshot: Snapshot, workers: Workers = Threads()) -> None:
    """A new model may suspect accounts that have not moved, so the watcher is asked to look at its top ones."""
    if store.read(watchlist.is_kept):
        undecided = snapshot.accounts.state["label"] != SPAMMER
        scores = model.scores(*scoring.subjects_of(model, snapshot), workers, undecided) * undecided
        top = np.argsort(-scores)[: min(_SUSPECTS, int((scores >= model.noteworthy).sum()))]
        store.write(lambda tx: watchlist.add(tx, snapshot.accounts.ids.gather(top).to_list(), live=True))


def _readable(registry: Registry) -> Model | None:
    try:
        return registry.load()
    except EnwalkError:
        return None
