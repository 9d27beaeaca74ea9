"""Holds the labelled accounts on which a model is measured, and on which two models are compared."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np

from detector.features.account_batch import AccountBatch
from detector.features.graph_view import GraphView
from detector.model import Model
from detector.training.labels import Examples, choose_examples
from graphstore.columns import Array, as_ids
from graphstore.runtime import memory_maps
from graphstore.snapshot import Snapshot


@dataclass(frozen=True)
class ValidationSet:
    """These are the examples as `enwalk score` sees them. Any model scores each by a fold that never saw its label."""

    graph: GraphView
    examples: Examples
    batch: AccountBatch
    """These are the examples' accounts, numbered by `graph`."""
    mean_degree: float

    @classmethod
    def from_labels(cls, snapshot: Snapshot, labels: Array, seed: int = 0, flagged: Collection[str] = ()) -> Self:
        """Choose the examples. `flagged` names the accounts that were labelled because they were suspects."""
        graph, mean_degree = GraphView.from_snapshot(snapshot), snapshot.mean_degree
        suspects = snapshot.accounts.ids.is_in(as_ids(flagged).implode()).to_numpy()
        examples = choose_examples(graph, labels, mean_degree, np.random.default_rng(seed), suspects)
        return cls(graph, examples, graph.take(examples.rows), mean_degree)

    def scores(self, model: Model) -> Array:
        """Return the examples' scores by any model, also one that was trained on another snapshot."""
        memory_maps.release_pages()
        return model.scores(self.batch.renumber(model.numbers(self.graph.accounts.ids)), self.mean_degree)
