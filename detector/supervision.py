"""Which accounts to learn from, and how far to presume that the unlabelled are genuine."""

from dataclasses import dataclass

import numpy as np

from detector import behaviour
from detector.everyone import Everyone
from detector.learners import Linear
from detector.measures import roc_auc, roc_auc_by_chance
from graphstore.accounts import GENUINE, SPAMMER, UNLABELLED
from graphstore.columns import Array

MOST_PER_CLASS = 50_000

_PRESUMED_PER_SPAMMER = 30


@dataclass(frozen=True)
class Examples:
    rows: Array
    spammer: Array
    weight: Array
    population: Array
    """How many accounts each stands for, to calibrate and to measure."""
    presumed: Array
    """Whether each is an unlabelled account, taken as genuine."""
    known_spammer: Array
    known_genuine: Array
    """Masks over the whole graph."""


def most_examples(accounts: int, labels: int) -> int:
    return min(accounts, 2 * MOST_PER_CLASS, max(3_000, (1 + _PRESUMED_PER_SPAMMER) * labels))


def examples(graph: Everyone, labels: Array, mean_degree: float, chance: np.random.Generator) -> Examples:
    groups = [np.flatnonzero(labels == label) for label in (SPAMMER, GENUINE, UNLABELLED)]
    most = MOST_PER_CLASS, MOST_PER_CLASS, min(MOST_PER_CLASS, max(3_000, _PRESUMED_PER_SPAMMER * len(groups[0])))
    trust = 1.0, 1.0, _presumption(graph, groups, mean_degree, chance)
    drawn = [_sample(rows, size if share else 0, chance) for rows, size, share in zip(groups, most, trust, strict=True)]
    sizes = [len(rows) for rows in drawn]
    group = np.repeat(range(3), sizes)
    weight = np.take(trust, group)
    population = weight * np.repeat([len(rows) / max(1, size) for rows, size in zip(groups, sizes, strict=True)], sizes)
    return Examples(
        np.concatenate(drawn), group == 0, weight, population, group == 2, labels == SPAMMER, labels == GENUINE
    )


def _presumption(graph: Everyone, groups: list[Array], mean_degree: float, chance: np.random.Generator) -> float:
    """From 1, with no genuine label, down to 0, where the genuine labels are many or a fair sample of everyone.

    Bans and verdicts from a review queue are no fair sample: they say nothing of what an ordinary account is like.
    """
    spammers, genuine, unlabelled = groups
    if not len(unlabelled):
        return 0.0
    hardly_any = 1 - len(genuine) / 20
    few = 1 - len(genuine) / max(500, len(spammers) / 5)
    if few <= 0 or not len(genuine):
        return max(0.0, few)
    labelled = np.concatenate([spammers, genuine])
    return max(0.0, hardly_any, few * _selection_bias(graph, labelled, unlabelled, mean_degree, chance))


def _selection_bias(
    graph: Everyone, labelled: Array, unlabelled: Array, mean_degree: float, chance: np.random.Generator
) -> float:
    """From 0 to 1: how well behaviour tells labelled accounts from the rest, beyond what luck explains."""
    labelled, unlabelled = _sample(labelled, 2_000, chance), _sample(unlabelled, 4_000, chance)
    rows = np.concatenate([labelled, unlabelled])
    x = np.column_stack(list(behaviour.describe(graph.take(rows), mean_degree).values()))
    y, half, margin = np.arange(len(rows)) < len(labelled), np.arange(len(rows)) % 2 == 0, np.zeros(len(rows))
    for test in (half, ~half):
        margin[test] = Linear.fit(x[~test], y[~test], np.ones((~test).sum()), penalty=10).margin(x[test])
    return float(np.clip((roc_auc(y, margin) - roc_auc_by_chance(y)) / 0.1, 0, 1))


def _sample(rows: Array, most: int, chance: np.random.Generator) -> Array:
    return rows if len(rows) <= most else np.sort(chance.choice(rows, most, replace=False))
