"""One embedding on several machines, none of which holds every vector.

A well-connected core is embedded first. Each shard of the other nodes is then trained against the core, which stays
still, so all the shards end in one space. A walk crosses the whole graph, but counts only the nodes that are at hand.
"""

from dataclasses import dataclass, replace

import numpy as np

from graphstore.columns import Array
from graphstore.runtime.progress import OnProgress
from graphstore.runtime.workers import Workers
from walker.graph import Graph
from walker.plans import SkipGramPlan
from walker.skipgram import trainer
from walker.skipgram.trainer import Schedule, Space, within
from walker.walks.steps import END
from walker.walks.walker import Walker


@dataclass(frozen=True)
class _Task:
    walker: Walker
    plan: SkipGramPlan
    visits: Array
    seconds: float
    core: Array
    core_space: Space | None = None


def train(
    graph: Graph, walker: Walker, plan: SkipGramPlan, workers: Workers, seconds: float, advance: OnProgress
) -> Space:
    """For an undirected graph, within so many seconds."""
    visits = graph.strength()
    core, shards = split(graph, walker.starts, visits, workers.machines)
    task = _Task(walker.setting_out(core, threads=workers.threads), plan, visits, seconds / 2, core[:0])
    (core_space,) = workers.map(_train, task, [core], workers.threads)
    advance(len(core) * walker.plan.walks)

    space = Space.empty(len(graph), plan.dimensions)
    space.put(core, core_space)
    trained = workers.map(_train, replace(task, core=core, core_space=core_space), shards, workers.threads)
    for shard, part in zip(shards, trained, strict=True):
        space.put(shard, part)
        advance(len(shard) * walker.plan.walks)
    return space


def split(graph: Graph, nodes: Array, visits: Array, machines: int) -> tuple[Array, list[Array]]:
    """The core, and a shard of the same size for each machine. Nodes that hang on the same neighbour stay together."""
    ranked = nodes[np.argsort(-visits[nodes], kind="stable")]
    core, rest = np.split(ranked, [-(-len(nodes) // (machines + 1))])
    rank = np.zeros(len(graph), np.int32)
    rank[ranked] = np.arange(len(ranked))
    linked, anchor = np.flatnonzero(np.diff(graph.offsets)), np.zeros(len(graph), np.int32)
    anchor[linked] = np.minimum.reduceat(rank[graph.neighbours], graph.offsets[linked])
    shards = np.array_split(rest[np.argsort(anchor[rest], kind="stable")], machines)
    return core, [shard for shard in shards if len(shard)]


def _train(task: _Task, own: Array) -> Space:
    walker, held = task.walker.setting_out(own), np.concatenate([task.core, own])
    space = Space.random(len(held), task.plan.dimensions, walker.plan.seed)
    if task.core_space:
        space.put(np.arange(len(task.core)), task.core_space)
    rows = np.full(walker.nodes, END, np.int32)
    rows[held] = np.arange(len(held))
    moving = np.arange(len(held) + 1) >= len(task.core)
    course = Schedule(hurry=within(task.seconds), visits=task.visits[held], moving=moving, rows=rows)
    for _ in trainer.train_chunks(space, walker, task.plan.window, course):
        pass
    return Space(space.vectors[len(task.core) :], space.contexts[len(task.core) :])
