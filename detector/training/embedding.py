"""A training's vectors, within its budget: the last model's brought up to date, a checkpoint's finished, or new ones."""

import math
import time
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from detector.model import Model, WalkSummary, WarmStart
from detector.training import budget
from detector.training.budget import GraphSize
from detector.training.checkpoints import Progress, Saved
from detector.training.resources import Resources
from graphstore.columns import Array, row_chunks
from graphstore.runtime import memory_maps
from graphstore.snapshot import Snapshot
from walker.graph import Graph
from walker.plans import SkipGramPlan, WalkPlan
from walker.skipgram import shards, trainer, updating
from walker.skipgram.trainer import Schedule, Space, within
from walker.walks.walker import Walker

_MOVED = np.log([1.2, 2])
"""An account has changed if its follows or its tweets have by this factor."""
_SLACK = np.array([2, 5])
_MOST_CHANGED = 0.4
"""Beyond this share of the accounts, a whole training costs little more."""


@dataclass(frozen=True)
class Embedded:
    vectors: Array
    warm_start: WarmStart
    walked: WalkSummary


def embed(snapshot: Snapshot, plan: WalkPlan, means: Resources, last: Model | None = None) -> Embedded:
    state, size = snapshot.accounts.state, GraphSize.from_totals(snapshot.totals())
    shape, linked = SkipGramPlan(means.budget.dimensions(size)), np.flatnonzero(snapshot.accounts.degree)
    activity = np.column_stack([snapshot.accounts.degree, state["tweets"]]).astype(np.int32)
    machines = means.workers.machines if means.workers else 1
    speed = size.steps_per_second(means.workers.threads if means.workers else plan.threads) * (machines + 1) / 2
    seconds = means.budget.seconds_to_embed(size, plan.threads)
    steps = speed * (seconds - size.seconds_to_lay_out()) / max(1, len(linked))
    job = _Job(snapshot, shape, means, time.monotonic() + seconds)

    earlier = _reusable(last, snapshot, plan, shape, budget.fitted(plan, steps))
    if earlier is not None:
        moved = (np.abs(np.log((activity + _SLACK) / (earlier.activity + _SLACK))) >= _MOVED).any(axis=1)
        moved |= (earlier.saved.rows < 0) | (earlier.activity[:, 0] == 0)
        changed = linked[moved[linked]]
        if len(changed) <= _MOST_CHANGED * len(linked):
            own = budget.fitted(plan, steps * len(linked) / max(1, len(changed)))
            space, walked = job.updated(own, earlier, changed)
            return job.kept(space, np.where(moved[:, None], activity, earlier.activity), earlier.steps, walked)

    saved = means.checkpoints.load(snapshot.accounts.ids, job.recipe(plan)) if means.checkpoints else None
    plan = budget.fitted(plan, steps / max(1e-9, 1 - saved.done) if saved else steps)
    space, walked = (
        job.spread(plan, linked) if machines > 1 and not saved and len(linked) else job.whole(plan, linked, saved)
    )
    return job.kept(space, activity, math.ceil(plan.walks * plan.length * walked.share), walked)


@dataclass(frozen=True)
class _Earlier:
    saved: Saved
    activity: Array
    """For each of today's accounts."""
    steps: int


def _reusable(
    last: Model | None, snapshot: Snapshot, plan: WalkPlan, shape: SkipGramPlan, whole: WalkPlan
) -> _Earlier | None:
    """Not if its walks were of another kind, or far fewer than a `whole` training could now take."""
    if last is None or last.learned is None or (warm_start := last.learned.warm_start) is None:
        return None
    same = tuple(last.report.weights) == tuple(plan.weights) and last.learned.vectors.shape[1] == shape.dimensions
    if not same or 2 * warm_start.steps <= whole.walks * whole.length:
        return None
    rows = last.numbers(snapshot.accounts.ids)
    return _Earlier(
        Saved(1, rows, last.learned.vectors, warm_start.contexts), warm_start.activity[rows], warm_start.steps
    )


