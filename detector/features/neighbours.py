"""Describes an account by the means of its neighbours' activity.

Some columns of the frozen table are themselves means over neighbours, so one look at an account's edges sees two steps
out.
"""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from detector.features.behaviour import activity
from detector.features.family import Family, Feature, FeatureInputs, SeenBy, TrainingGraph
from detector.features.tables import Table, impute, stack_columns

_FOLLOWING = ("following", "followers", "mutuals", "follow_balance", "followed_back")
_TWO_STEPS = {name: f"neighbours/{name}" for name in (*_FOLLOWING, "fraud_tweets", "duplicate_tweets")}
"""These columns are also averaged two steps out. Each maps to the column that holds its neighbours' mean."""
_BY_RELATION = {*_TWO_STEPS, *_TWO_STEPS.values(), "ignored_followers", "profile_followers", "profile_following"}
"""These columns are averaged over each relation alone. For the many others, all neighbours together are enough."""


@dataclass(frozen=True)
class Neighbours(Family):
    """This family averages activity over an account's neighbours and theirs, by relation."""

    name = "neighbours"
    sentences: ClassVar = {
        "followed": "the accounts that it follows behave like those of spammers",
        "followers": "its followers behave like those of spammers",
        "mutuals": "its mutual follows behave like those of spammers",
        "neighbours": "its neighbours behave like those of spammers",
    }

    table: Table

    @classmethod
    def fit(cls, graph: TrainingGraph) -> Self:
        """Freeze each account's activity, the means of some of it over its neighbours, and its inverse degree."""
        columns = impute(graph.view.map_batches(activity, graph.threads))
        averaged = {_TWO_STEPS[name]: column for name, column in columns.items() if name in _TWO_STEPS}
        means = np.nan_to_num(graph.neighbours.mean(stack_columns(averaged.values(), len(graph.view))))
        columns |= dict(zip(averaged, means.T, strict=True))
        columns["inverse_degree"] = 1 / np.maximum(1, graph.neighbours.sizes["neighbours"])
        return cls(Table.from_columns(columns, len(graph.view), graph.view.snapshot.folder))

    def compute(self, inputs: FeatureInputs) -> list[Feature]:
        """Return the table's means over each relation, with the account itself taken out of those two steps away.

        Through them its whole history would come back to it, silence after suspension and all, and a newcomer's would
        not. Its share of a neighbour's mean is that neighbour's inverse degree.
        """
        table, neighbours, graph_rows = self.table, inputs.neighbours, inputs.batch.graph_rows
        own = dict(zip(table.names, table.values[graph_rows].T, strict=True))
        # Only the neighbours that it had in training count it in their means.
        old_share = (graph_rows >= 0) / np.maximum(1, own["inverse_degree"] * neighbours.sizes["neighbours"])
        features = []
        for relation, means in neighbours.means(neighbours.sums(table.values), table.names).items():
            own_share = old_share * means["inverse_degree"]
            for name in own.keys() & _TWO_STEPS:
                others = np.where(own_share < 0.99, means[_TWO_STEPS[name]] - own_share * own[name], np.nan)
                means[_TWO_STEPS[name]] = others / (1 - own_share)
            for name, column in means.items():
                if relation == "neighbours" or name in _BY_RELATION:
                    features.append(Feature(f"{relation}/{name}", column, relation, SeenBy.WIDE | SeenBy.KERNEL))
        return features
