"""Says in plain words why an account scored high. Each family of features supplies its own sentences."""

import numpy as np

from detector.features.account_batch import AccountBatch
from detector.features.family import Family
from graphstore.columns import Array

_MAX_REASONS = 3
_MIN_CONTRIBUTION = 0.05


def top_reasons(
    batch: AccountBatch, families: dict[str, Family], topics: list[tuple[str, str]], contributions: Array
) -> list[list[str]]:
    """Return for each account the sentences of the topics that added most to its score, strongest first.

    `topics` has the family and the topic of each column of `contributions`.
    """
    distinct = sorted(set(topics))
    totals = contributions @ np.eye(len(distinct))[[distinct.index(topic) for topic in topics]]
    sentences = {name: family.explain(batch) for name, family in families.items()}
    reasons = []
    for row, order in enumerate(np.argsort(-totals, axis=1)):
        strongest = [distinct[place] for place in order[:_MAX_REASONS] if totals[row, place] > _MIN_CONTRIBUTION]
        reasons.append([sentences[family][row][topic] for family, topic in strongest])
    return reasons