@dataclass(frozen=True)
class _Job:
    snapshot: Snapshot
    shape: SkipGramPlan
    means: Resources
    deadline: float

    def recipe(self, plan: WalkPlan) -> str:
        return f"{tuple(map(float, plan.weights))} {plan.seed} {self.shape.dimensions}"

    def whole(self, plan: WalkPlan, starts: Array, saved: Saved | None) -> tuple[Space, WalkSummary]:
        done, checkpoints = saved.done if saved else 0.0, self.means.checkpoints
        walked = WalkSummary(
            "resumed" if saved else "whole", len(starts), plan.walks, plan.length, self.shape.dimensions
        )
        advance = self.means.stage(f"Embedding {walked}", len(starts) * plan.walks)
        if done >= 1 or not len(starts):
            return self._space(plan, saved), walked
        walker = Walker(Graph.of_snapshot(self.snapshot), plan, starts)
        space, saved_at = self._space(plan, saved), time.monotonic()
        clock, began = within(self.deadline - saved_at, done), saved_at
        least = budget.FEWEST_STEPS / (plan.walks * plan.length)  # these are taken however late it is
        course = Schedule(done, lambda: min(clock(), done / least))
        advance(round(done * len(walker)))
        for walks in trainer.train_chunks(space, walker, self.shape.window, course):
            advance(walks)
            done += walks / len(walker)
            if checkpoints and time.monotonic() - saved_at > checkpoints.seconds:
                self._save(plan, space, max(done, course.hurry()))
                saved_at = time.monotonic()
        if saved_at > began:  # so that the learning that follows may be cut short too
            self._save(plan, space, 1)
        return space, replace(walked, share=round(min(1, done), 2))

    def spread(self, plan: WalkPlan, starts: Array) -> tuple[Space, WalkSummary]:
        assert self.means.workers
        walked, began = (
            WalkSummary("sharded", len(starts), plan.walks, plan.length, self.shape.dimensions),
            time.monotonic(),
        )
        advance = self.means.stage(f"Embedding {walked}", len(starts) * plan.walks)
        graph = Graph.of_snapshot(self.snapshot)
        walker = Walker(graph, plan, starts)
        space = shards.train(graph, walker, self.shape, self.means.workers, self.deadline - time.monotonic(), advance)
        if self.means.checkpoints and time.monotonic() - began > self.means.checkpoints.seconds:
            self._save(plan, space, 1)
        return space, walked

    def updated(self, plan: WalkPlan, earlier: _Earlier, changed: Array) -> tuple[Space, WalkSummary]:
        short = updating.shortened(plan)
        walked = WalkSummary("updated", len(changed), short.walks, short.length, self.shape.dimensions)
        advance = self.means.stage(f"Embedding {walked}", len(changed) * short.walks)
        if not len(changed):
            return self._space(plan, earlier.saved), walked
        graph = Graph.of_snapshot(self.snapshot)
        walker, space = Walker(graph, short, changed), self._space(plan, earlier.saved)
        known = (earlier.saved.rows >= 0) & (earlier.activity[:, 0] > 0)
        updating.fold_in(space, graph, changed[~known[changed]], known)
        moving = np.zeros(len(graph) + 1, bool)
        moving[changed] = True
        course = Schedule(hurry=within(self.deadline - time.monotonic()), visits=graph.strength(), moving=moving)
        for walks in trainer.train_chunks(space, walker, self.shape.window, course):
            advance(walks)
        return space, walked

    def kept(self, space: Space, activity: Array, steps: int, walked: WalkSummary) -> Embedded:
        folder, width = self.snapshot.folder, space.vectors.shape[1]
        halves = (space.contexts[rows[0] : rows[-1] + 1] for rows in row_chunks(len(activity)))
        contexts = memory_maps.concatenate_mapped(halves, np.float16, folder).reshape(-1, width)
        return Embedded(memory_maps.mapped(space.vectors[:-1], folder), WarmStart(contexts, activity, steps), walked)

    def _space(self, plan: WalkPlan, saved: Saved | None) -> Space:
        memory_maps.release_pages()
        count = len(self.snapshot.accounts)
        if saved is None:
            return Space.random(count, self.shape.dimensions, plan.seed)
        space, new = Space.empty(count, self.shape.dimensions), np.flatnonzero(saved.rows < 0)
        for rows in row_chunks(count):
            space.put(rows, Space(saved.vectors[saved.rows[rows]], saved.contexts[saved.rows[rows]]))
            memory_maps.release_pages()
        space.put(new, Space.random(len(new), self.shape.dimensions, plan.seed))
        return space

    def _save(self, plan: WalkPlan, space: Space, done: float) -> None:
        assert self.means.checkpoints
        progress = Progress(self.recipe(plan), min(1, done))
        self.means.checkpoints.save(self.snapshot.accounts.ids, progress, space.vectors, space.contexts)
