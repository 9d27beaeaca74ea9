"""Chooses the accounts to learn from and to measure on, and how far to presume that unlabelled ones are genuine."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np

from detector.ensemble.metrics import roc_auc, roc_auc_bound
from detector.ensemble.stack import FOLDS, folds_of
from detector.features import behaviour
from detector.features.account_batch import AccountBatch
from detector.features.graph_view import GraphView
from detector.learners import Linear
from detector.model import Model
from detector.training.duplicates import duplicate_groups, group_sizes
from graphstore.accounts.state import GENUINE, SPAMMER, UNLABELLED
from graphstore.columns import Array, as_ids
from graphstore.runtime import memory_maps
from graphstore.snapshot import Snapshot

_MAX_PER_CLASS = 50_000
ENOUGH_TO_MEASURE = 30
"""So many independent examples of a class are enough to measure a model by."""

_PRESUMED_PER_SPAMMER = 30
_MAX_GROUP_WEIGHT = 20
"""In learning, the weight of a group of near-identical examples grows toward this. Everywhere else it is one."""


@dataclass(frozen=True)
class Examples:
    """These are the accounts that a model learns from and is measured on, with their classes and weights."""

    rows: Array
    spammer: Array
    weight: Array
    """This is the weight in learning."""
    distinct: Array
    """This is the weight where a group of near-identical examples counts as one."""
    population: Array
    """This is how many accounts each stands for in calibrating and measuring."""
    presumed: Array
    """This says whether each is an unlabelled account, taken as genuine."""
    independent: int
    """This counts the smaller class, where near-identical examples count once and empty ones not at all."""
    labels: Array
    """This and the fields below have an entry for every account of the graph."""
    selected: Array
    """This mask has the accounts that were labelled for being suspects, and so are kept out of the random sample."""
    groups: Array
    """This is the first row of each account's group of near-identical accounts."""
    folds: Array
    """Near-identical accounts share a fold."""


@dataclass(frozen=True)
class ValidationSet:
    """These are the examples as `enwalk score` sees them. Any model scores each by a fold that never saw its label."""

    graph: GraphView
    examples: Examples
    batch: AccountBatch
    """These are the examples' accounts, numbered by `graph`."""

    @classmethod
    def from_labels(cls, snapshot: Snapshot, labels: Array, seed: int = 0, flagged: Collection[str] = ()) -> Self:
        """Choose the examples. `flagged` names the accounts that were labelled because they were suspects."""
        graph = GraphView.from_snapshot(snapshot)
        suspects = snapshot.accounts.ids.is_in(as_ids(flagged).implode()).to_numpy()
        examples = choose_examples(graph, labels, np.random.default_rng(seed), suspects)
        return cls(graph, examples, graph.take(examples.rows))

    def scores(self, model: Model) -> Array:
        """Return the examples' scores by any model, also one that was trained on another snapshot."""
        memory_maps.release_pages()
        return model.predict(self.batch.renumber(model.graph_rows(self.graph.accounts.ids))).scores


def max_examples(accounts: int, labels: int) -> int:
    """Return an upper bound on the number of examples, for a graph with so many accounts and labels."""
    return min(accounts, 2 * _MAX_PER_CLASS, max(3_000, (1 + _PRESUMED_PER_SPAMMER) * labels))


