"""Computes a training's vectors within its budget.

If few accounts have changed since the last model, its vectors are updated: walks start only from those accounts, and
all other vectors stay fixed. Otherwise every account is embedded. That resumes a checkpoint if there is one, or else is
sharded if there are several machines. In each case a `Trainer` keeps to the deadline, and says how far it got.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import msgspec.structs
import numpy as np

from detector.model import Model, WalkSummary, WarmStart
from detector.training.budget import GraphSize
from detector.training.checkpoints import CheckpointInfo, SavedVectors
from detector.training.resources import Resources
from graphstore.columns import Array, row_chunks
from graphstore.runtime import memory_maps
from graphstore.runtime.progress import OnProgress
from graphstore.runtime.workers import ThreadWorkers
from graphstore.snapshot import Snapshot
from walker.graph import Graph
from walker.plans import SkipGramPlan, WalkPlan
from walker.skipgram import shards
from walker.skipgram.trainer import Parameters, Trainer
from walker.walks.walker import Walker

_MIN_LOG_CHANGE = np.log([1.2, 2])
"""An account has changed if its edges, or its tweets, have grown or shrunk by these factors."""
_SMOOTHING = np.array([2, 5])
"""These are added to both counts first, so that a tiny count does not change by every event."""
_MAX_CHANGED_SHARE = 0.4
"""If more of the accounts have changed, embedding all of them costs little more."""
_UPDATE_WALK_LENGTH = 8
"""An update's walks are short, since further on they would meet only nodes that stay fixed."""


@dataclass(frozen=True)
class Embedded:
    """This holds a vector for each account, what a later update of them needs, and which walks were taken."""

    vectors: Array
    warm_start: WarmStart
    walked: WalkSummary


def embed(snapshot: Snapshot, plan: WalkPlan, resources: Resources, last: Model | None = None) -> Embedded:
    """Embed a snapshot's accounts with at most the plan's walks, by updating the `last` model's vectors if it can."""
    job = _EmbeddingJob(snapshot, plan, resources)
    updated = None if last is None else job.update(last)
    return updated or job.embed_all()


