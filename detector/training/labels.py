"""Which accounts to learn from, and how far to presume that the unlabelled are genuine."""

from dataclasses import dataclass

import numpy as np

from detector.ensemble.learners import Linear
from detector.ensemble.metrics import roc_auc, roc_auc_by_chance
from detector.ensemble.stack import FOLDS, folds_of
from detector.features import behaviour
from detector.features.graph_view import GraphView
from detector.training.duplicates import copies, duplicate_groups
from graphstore.accounts.state import GENUINE, SPAMMER, UNLABELLED
from graphstore.columns import Array

MOST_PER_CLASS = 50_000
PLENTY = 30
"""So many independent examples of a class are enough to measure a model by."""

_PRESUMED_PER_SPAMMER = 30
_MOST_PER_GROUP = 20
"""In learning, the weight of a group of near-identical examples grows toward this. Everywhere else it is one."""


@dataclass(frozen=True)
class Examples:
    rows: Array
    spammer: Array
    weight: Array
    """In learning."""
    distinct: Array
    """The weight where a group of near-identical examples counts as one."""
    population: Array
    """How many accounts each stands for, to calibrate and to measure."""
    presumed: Array
    """Whether each is an unlabelled account, taken as genuine."""
    independent: int
    """The number of examples in the smaller class, where near-identical ones count once and empty ones not at all."""
    known_spammer: Array
    known_genuine: Array
    selected: Array
    """Masks over the whole graph. The last marks the labels that are set apart as no random sample."""
    groups: Array
    """For every account of the graph, the first row of its group of near-identical accounts."""
    folds: Array
    """For every account of the graph. Near-identical accounts share a fold."""


def most_examples(accounts: int, labels: int) -> int:
    return min(accounts, 2 * MOST_PER_CLASS, max(3_000, (1 + _PRESUMED_PER_SPAMMER) * labels))


def choose_examples(
    graph: GraphView, labels: Array, mean_degree: float, chance: np.random.Generator, flagged: Array | bool = False
) -> Examples:
    """Choose the examples and their weights. The mask `flagged` marks accounts that were judged as suspects."""
    empty, groups = graph.accounts.is_empty, duplicate_groups(graph.snapshot)
    groups[empty] = np.flatnonzero(empty)
    kinds = [np.flatnonzero(labels == label) for label in (SPAMMER, GENUINE, UNLABELLED)]
    kinds[2] = kinds[2][~np.isin(groups[kinds[2]], groups[kinds[0]])]  # a spammer's copies are not presumed genuine
    most = MOST_PER_CLASS, MOST_PER_CLASS, min(MOST_PER_CLASS, max(3_000, _PRESUMED_PER_SPAMMER * len(kinds[0])))
    trust = 1.0, 1.0, _presumption(graph, kinds, mean_degree, chance)
    drawn = [_sample(rows, size if share else 0, chance) for rows, size, share in zip(kinds, most, trust, strict=True)]
    rows, kind = np.concatenate(drawn), np.repeat(range(3), [len(each) for each in drawn])

    classes = [side[~empty[side]] for side in (drawn[0], np.concatenate(drawn[1:]))]
    counts = [len(np.unique(groups[side])) for side in classes]
    # With fewer groups than folds, a group has to be split to learn anything. Such a model is never verified.
    for side in (side for side, count in zip(classes, counts, strict=True) if count < FOLDS):
        groups[side] = side
    folds = folds_of(graph.accounts.ids)[groups]

    trusted, alike = np.take(trust, kind), np.concatenate([copies(groups[each]) for each in drawn])
    sampled = np.array([len(every) / max(1, len(some)) for every, some in zip(kinds, drawn, strict=True)])
    population = trusted * np.where(alike > 1, 1 / alike, sampled[kind])
    selected = _selected(labels, flagged & ~empty, groups)
    # A random label stands for many unlabelled accounts, but a verdict on a suspect only for that suspect.
    population[selected[rows]] *= min(1, population[~selected[rows]].sum() / len(np.unique(groups[~selected])))
    # Learning from empty accounts would teach that to be new is to be a spammer. They are only measured.
    trusted = trusted * ~empty[rows]
    weights = trusted / (1 + (alike - 1) / _MOST_PER_GROUP), trusted / alike
    known = labels == SPAMMER, labels == GENUINE
    return Examples(rows, kind == 0, *weights, population, kind == 2, min(counts), *known, selected, groups, folds)


def _selected(labels: Array, flagged: Array, groups: Array) -> Array:
    """Return the flagged accounts of each class that has plenty of other labels to serve as its random sample."""
    classes = [each for each in (SPAMMER, GENUINE) if len(np.unique(groups[(labels == each) & ~flagged])) >= PLENTY]
    return np.asarray(flagged & np.isin(labels, classes))


def _presumption(graph: GraphView, kinds: list[Array], mean_degree: float, chance: np.random.Generator) -> float:
    """From 1, with no genuine label, down to 0, where the genuine labels are many or a fair sample of everyone.

    Bans and verdicts from a review queue are no fair sample: they say nothing of what an ordinary account is like.
    """
    spammers, genuine, unlabelled = kinds
    if not len(unlabelled):
        return 0.0
    hardly_any = 1 - len(genuine) / 20
    few = 1 - len(genuine) / max(500, len(spammers) / 5)
    if few <= 0 or not len(genuine):
        return max(0.0, few)
    labelled = np.concatenate([spammers, genuine])
    return max(0.0, hardly_any, few * _selection_bias(graph, labelled, unlabelled, mean_degree, chance))


def _selection_bias(
    graph: GraphView, labelled: Array, unlabelled: Array, mean_degree: float, chance: np.random.Generator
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