def choose_examples(
    graph: GraphView, labels: Array, rng: np.random.Generator, flagged: Array | bool = False
) -> Examples:
    """Choose the examples and their weights. The mask `flagged` has the accounts that were judged as suspects.

    They are drawn from three strata: the spammers, the genuine accounts and the unlabelled ones.
    """
    empty, groups = graph.accounts.is_empty, duplicate_groups(graph.snapshot)
    groups[empty] = np.flatnonzero(empty)
    strata = [np.flatnonzero(labels == label) for label in (SPAMMER, GENUINE, UNLABELLED)]
    # A spammer's copies are not presumed genuine.
    strata[2] = strata[2][~np.isin(groups[strata[2]], groups[strata[0]])]
    limits = _MAX_PER_CLASS, _MAX_PER_CLASS, min(_MAX_PER_CLASS, max(3_000, _PRESUMED_PER_SPAMMER * len(strata[0])))
    trust = 1.0, 1.0, _unlabelled_weight(graph, strata, rng)
    drawn = [_sample(rows, size if share else 0, rng) for rows, size, share in zip(strata, limits, trust, strict=True)]
    rows, stratum = np.concatenate(drawn), np.repeat(range(3), [len(each) for each in drawn])

    classes = [side[~empty[side]] for side in (drawn[0], np.concatenate(drawn[1:]))]
    counts = [len(np.unique(groups[side])) for side in classes]
    # With fewer groups than folds, a group has to be split to learn anything. Such a model is never verified.
    for side in (side for side, count in zip(classes, counts, strict=True) if count < FOLDS):
        groups[side] = side
    folds = folds_of(graph.accounts.ids)[groups]

    trusted, copies = np.take(trust, stratum), np.concatenate([group_sizes(groups[each]) for each in drawn])
    sampled = np.array([len(every) / max(1, len(some)) for every, some in zip(strata, drawn, strict=True)])
    population = trusted * np.where(copies > 1, 1 / copies, sampled[stratum])
    selected = _selected(labels, flagged & ~empty, groups)
    # A random label stands for many unlabelled accounts, but a verdict on a suspect only for that suspect.
    population[selected[rows]] *= min(1, population[~selected[rows]].sum() / len(np.unique(groups[~selected])))
    # Learning from empty accounts would teach that to be new is to be a spammer. They are only measured.
    trusted = trusted * ~empty[rows]
    weights = trusted / (1 + (copies - 1) / _MAX_GROUP_WEIGHT), trusted / copies
    spammer, presumed = stratum == 0, stratum == 2
    return Examples(rows, spammer, *weights, population, presumed, min(counts), labels, selected, groups, folds)


def _selected(labels: Array, flagged: Array, groups: Array) -> Array:
    """Return the flagged accounts of each class that has plenty of other labels to serve as its random sample."""
    counts = {each: len(np.unique(groups[(labels == each) & ~flagged])) for each in (SPAMMER, GENUINE)}
    return np.asarray(flagged & np.isin(labels, [each for each in counts if counts[each] >= ENOUGH_TO_MEASURE]))


def _unlabelled_weight(graph: GraphView, strata: list[Array], rng: np.random.Generator) -> float:
    """Return the weight of an unlabelled account as a genuine example.

    It falls from 1, with no genuine label, to 0, where the genuine labels are many or a fair sample of everyone. Bans
    and verdicts from a review queue are no fair sample: they say nothing of what an ordinary account is like.
    """
    spammers, genuine, unlabelled = strata
    if not len(unlabelled):
        return 0.0
    hardly_any = 1 - len(genuine) / 20
    few = 1 - len(genuine) / max(500, len(spammers) / 5)
    if few <= 0 or not len(genuine):
        return max(0.0, few)
    labelled = np.concatenate([spammers, genuine])
    return max(0.0, hardly_any, few * _selection_bias(graph, labelled, unlabelled, rng))


def _selection_bias(graph: GraphView, labelled: Array, unlabelled: Array, rng: np.random.Generator) -> float:
    """Return from 0 to 1 how well behaviour tells labelled accounts from the rest, beyond what luck explains."""
    labelled, unlabelled = _sample(labelled, 2_000, rng), _sample(unlabelled, 4_000, rng)
    rows = np.concatenate([labelled, unlabelled])
    x = np.column_stack(list(behaviour.activity(graph.take(rows)).values()))
    y, half, margin = np.arange(len(rows)) < len(labelled), np.arange(len(rows)) % 2 == 0, np.zeros(len(rows))
    for test in (half, ~half):
        margin[test] = Linear.fit(x[~test], y[~test], np.ones((~test).sum()), penalty=10).margin(x[test])
    return float(np.clip((roc_auc(y, margin) - roc_auc_bound(y)) / 0.1, 0, 1))


def _sample(rows: Array, limit: int, rng: np.random.Generator) -> Array:
    return rows if len(rows) <= limit else np.sort(rng.choice(rows, limit, replace=False))
