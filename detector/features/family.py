"""Defines the interface of a family of features.

A family is a frozen dataclass in a file of its own, and is listed in `families.py`. Its fields are what it freezes of
the training graph. They may be numbers, strings, arrays, learners, other dataclasses, and lists and dicts of those, and
every number must be finite. A field with a row for each account must be a `Table` or have the type `PerAccount`.
Saving, loading, erasure, reasons and `Detector(without=...)` all follow from that.

Training and scoring compute the features by the same methods, so a family never learns which of them is asking.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Flag, auto
from functools import cached_property
from pathlib import Path
from typing import ClassVar, NamedTuple, Self

from detector.features.account_batch import AccountBatch
from detector.features.graph_view import GraphView
from detector.features.tables import Neighbourhoods
from graphstore.columns import Array


class SeenBy(Flag):
    """These flags say which learners see a feature. `detector.ensemble.blending` describes the learners."""

    WIDE = auto()
    """The wide trees and the logistic regression see it."""
    KERNEL = auto()
    """The wide kernel sees it, standardised."""
    KERNEL_VECTOR = auto()
    """The wide kernel sees it unscaled, as one coordinate of a unit vector."""
    NARROW = auto()
    """The narrow trees and the narrow kernel see it."""
    ENABLES_NARROW = auto()
    """The narrow learners are trained only if some feature with this flag varies among the examples."""
    ALL = WIDE | KERNEL | NARROW


class Feature(NamedTuple):
    """A feature is one column, with a value for each account of a batch. What was not observed is NaN."""

    name: str
    """It is unique in its family, and a saved model refers to the feature by it."""
    values: Array
    topic: str
    """The features of one topic count together as one reason, which `Family.explain` puts in words."""
    seen_by: SeenBy = SeenBy.WIDE


@dataclass(frozen=True)
class TrainingGraph:
    """This is the whole graph that a model is trained on. A family must not read the labels in its accounts' state."""

    view: GraphView
    neighbours: Neighbourhoods
    vectors: Array
    threads: int


@dataclass(frozen=True)
class FeatureInputs:
    """These are the accounts whose features are wanted, with what all families share in computing them."""

    get_batch: Callable[[], AccountBatch]
    neighbours: Neighbourhoods

    @classmethod
    def from_batch(cls, batch: AccountBatch, graph_size: int) -> Self:
        """Prepare a batch for a model whose training graph has `graph_size` accounts."""
        return cls(lambda: batch, Neighbourhoods(batch.relations, graph_size))

    @cached_property
    def batch(self) -> AccountBatch:
        """Return the accounts. A part of a batch is copied only if some family asks for it."""
        return self.get_batch()

    def take(self, rows: Array) -> Self:
        """Return the inputs of the accounts at these rows."""
        return type(self)(lambda: self.batch.take(rows), self.neighbours.take(rows))


@dataclass(frozen=True)
class VisibleLabels:
    """These are the labels that one fit may learn from. Those of one or two folds are hidden."""

    examples: Array
    """This is a mask over the training examples."""
    y: Array
    weight: Array
    """These two have an entry for each example in the mask."""
    spammer: Array
    genuine: Array
    """These two are masks over all accounts of the training graph."""
    folder: Path | None
    """Large tables may be mapped from files here. It is None for a fit that the model will not keep."""


LabelFitter = Callable[[VisibleLabels], "Family"]


class Family:
    """A family is a group of features that are computed together. It overrides only the methods that it needs."""

    name: ClassVar[str]
    """A saved model and `Detector(without=...)` refer to the family by this name."""
    sentences: ClassVar[dict[str, str]]
    """This gives each topic's reason, unless the family overrides `explain`."""

    @classmethod
    def fit(cls, graph: TrainingGraph) -> Self:
        """Freeze what the family needs of the training graph, apart from labels."""
        return cls()

    def compute(self, inputs: FeatureInputs) -> list[Feature]:
        """Return the features that no label goes into. Which features they are must not depend on the accounts."""
        return []

    def label_fitter(self, graph: TrainingGraph, examples: FeatureInputs) -> LabelFitter | None:
        """Return a function that makes a copy of the family with what it learns from some labels, or None.

        Training calls that function 15 times, from several threads, so that no example's features have seen its own
        label. Work that needs no label belongs outside it. Arrays that the copies share are saved once.
        """
        return None

    def compute_with_labels(self, inputs: FeatureInputs) -> list[Feature]:
        """Return the features that labels go into. It is called only on the copies that `label_fitter` makes."""
        return []

    def explain(self, batch: AccountBatch) -> list[dict[str, str]]:
        """Return for each account the sentence that a moderator reads if a topic is among its reasons, by topic."""
        return [self.sentences] * len(batch)
