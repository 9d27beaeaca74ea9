"""The jobs that run the detector over a store's whole graph: training, scoring and the search for campaigns."""

import time
from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from detector import scoring
from detector.campaigns import grouping
from detector.registry.last_training import LAST_TRAINING, LastTraining
from detector.registry.retraining import TrainingResult, train_version
from detector.registry.versions import Registry
from detector.training.budget import Budget
from detector.training.resources import Resources
from enwalk.alerting import suspects
from enwalk.alerting.live_scorer import LiveScorer
from enwalk.operations.project import read_snapshot
from enwalk.operations.stores import require_accounts
from enwalk.review import campaigns, verdicts
from enwalk.review.accounts import resolve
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


def score(store: Store, settings: Settings, accounts: Iterable[str] | None, progress: OnStage) -> pl.DataFrame:
    """Score these accounts, or all of them, with the model in use."""
    require_accounts(store)
    model = Registry(store, settings.models_folder).load()
    if accounts is not None:
        return scoring.score_accounts(store, model, resolve(store, accounts).unique())
    with open_workers(settings.ray, cpu_count()) as workers:
        snapshot = read_snapshot(store, settings, progress)
        progress("Scoring", 0)
        return scoring.score_snapshot(store, model, snapshot, workers)


def scan_for_suspects(store: Store, settings: Settings) -> None:
    """Score the whole graph with the model in use, and fill the review queue."""
    suspects.scan(LiveScorer.from_settings(store, settings), read_snapshot(store, settings))


def search_campaigns(store: Store, settings: Settings, progress: OnStage = ignore_stage) -> list[campaigns.Campaign]:
    """Find the campaigns in the whole graph, store them in place of the last search's, and list them."""
    registry = Registry(store, settings.models_folder)
    name, writes = registry.current(), store.read(totals)["writes"]
    groups = grouping.find_campaigns(read_snapshot(store, settings, progress), registry.load(name))
    store.write(lambda tx: campaigns.save(tx, groups, name or "", writes))
    return store.read(campaigns.list_all)
