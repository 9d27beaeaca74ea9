"""Training and scoring a project's whole graph, as its settings say."""

import time
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING

import polars as pl

from detector.registry.last_training import LastTraining
from enwalk.settings import Settings
from graphstore.records.totals import totals
from graphstore.runtime.threads import cores
from graphstore.runtime.workers import ThreadWorkers, Workers

if TYPE_CHECKING:
    from detector.model import Model
    from detector.registry.retraining import TrainingResult
    from enwalk.project import Enwalk


def train(project: "Enwalk", settings: Settings, seed: int, threads: int | None, fresh: bool) -> "TrainingResult":
    began = time.monotonic()
    from detector.registry.retraining import retrain
    from detector.training.budget import Budget
    from detector.training.resources import Resources
    from enwalk.alerting import suspects
    from enwalk.alerting.watcher import LiveScorer, threshold
    from walker.plans import WalkPlan

    plan = WalkPlan(weights=settings.weights, seed=seed, threads=cores() if threads is None else threads)
    budget = Budget(settings.train_time, settings.train_memory, settings.retrain_budget, began)
    checkpoints = replace(project.models.checkpoints(), seconds=settings.checkpoint_every)
    settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    store, watcher = project.store, LiveScorer(project.store, project.models, project.policy())
    run, writes = store.read(lambda tx: (LastTraining.now(tx), totals(tx)["writes"]))
    with _workers(settings, plan.threads) as workers:
        means = Resources(budget, workers, checkpoints, project.stage)
        trained, snapshot = retrain(store, project.models, plan, means, fresh, settings.home, suspects.judged(store))
        if trained.version.objection is None:
            project.stage("Queueing suspects", 0)
            suspects.SuspectScan(watcher).after_training(snapshot, writes, workers)
    store.write(run.note)
    return replace(trained, threshold=threshold(project.models.load(trained.version.name), watcher.policy))


def score_all(project: "Enwalk", settings: Settings, model: "Model") -> pl.DataFrame:
    from detector import scoring

    with _workers(settings, cores()) as workers:
        snapshot = project.snapshot()
        project.stage("Scoring", 0)
        return scoring.of_snapshot(project.store, model, snapshot, workers)


def _workers(settings: Settings, threads: int) -> AbstractContextManager[Workers]:
    from graphstore.runtime import ray_workers

    return ray_workers.connected(settings.ray) if settings.ray else nullcontext(ThreadWorkers(threads))
