"""Describes an account by the labels of the accounts one and two follows away."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from detector.features.family import Family, Feature, FeatureInputs, LabelFitter, TrainingGraph, VisibleLabels
from detector.features.tables import Columns, Table
from graphstore.columns import Array

_PRIOR_WEIGHT = 2.0
_CLASSES = ("spammer", "genuine")


@dataclass(frozen=True)
class Labels(Family):
    """This family counts the labels around an account, by relation."""

    name = "labels"
    sentences: ClassVar = {
        "labels": "the labels of its neighbours are like those around spammers",
        "further_labels": "the labels two follows away are like those around spammers",
    }

    table: Table | None = None
    """Its first two columns mark the spammers and the genuine accounts. The others describe each one's neighbours."""

    def label_fitter(self, graph: TrainingGraph, examples: FeatureInputs) -> LabelFitter:
        """Return a function that freezes each account's label, and a summary of its neighbours' labels."""

        def fit(labels: VisibleLabels) -> Family:
            classes = np.column_stack([labels.spammer, labels.genuine]).astype(np.float32)
            counts = np.array([labels.spammer.sum(), labels.genuine.sum()], np.float32)
            sums = graph.neighbours.sums(classes)
            columns = dict(zip(_CLASSES, classes.T, strict=True)) | _neighbour_log_odds(sums, counts)
            columns["neighbours/spammer"] = sums["neighbours"][:, 0] / graph.neighbours.sizes["neighbours"].clip(1)
            return Labels(Table.from_columns(columns, len(classes), labels.folder))

        return fit

    def compute_with_labels(self, inputs: FeatureInputs) -> list[Feature]:
        """Return the table's means over each relation, and the log odds of the neighbours' own labels."""
        assert self.table
        sums = inputs.neighbours.sums(self.table.values)
        features = [
            Feature(f"{relation}/{name}", column, "labels" if name in _CLASSES else "further_labels")
            for relation, means in inputs.neighbours.means(sums, self.table.names).items()
            for name, column in means.items()
        ]
        return features + [Feature(*each, "labels") for each in _neighbour_log_odds(sums, self._counts).items()]

    @cached_property
    def _counts(self) -> Array:
        """Return the number of labels of each class."""
        assert self.table
        return np.array([self.table.values[:, column].sum() for column in (0, 1)])


def _neighbour_log_odds(sums: dict[str, Array], counts: Array) -> Columns:
    """Return by relation the log odds of spammer among labelled neighbours, less those among all labels.

    The first two columns of `sums` count each class among the neighbours, and `counts` in the whole graph. An account
    with no labelled neighbour gets 0.
    """
    prior = _PRIOR_WEIGHT * (counts + 1) / (counts.sum() + 2)
    logs = {relation: np.log1p(total[:, :2] / prior) for relation, total in sums.items()}
    return {f"{relation}/neighbour_log_odds": each[:, 0] - each[:, 1] for relation, each in logs.items()}
