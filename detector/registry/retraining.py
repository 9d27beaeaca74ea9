"""Runs one whole training on a store: it reads a snapshot, trains a model, saves it, and promotes it if it is good."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from detector.model import Model, TrainingReport
from detector.registry import promotion
from detector.registry.catalog import Version
from detector.registry.versions import Registry
from detector.training import pipeline
from detector.training.budget import GraphSize
from detector.training.examples import ValidationSet
from detector.training.resources import Resources
from graphstore.accounts.state import SPAMMER
from graphstore.records.totals import totals
from graphstore.runtime.errors import EnwalkError
from graphstore.snapshot import Snapshot
from graphstore.store import Store
from walker.plans import WalkPlan


@dataclass(frozen=True)
class TrainingResult:
    """This is what a training tells its caller: the version that it saved, and how good the model is."""

    version: Version
    report: TrainingReport
    threshold: float | None
    """This is the score from which it alerts under the settings, or None if its labels support no threshold."""


def train_version(
    store: Store,
    registry: Registry,
    plan: WalkPlan,
    resources: Resources = Resources(),
    fresh: bool = False,
    folder: Path | None = None,
    flagged: Collection[str] = (),
) -> tuple[Version, Model, Snapshot]:
    """Train a model and add it to the registry. Return its version, the model, and the snapshot that it learned from.

    Unless it is to be `fresh`, it starts from the current model's vectors. Large arrays are mapped from `folder`.
    `flagged` names the accounts that were labelled because they were suspects.
    """
    size, progress = GraphSize.from_totals(store.read(totals), store.remote), resources.progress
    resources.budget.check(size, plan.threads)
    snapshot = Snapshot.read(store, folder, progress("Reading the graph", size.accounts + size.follows), plan.threads)
    current = None
    with suppress(EnwalkError):  # There is none yet, or it cannot be read.
        current = registry.load()
    labels = snapshot.accounts.state["label"]
    model, validation = pipeline.train(snapshot, labels, plan, resources, None if fresh else current, flagged=flagged)
    progress("Saving the model", 0)
    version = registry.add(model, promotion.objection(model, current, validation))
    if resources.checkpoints:
        resources.checkpoints.clear()
    return version, model, snapshot


def compare(first: Model, second: Model, snapshot: Snapshot, flagged: Collection[str] = ()) -> promotion.Comparison:
    """Compare two models on a snapshot's labels."""
    snapshot = snapshot.subgraph(snapshot.accounts.observed)
    labels = snapshot.accounts.state["label"]
    if not 0 < (labels == SPAMMER).sum() < len(labels):
        raise EnwalkError("Models cannot be compared until some accounts, but not all, are labelled spammer.")
    return promotion.paired_bootstrap(ValidationSet.from_labels(snapshot, labels, flagged=flagged), first, second)
