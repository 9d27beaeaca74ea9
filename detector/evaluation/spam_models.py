"""Lists the models that the spam study compares, and runs them on one graph with one set of labels."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from detector.ensemble import stack
from detector.evaluation.baselines import mrf, neighbours, pagerank, vectors
from detector.evaluation.silence import activity_spans
from detector.training import pipeline
from graphstore import dynamics
from graphstore.accounts.state import SPAMMER, UNLABELLED
from graphstore.columns import Array
from graphstore.snapshot import Snapshot
from walker.graph import Graph
from walker.plans import WalkPlan

DEFAULT, ENWALK, RATIO, SILENCE = "default detector", "ENWalk", "follower ratio alone", "silence alone"
METHODS = {"DeepWalk": "deepwalk", "node2vec": "node2vec", ENWALK: "enwalk"}
"""This maps the name of each model on vectors to its walk method."""


class Scores(NamedTuple):
    """These are one model's scores of every account. A higher `suspicion` is more suspicious."""

    suspicion: Array
    probability: Array | None = None
    """This is None if the model only ranks."""
    vectors: Array | None = None
    """These are the vectors that the model learned from, if it is one of METHODS."""


Scorers = dict[str, Callable[[], Scores]]
"""This maps a model's name to a function that trains it and returns its scores."""


class SpamModels:
    """This class builds the study's models. It is given only the training labels, so no model can see a test label."""

    def __init__(self, snapshot: Snapshot, labels: Array, plan: WalkPlan) -> None:
        self._snapshot, self._labels, self._plan = snapshot, labels, plan
        self._spammer, self._train = labels == SPAMMER, labels != UNLABELLED
        self._graph, self._follows = Graph.from_snapshot(snapshot), neighbours.follow_matrix(snapshot)

    def all(self) -> Scorers:
        """Return every model, in the order of the report. Silence is among them only if some event is dated."""
        accounts, follows, labels = self._snapshot.accounts, self._follows, (self._spammer, self._train)
        models: Scorers = {
            DEFAULT: self._default_detector,
            "boosted trees": self._boosted_trees,
            "label propagation": lambda: _from_probability(neighbours.label_propagation(follows, *labels)),
            **{name: partial(self._on_vectors, method=METHODS[name]) for name in reversed(METHODS)},
            "MRF": lambda: _from_log_odds(mrf.spammer_log_odds(follows, *labels)),
            "PR-TITP": lambda: Scores(-pagerank.pagerank(follows, pagerank.predict_trust(accounts, *labels))),
            "PR-T": lambda: Scores(-pagerank.pagerank(follows)),
            RATIO: lambda: Scores(accounts.following / np.maximum(1, accounts.followers)),
        }
        _, silence = activity_spans(accounts)
        return models | ({SILENCE: lambda: Scores(silence)} if silence.max() >= 0 else {})

    def without_each_dynamic(self, constant: Collection[str]) -> Scorers:
        """Return ENWalk without each dynamic in turn, except those that are `constant` or have no weight already."""
        weights = dict(zip(dynamics.NAMES, self._plan.weights, strict=True))
        return {
            name: partial(self._on_vectors, method="enwalk", weights=tuple((weights | {name: 0.0}).values()))
            for name in weights
            if name not in constant and weights[name]
        }

    def without_each_family(self) -> Scorers:
        """Return the default detector without each family of features in turn."""
        return {name: partial(self._default_detector, [name]) for name in stack.FAMILY_NAMES}

    def _default_detector(self, without: Collection[str] = ()) -> Scores:
        """Train and score as `enwalk train` and `enwalk score` do, without these families of features."""
        plan = WalkPlan(weights=self._plan.weights, seed=self._plan.seed, threads=self._plan.threads)
        model, _ = pipeline.train(self._snapshot, self._labels, plan, without=without)
        scores = model.predict(model.graph_view(self._snapshot)).scores
        return Scores(scores) if model.report.basis == "rank" else _from_probability(scores)

    def _on_vectors(self, **plan_changes: Any) -> Scores:
        """Embed the graph with these changes to the walk plan, and score it by a logistic regression."""
        x = vectors.embed(self._graph, replace(self._plan, **plan_changes))
        return _from_log_odds(vectors.logistic_log_odds(x, self._spammer, self._train), x)

    def _boosted_trees(self) -> Scores:
        """Score by boosted trees on the counts of tweets and profiles, and on their means over neighbours."""
        accounts, train = self._snapshot.accounts, self._train
        followers, following = (np.log1p(accounts.state[f"profile_{side}"] + 1) for side in ("followers", "following"))
        counts = np.log1p(pagerank.trust_features(accounts))
        features = np.column_stack([counts, followers, following, followers - following, accounts.fraudulence])
        x = neighbours.neighbour_means(self._follows, features)
        trees = neighbours.fit_trees(x[train], self._spammer[train], self._plan.seed, self._plan.threads)
        return _from_probability(trees.predict_proba(x)[:, 1])


def _from_probability(probability: Array) -> Scores:
    return Scores(probability, probability)


def _from_log_odds(log_odds: Array, x: Array | None = None) -> Scores:
    return Scores(log_odds, expit(log_odds), x)
