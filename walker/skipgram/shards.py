"""Trains one embedding on several machines, none of which holds every vector.

The best connected nodes, the core, are embedded first. The other nodes are split into shards, and each shard is trained
against the core, which stays fixed, so that all shards end in one vector space. A walk crosses the whole graph, but
only its visits to the core and to its own shard are trained on.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from graphstore.columns import Array
from graphstore.runtime.progress import OnProgress
from graphstore.runtime.workers import Workers
from walker.graph import Graph
from walker.plans import SkipGramPlan
from walker.skipgram.trainer import Parameters, Trainer
from walker.walks.steps import END
from walker.walks.walker import Walker


@dataclass(frozen=True)
class _Shared:
    """This is what every machine needs to train a shard. While the core itself is trained, `core` is empty."""

    walker: Walker
    plan: SkipGramPlan
    visits: Array
    seconds: float
    core: Array
    core_parameters: Parameters | None = None


def train(
    graph: Graph, walker: Walker, plan: SkipGramPlan, workers: Workers, seconds: float, advance: OnProgress
) -> tuple[Parameters, float]:
    """Embed an undirected graph within so many seconds, and return its parameters and the share of the walks taken."""
    visits = graph.strength()
    core, shards = split(graph, walker.starts, visits, workers.machines)
    shared = _Shared(walker.with_starts(core, threads=workers.threads), plan, visits, seconds / 2, core[:0])
    [(core_parameters, walks_done)] = workers.map(_train_shard, shared, [core], workers.threads)
    advance(walks_done)

    parameters = Parameters.zeros(len(graph), plan.dimensions)
    parameters.put(core, core_parameters)
    shared = replace(shared, core=core, core_parameters=core_parameters)
    for shard, (trained, walks) in zip(shards, workers.map(_train_shard, shared, shards, workers.threads), strict=True):
        parameters.put(shard, trained)
        advance(walks)
        walks_done += walks
    return parameters, walks_done / len(walker)


def split(graph: Graph, nodes: Array, visits: Array, machines: int) -> tuple[Array, list[Array]]:
    """Split nodes into the core and a shard of the same size for each machine.

    Nodes stay together if they have the same anchor, which is their most visited neighbour.
    """
    ranked = nodes[np.argsort(-visits[nodes], kind="stable")]
    core, rest = np.split(ranked, [math.ceil(len(nodes) / (machines + 1))])
    rank = np.zeros(len(graph), np.int32)
    rank[ranked] = np.arange(len(ranked))
    linked, anchor = np.flatnonzero(np.diff(graph.offsets)), np.zeros(len(graph), np.int32)
    anchor[linked] = np.minimum.reduceat(rank[graph.neighbours], graph.offsets[linked])
    shards = np.array_split(rest[np.argsort(anchor[rest], kind="stable")], machines)
    return core, [shard for shard in shards if len(shard)]


def _train_shard(shared: _Shared, shard: Array) -> tuple[Parameters, int]:
    """Train a shard against the core, and return the shard's parameters and the number of walks taken."""
    walker, nodes, fixed = shared.walker.with_starts(shard), np.concatenate([shared.core, shard]), len(shared.core)
    parameters = Parameters.random(len(nodes), shared.plan.dimensions, walker.plan.seed)
    if shared.core_parameters:
        parameters.put(np.arange(fixed), shared.core_parameters)
    rows = np.full(walker.node_count, END, np.int32)
    rows[nodes] = np.arange(len(nodes))
    trainable = np.arange(len(nodes) + 1) >= fixed
    trainer = Trainer(parameters, walker, shared.plan.window, shared.seconds, 0, shared.visits[nodes], trainable, rows)
    trainer.run()
    return Parameters(parameters.vectors[fixed:], parameters.contexts[fixed:]), round(trainer.done * len(walker))
