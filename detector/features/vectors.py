"""Describes an account by its neighbours' vectors. No feature uses its own vector, which a newcomer would not have."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from detector.features.family import Family, Feature, FeatureInputs, LabelFitter, SeenBy, TrainingGraph, VisibleLabels
from detector.features.tables import PerAccount, Table
from detector.learners import Linear
from graphstore.columns import Array

_PENALTY = 20.0


@dataclass(frozen=True)
class Vectors(Family):
    """This family gives the direction of the neighbours' mean vector, and two linear models' scores of vectors."""

    name = "vectors"
    sentences: ClassVar = {"walks": "walks place it close to known spammers"}

    vectors: PerAccount
    centre: Array
    scores: Table | None = None
    """These are the two linear models' scores for each account's vector."""

    @classmethod
    def fit(cls, graph: TrainingGraph) -> Self:
        """Freeze the vectors, and their mean over the accounts that have an edge."""
        vectors, linked = graph.vectors, graph.view.accounts.degree[:, None] > 0
        centre = vectors.mean(axis=0, where=linked, dtype=float) if linked.any() else vectors[0]
        return cls(vectors, centre.astype(np.float32))

    def compute(self, inputs: FeatureInputs) -> list[Feature]:
        """Return the coordinates of the unit vector from the centre to the neighbours' mean."""
        offset = inputs.neighbours.mean(self.vectors) - self.centre
        unit = offset / (np.linalg.norm(offset, axis=1, keepdims=True) + 1e-9)
        return [Feature(f"direction/{axis}", each, "walks", SeenBy.KERNEL_VECTOR) for axis, each in enumerate(unit.T)]

    def label_fitter(self, graph: TrainingGraph, examples: FeatureInputs) -> LabelFitter:
        """Return a function that learns what a spammer's own vector is like, and what its neighbours' mean is like."""
        graph_rows, neighbour_means = examples.batch.graph_rows, examples.neighbours.mean(self.vectors)

        def fit(labels: VisibleLabels) -> Family:
            own = Linear.fit(self.vectors[graph_rows[labels.examples]], labels.y, labels.weight, _PENALTY)
            near = Linear.fit(neighbour_means[labels.examples], labels.y, labels.weight, _PENALTY)
            own_score, near_score = (self.vectors @ np.column_stack([own.slopes, near.slopes])).T
            columns = {
                "vector_score": np.tanh((own_score - own.centre @ own.slopes + own.intercept) / 4),
                "neighbour_vector_score": near_score - near.centre @ near.slopes,
            }
            return replace(self, scores=Table.from_columns(columns, len(self.vectors), labels.folder))

        return fit

    def compute_with_labels(self, inputs: FeatureInputs) -> list[Feature]:
        """Return the means of both scores over each relation."""
        assert self.scores
        means = inputs.neighbours.means(inputs.neighbours.sums(self.scores.values), self.scores.names)
        return [Feature(f"{each}/{name}", column, "walks") for each in means for name, column in means[each].items()]
