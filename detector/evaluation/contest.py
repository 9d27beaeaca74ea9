"""Every model of the spam study on one graph, told only the training labels of one split."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import expit

from detector import scoring
from detector.evaluation.baselines import beliefs, neighbours, pagerank, vectors
from detector.evaluation.silence import Careers
from detector.training import pipeline
from graphstore.accounts.state import SPAMMER, UNLABELLED
from graphstore.columns import Array
from graphstore.snapshot import Snapshot
from walker.graph import Graph, Weights
from walker.plans import WalkPlan

DEFAULT, ENWALK, RATIO, SILENCE = "default detector", "ENWalk", "follower ratio alone", "silence alone"
METHODS = {"DeepWalk": "deepwalk", "node2vec": "node2vec", ENWALK: "enwalk"}


@dataclass(frozen=True)
class Scores:
    """Of every account."""

    suspicion: Array
    probability: Array | None = None

    @classmethod
    def of_log_odds(cls, log_odds: Array) -> "Scores":
        return cls(log_odds, expit(log_odds))

    @classmethod
    def of_probability(cls, probability: Array) -> "Scores":
        return cls(probability, probability)


class Contest:
    def __init__(self, snapshot: Snapshot, labels: Array, plan: WalkPlan) -> None:
        self._snapshot, self._labels, self._plan = snapshot, labels, plan
        self._told = labels == SPAMMER, labels != UNLABELLED
        self._graph, self._follows = Graph.of_snapshot(snapshot), neighbours.follow_matrix(snapshot)
        self.careers = Careers.of(snapshot)
        self.vectors: dict[str, Array] = {}
        """Those of each of METHODS, once its model has run."""

    def models(self) -> dict[str, Callable[[], Scores]]:
        accounts, follows, told = self._snapshot.accounts, self._follows, self._told
        models: dict[str, Callable[[], Scores]] = {
            DEFAULT: self.detector,
            "boosted trees": self._trees,
            "label propagation": lambda: Scores.of_probability(neighbours.label_propagation(follows, *told)),
            **{name: partial(self._on_vectors, name) for name in reversed(METHODS)},
            "MRF": lambda: Scores.of_log_odds(beliefs.spammer_log_odds(follows, *told)),
            "PR-TITP": lambda: Scores(-pagerank.pagerank(follows, pagerank.trust(accounts, *told))),
            "PR-T": lambda: Scores(-pagerank.pagerank(follows)),
            RATIO: lambda: Scores(accounts.following / np.maximum(1, accounts.followers)),
        }
        return models | ({SILENCE: lambda: Scores(self.careers.silence)} if self.careers.dated else {})

    def detector(self, without: Collection[str] = ()) -> Scores:
        plan = WalkPlan(weights=self._plan.weights, seed=self._plan.seed, threads=self._plan.threads)
        model, _ = pipeline.train(self._snapshot, self._labels, plan, without=without)
        scores = model.scores(*scoring.graph_view(model, self._snapshot))
        return Scores(scores) if model.report.basis == "rank" else Scores.of_probability(scores)

    def enwalk(self, weights: Weights) -> Scores:
        return self._logistic(vectors.embedded(self._graph, replace(self._plan, method="enwalk", weights=weights)))

    def _on_vectors(self, name: str) -> Scores:
        self.vectors[name] = vectors.embedded(self._graph, replace(self._plan, method=METHODS[name]))
        return self._logistic(self.vectors[name])

    def _logistic(self, x: Array) -> Scores:
        return Scores.of_log_odds(vectors.logistic_log_odds(x, *self._told))

    def _trees(self) -> Scores:
        accounts, plan = self._snapshot.accounts, self._plan
        profile = [accounts.state[name] + 1 for name in ("profile_followers", "profile_following")]
        counts = np.log1p(np.column_stack([pagerank.trust_features(accounts), *profile]))
        traits = np.column_stack([counts, counts[:, -2] - counts[:, -1], accounts.fraudulence])
        return Scores.of_probability(
            neighbours.boosted_trees(self._follows, *self._told, traits, plan.seed, plan.threads)
        )
