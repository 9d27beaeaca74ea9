"""One whole training on a store: snapshot, model, judgement, promotion."""

from dataclasses import dataclass

import numpy as np

from detector import promotion, scoring, training
from detector.model import Model, Report
from detector.registry import Registry, Version
from graphstore import watchlist
from graphstore.accounts import SPAMMER
from graphstore.errors import EnwalkError
from graphstore.progress import Stage, silent
from graphstore.snapshot import Snapshot
from graphstore.store import Store
from walker.plans import WalkPlan

_SUSPECTS = 10_000


@dataclass(frozen=True)
class Trained:
    version: Version
    report: Report


def retrain(
    store: Store, registry: Registry, plan: WalkPlan, budget: float | None = None, stage: Stage = silent
) -> Trained:
    """With a `budget`, in seconds of embedding, it starts from the current model's vectors."""
    stage("Reading the graph", 0)
    snapshot, current = Snapshot.read(store), _readable(registry)
    warm = current if budget is not None else None
    model, trial = training.train(snapshot, snapshot.accounts.state["label"], plan, stage, warm, budget)
    version = registry.add(model, promotion.objection(model, current, trial))
    if version.objection is None:
        review_suspects(store, model, snapshot)
    return Trained(version, model.report)


def compare(first: Model, second: Model, snapshot: Snapshot) -> promotion.Comparison:
    """On the snapshot's labels."""
    snapshot = snapshot.among(snapshot.accounts.observed)
    labels = snapshot.accounts.state["label"]
    if not 0 < (labels == SPAMMER).sum() < len(labels):
        raise EnwalkError("Models cannot be compared until some accounts, but not all, are labelled spammer.")
    return promotion.compare(training.trial_of(snapshot, labels)[1], first, second)


def review_suspects(store: Store, model: Model, snapshot: Snapshot) -> None:
    """A new model may suspect accounts that have not moved, so the watcher is asked to look at its top ones."""
    if store.read(watchlist.is_kept):
        scores = model.scores(*scoring.subjects_of(model, snapshot)) * (snapshot.accounts.state["label"] != SPAMMER)
        top = np.argsort(-scores)[: min(_SUSPECTS, int((scores >= model.noteworthy).sum()))]
        store.write(lambda tx: watchlist.add(tx, snapshot.accounts.ids.gather(top).to_list(), live=True))


def _readable(registry: Registry) -> Model | None:
    try:
        return registry.load()
    except EnwalkError:
        return None
