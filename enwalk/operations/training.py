"""Trains a model on a store, and fills the review queue with its suspects."""

import time
from dataclasses import replace

from detector.registry.last_training import LAST_TRAINING, LastTraining
from detector.registry.retraining import TrainingResult, train_version
from detector.training.budget import Budget
from detector.training.resources import Resources
from enwalk.alerting import suspects
from enwalk.alerting.live_scorer import LiveScorer
from enwalk.operations.project import read_snapshot
from enwalk.operations.stores import require_accounts
from enwalk.review import verdicts
from enwalk.settings import Settings
from graphstore.records.totals import totals
from graphstore.runtime.progress import OnStage, ignore_stage
from graphstore.runtime.threads import cpu_count
from graphstore.runtime.workers import open_workers
from graphstore.store import Store
from walker.plans import WalkPlan


def train(
    store: Store,
    settings: Settings,
    progress: OnStage = ignore_stage,
    seed: int = 0,
    threads: int | None = None,
    fresh: bool = False,
    began: float | None = None,
) -> TrainingResult:
    """Train a model, promote it if it is good enough, and queue its suspects. A time limit counts from `began`."""
    require_accounts(store)
    plan = WalkPlan(weights=settings.weights, seed=seed, threads=cpu_count() if threads is None else threads)
    budget = Budget(settings.train_time, settings.train_memory, settings.retrain_budget, began or time.monotonic())
    scorer = LiveScorer.from_settings(store, settings)
    registry = scorer.registry
    checkpoints = replace(registry.checkpoints(), interval=settings.checkpoint_every)
    settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    this_training, writes = store.read(lambda tx: (LastTraining.now(tx), totals(tx)["writes"]))
    with open_workers(settings.ray, plan.threads) as workers:
        resources = Resources(budget, workers, checkpoints, progress)
        flagged = verdicts.suspects_judged(store)
        version, model, snapshot = train_version(store, registry, plan, resources, fresh, settings.home, flagged)
        if version.objection is None:
            progress("Queueing suspects", 0)
            suspects.scan_after_training(scorer, snapshot, writes, workers)
    store.write(lambda tx: LAST_TRAINING.put(tx, this_training))
    return TrainingResult(version, model.report, scorer.policy.threshold(model))


def scan_for_suspects(store: Store, settings: Settings) -> None:
    """Score the whole graph with the model in use, and fill the review queue."""
    suspects.scan(LiveScorer.from_settings(store, settings), read_snapshot(store, settings))
