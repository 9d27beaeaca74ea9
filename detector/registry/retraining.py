"""One whole training on a store: snapshot, model, judgement, promotion."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from detector.model import Model, TrainingReport
from detector.registry import promotion
from detector.registry.catalog import Version
from detector.registry.versions import Registry
from detector.training import pipeline
from detector.training.budget import GraphSize
from detector.training.resources import Resources
from graphstore.accounts.state import SPAMMER
from graphstore.records.totals import totals
from graphstore.runtime.errors import EnwalkError
from graphstore.snapshot import Snapshot
from graphstore.store import Store
from walker.plans import WalkPlan


@dataclass(frozen=True)
class TrainingResult:
    version: Version
    report: TrainingReport
    threshold: float | None = None
    """The score from which it alerts under the settings, or None if its labels support no threshold."""


def retrain(
    store: Store,
    registry: Registry,
    plan: WalkPlan,
    means: Resources = Resources(),
    fresh: bool = False,
    folder: Path | None = None,
    flagged: Collection[str] = (),
) -> tuple[TrainingResult, Snapshot]:
    """Train a model, and return it with the snapshot that it learned from.

    Unless it is to be `fresh`, it starts from the current model's vectors. Large arrays are mapped from `folder`.
    `flagged` names the accounts that were labelled because they were suspects.
    """
    counts = store.read(totals)
    size = GraphSize(counts["accounts"], counts["follows"], counts["tweets"], counts["labels"], store.remote)
    means.budget.check(size, plan.threads)
    snapshot = Snapshot.read(store, folder, means.stage("Reading the graph", size.accounts + size.follows))
    current = _readable(registry)
    labels, last = snapshot.accounts.state["label"], None if fresh else current
    model, trial = pipeline.train(snapshot, labels, plan, means, last, flagged=flagged)
    means.stage("Saving the model", 0)
    version = registry.add(model, promotion.objection(model, current, trial))
    if means.checkpoints:
        means.checkpoints.clear()
    return TrainingResult(version, model.report), snapshot


def compare(first: Model, second: Model, snapshot: Snapshot, flagged: Collection[str] = ()) -> promotion.Comparison:
    """On the snapshot's labels."""
    snapshot = snapshot.among(snapshot.accounts.observed)
    labels = snapshot.accounts.state["label"]
    if not 0 < (labels == SPAMMER).sum() < len(labels):
        raise EnwalkError("Models cannot be compared until some accounts, but not all, are labelled spammer.")
    return promotion.compare(pipeline.trial_of(snapshot, labels, flagged=flagged)[1], first, second)


def _readable(registry: Registry) -> Model | None:
    try:
        return registry.load()
    except EnwalkError:
        return None
