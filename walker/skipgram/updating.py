"""An embedding brought up to date by walking only from the nodes that are new or have changed. The rest stay still."""

from dataclasses import replace

import numpy as np

from graphstore.columns import Array, row_chunks
from walker.graph import Graph
from walker.plans import WalkPlan
from walker.skipgram.trainer import Space

_LENGTH = 8
"""Of such a walk. Further on, it would meet only nodes that stay still."""


def fold_in(space: Space, graph: Graph, new: Array, known: Array) -> None:
    """Start each of the `new` nodes at the mean of its neighbours that are in the mask `known`, if it has any."""
    matrix = graph.matrix()
    for places in row_chunks(len(new)):
        steps = matrix[new[places]]
        steps.data = steps.data * known[steps.indices]
        totals = steps.sum(axis=1).astype(np.float32)
        placed = np.flatnonzero(totals)
        for table in (space.vectors, space.contexts):
            table[new[places[placed]]] = (steps @ table[:-1])[placed] / totals[placed, None]


def shortened(plan: WalkPlan) -> WalkPlan:
    """With as many steps from each node."""
    return replace(plan, walks=-(-plan.walks * plan.length // _LENGTH), length=_LENGTH)
