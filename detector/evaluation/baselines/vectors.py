"""Holds the ENWalk paper's baselines that rank accounts by a logistic regression on their vectors."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from graphstore.columns import Array
from walker.graph import Graph
from walker.plans import SkipGramPlan, WalkPlan
from walker.skipgram import trainer
from walker.walks.walker import Walker


def embed(graph: Graph, plan: WalkPlan) -> Array:
    """Return a vector for each node. A node with no edge has nothing to learn from, so its vector is zero."""
    linked = np.diff(graph.offsets) > 0
    return np.asarray(trainer.train(Walker(graph, plan, np.flatnonzero(linked)), SkipGramPlan()) * linked[:, None])


def logistic_log_odds(vectors: Array, spammer: Array, train: Array) -> Array:
    """Fit a logistic regression to the training accounts' vectors, and return every account's log-odds."""
    return np.asarray(LogisticRegression(max_iter=1000).fit(vectors[train], spammer[train]).decision_function(vectors))