class _EmbeddingJob:
    """A job holds what every way of embedding one snapshot needs."""

    def __init__(self, snapshot: Snapshot, plan: WalkPlan, resources: Resources) -> None:
        self._snapshot, self._plan, self._resources = snapshot, plan, resources
        self._workers = resources.workers or ThreadWorkers(plan.threads)
        accounts, size = snapshot.accounts, GraphSize.from_totals(snapshot.totals())
        self._dimensions = resources.budget.dimensions(size)
        self._skip_gram = SkipGramPlan(self._dimensions)
        self._linked = np.flatnonzero(accounts.degree)
        self._activity = np.column_stack([accounts.degree, accounts.state["tweets"]]).astype(np.int32)
        self._recipe = f"{tuple(map(float, plan.weights))} {plan.seed} {self._dimensions}"
        self._started_at = self._saved_at = time.monotonic()
        seconds = resources.budget.seconds_to_embed(size, plan.threads)
        self._deadline = self._started_at + seconds
        speed = size.steps_per_second(self._workers.threads) * (self._workers.machines + 1) / 2
        self._total_steps = speed * (seconds - size.seconds_to_build_tables())

    def update(self, last: Model) -> Embedded | None:
        """Update a model's vectors, or return None if every account must be embedded again.

        That is so if its walks were of another kind, or at most half of what could now be taken, or if too many
        accounts have changed.
        """
        if last.learned is None or (warm_start := last.learned.warm_start) is None:
            return None
        same_weights = tuple(last.report.weights) == tuple(self._plan.weights)
        same_kind = same_weights and last.learned.vectors.shape[1] == self._dimensions
        if not same_kind or 2 * warm_start.steps <= self._affordable_plan(len(self._linked)).steps:
            return None
        rows = last.graph_rows(self._snapshot.accounts.ids)
        before = warm_start.activity[rows]
        known = (rows >= 0) & (before[:, 0] > 0)
        growth = np.log((self._activity + _SMOOTHING) / (before + _SMOOTHING))
        changed = ~known | (np.abs(growth) >= _MIN_LOG_CHANGE).any(axis=1)
        starts = self._linked[changed[self._linked]]
        if len(starts) > _MAX_CHANGED_SHARE * len(self._linked):
            return None

        walks = math.ceil(self._affordable_plan(len(starts)).steps / _UPDATE_WALK_LENGTH)
        plan = replace(self._plan, walks=walks, length=_UPDATE_WALK_LENGTH)
        summary = WalkSummary("updated", len(starts), plan.walks, plan.length, self._dimensions)
        saved = SavedVectors(0, rows, last.learned.vectors, warm_start.contexts)
        parameters, summary = self._run(summary, saved, partial(self._train_changed, plan, saved, starts, known))
        return self._result(parameters, np.where(changed[:, None], self._activity, before), warm_start.steps, summary)

    def embed_all(self) -> Embedded:
        """Embed every account that has an edge."""
        checkpoints, count = self._resources.checkpoints, len(self._linked)
        saved = checkpoints.load(self._snapshot.accounts.ids, self._recipe) if checkpoints else None
        plan = self._affordable_plan(count * (1 - saved.done) if saved else count)
        summary = WalkSummary("resumed" if saved else "whole", count, plan.walks, plan.length, self._dimensions)
        train = partial(self._train_here, plan, saved)
        if self._workers.machines > 1 and count and not saved:
            summary, train = msgspec.structs.replace(summary, way="sharded"), partial(self._train_sharded, plan)
        parameters, summary = self._run(summary, saved, train)
        # After a long embedding, a training that is interrupted while it learns need not embed again.
        self._save_if_due(self._started_at, parameters, 1)
        return self._result(parameters, self._activity, math.ceil(plan.steps * summary.share), summary)

    def _affordable_plan(self, accounts: float) -> WalkPlan:
        """Return the plan, cut to the steps that there is time to take from each of so many accounts."""
        return self._plan.limited_to(self._total_steps / max(1e-9, accounts))

    def _run(
        self, summary: WalkSummary, saved: SavedVectors | None, train: Callable[[OnProgress], tuple[Parameters, float]]
    ) -> tuple[Parameters, WalkSummary]:
        """Announce the walks, `train` unless none is left to take, and record the share of them that was taken."""
        advance = self._resources.progress(f"Embedding {summary}", summary.accounts * summary.walks)
        if not summary.accounts or (saved and saved.done >= 1):
            return self._initial_parameters(saved), summary
        parameters, done = train(advance)
        return parameters, msgspec.structs.replace(summary, share=round(min(1, done), 2))

    def _train_here(self, plan: WalkPlan, saved: SavedVectors | None, advance: OnProgress) -> tuple[Parameters, float]:
        """Train every vector on this machine, saving checkpoints on the way."""
        # The graph is freed before the parameters are allocated.
        walker = Walker(Graph.from_snapshot(self._snapshot), plan, self._linked)
        parameters, done = self._initial_parameters(saved), saved.done if saved else 0.0
        trainer = Trainer(parameters, walker, self._skip_gram.window, self._deadline - time.monotonic(), done)

        def advance_and_save(walks: int) -> None:
            advance(walks)
            self._save_if_due(self._saved_at, parameters, max(trainer.done, trainer.time_used()))

        advance(round(done * len(walker)))
        trainer.run(advance_and_save)
        return parameters, trainer.done

    def _train_sharded(self, plan: WalkPlan, advance: OnProgress) -> tuple[Parameters, float]:
        graph = Graph.from_snapshot(self._snapshot)
        walker = Walker(graph, plan, self._linked)
        return shards.train(graph, walker, self._skip_gram, self._workers, self._deadline - time.monotonic(), advance)

    def _train_changed(
        self, plan: WalkPlan, saved: SavedVectors, starts: Array, known: Array, advance: OnProgress
    ) -> tuple[Parameters, float]:
        """Train only the vectors of `starts`. One that is not in the mask `known` begins at its neighbours' mean."""
        graph = Graph.from_snapshot(self._snapshot)
        walker, parameters = Walker(graph, plan, starts), self._initial_parameters(saved)
        parameters.fold_in(graph, starts[~known[starts]], known)
        trainable = np.zeros(len(graph) + 1, bool)
        trainable[starts] = True
        seconds, visits = self._deadline - time.monotonic(), graph.strength()
        trainer = Trainer(parameters, walker, self._skip_gram.window, seconds, visits=visits, trainable=trainable)
        trainer.run(advance)
        return parameters, trainer.done

    def _initial_parameters(self, saved: SavedVectors | None) -> Parameters:
        """Return the saved parameters of the accounts that have any, and random ones for the others."""
        memory_maps.release_pages()
        count, dimensions = len(self._activity), self._dimensions
        if saved is None:
            return Parameters.random(count, dimensions, self._plan.seed)
        parameters, new = Parameters.zeros(count, dimensions), np.flatnonzero(saved.rows < 0)
        for rows in row_chunks(count):
            parameters.put(rows, Parameters(saved.vectors[saved.rows[rows]], saved.contexts[saved.rows[rows]]))
            memory_maps.release_pages()
        parameters.put(new, Parameters.random(len(new), dimensions, self._plan.seed))
        return parameters

    def _save_if_due(self, since: float, parameters: Parameters, done: float) -> None:
        """Save a checkpoint if the interval between checkpoints has passed since the time `since`."""
        checkpoints = self._resources.checkpoints
        if checkpoints and time.monotonic() - since > checkpoints.interval:
            checkpoints.save(self._snapshot.accounts.ids, CheckpointInfo(self._recipe, min(1, done)), *parameters)
            self._saved_at = time.monotonic()

    def _result(self, parameters: Parameters, activity: Array, steps: int, summary: WalkSummary) -> Embedded:
        """Drop the spare row, store the contexts at half precision, and map what is large from files."""
        folder = self._snapshot.folder
        chunks = (parameters.contexts[rows[0] : rows[-1] + 1] for rows in row_chunks(len(activity)))
        contexts = memory_maps.concatenate_mapped(chunks, np.float16, folder).reshape(-1, self._dimensions)
        vectors = memory_maps.map_if_large(parameters.vectors[:-1], folder)
        return Embedded(vectors, WarmStart(contexts, activity, steps), summary)
