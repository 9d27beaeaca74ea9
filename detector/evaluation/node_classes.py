"""The study of Pozek et al.: which classifier to put on node2vec's vectors, and with which p and q."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import msgspec
import numpy as np
import polars as pl
from sklearn.metrics import precision_recall_fscore_support

from detector.evaluation.classifiers import CLASSIFIERS, PENALTIES, Task
from graphstore.columns import Array, positions
from graphstore.runtime.errors import EnwalkError
from graphstore.runtime.progress import OnProgress
from walker.graph import Graph
from walker.plans import SkipGramPlan, WalkPlan
from walker.skipgram import trainer
from walker.walks.walker import Walker

GRID = (0.1, 0.25, 0.5, 0.75, 1.0)
FOLDS = 10
MOST_NODES = 20_000
"""The RBF SVC's time and memory grow with the square of the nodes, so a larger graph's are sampled."""
MOST_CLASSES = 500


class Measures(msgspec.Struct, frozen=True):
    accuracy: float
    """The share of nodes whose classes are all right."""
    micro_precision: float
    micro_recall: float
    micro_f1: float
    macro_precision: float
    macro_recall: float
    macro_f1: float


class Cell(msgspec.Struct, frozen=True):
    """One classifier on the vectors of one (p, q)."""

    classifier: str
    p: float
    q: float
    penalty: float
    validation: float
    """The micro-F1 of that penalty, cross-validated on the training half."""
    test: Measures


class ClassifierStudy(msgspec.Struct, frozen=True, tag_field="report", tag="classifiers"):
    graph: str
    nodes: int
    """Those that were classified."""
    unsampled: int
    unlinked: int
    """Of the classified, those with no edge. Their vectors are zero."""
    classes: int
    multi_label: bool
    walks: int
    length: int
    seed: int
    chosen_on_training: list[Cell]
    """For each classifier, the (p, q) with the best `validation`."""
    chosen_on_test: list[Cell]
    """The paper's way, which flatters: the (p, q) with the best micro-F1 on the test half."""
    cells: list[Cell]


@dataclass(frozen=True)
class Nodes:
    """The nodes that have a class, in a random order whose first half is for training."""

    rows: Array
    """In the graph, or -1."""
    member: Array
    unsampled: int

    @classmethod
    def of(cls, graph: Graph, memberships: pl.DataFrame, seed: int) -> Self:
        names, classes = (memberships[column].unique().sort() for column in ("node", "class"))
        order = np.random.default_rng(seed).permutation(len(names))
        names, rows = names.gather(order), positions(names, graph.ids)[order]
        if (linked := int((rows >= 0).sum())) < max(2 * FOLDS, len(rows) / 2):
            raise EnwalkError(
                f"{linked:,} of the {len(rows):,} nodes that have a class are in the graph, "
                f"and at least {2 * FOLDS} and at least half of them must be."
            )
        if not 2 <= len(classes) <= MOST_CLASSES:
            raise EnwalkError(f"There must be from 2 to {MOST_CLASSES} classes, but there are {len(classes):,}.")
        names = names.head(MOST_NODES)
        node, member = positions(memberships["node"], names), np.zeros((len(names), len(classes)), bool)
        member[node[node >= 0], positions(memberships["class"], classes)[node >= 0]] = True
        return cls(rows[: len(names)], member, len(rows) - len(names))

    @property
    def multi_label(self) -> bool:
        return bool(self.member.sum() > len(self.member))


def cells(graph: Graph, nodes: Nodes, plan: WalkPlan, pulse: OnProgress) -> list[Cell]:
    """Every classifier on the vectors of one plan. `pulse` is called often, and may raise to stop the work."""
    vectors = trainer.train(Walker(graph, plan), SkipGramPlan(), pulse)
    x = np.where(nodes.rows[:, None] >= 0, vectors[nodes.rows].astype(float), 0)
    training, test = np.array_split(np.arange(len(x)), 2)
    folds = []
    for fold in np.array_split(training, FOLDS):
        folds.append(_guesses(x, nodes, np.setdiff1d(training, fold), fold, dict.fromkeys(CLASSIFIERS, PENALTIES)))
        pulse(1)
    truth = nodes.member[training]
    # A node is given as many classes as it has, so the share of them that is right is the micro-F1.
    right = {
        name: (np.hstack([fold[name] for fold in folds]) & truth).sum(axis=(1, 2)) / truth.sum() for name in CLASSIFIERS
    }
    best = {name: [PENALTIES[each.argmax()]] for name, each in right.items()}
    return [
        Cell(name, plan.p, plan.q, best[name][0], float(right[name].max()), measured(nodes.member[test], guess[0]))
        for name, guess in _guesses(x, nodes, training, test, best).items()
    ]


def concluded(name: str, nodes: Nodes, plan: WalkPlan, found: Iterable[Cell]) -> ClassifierStudy:
    every = sorted(found, key=lambda cell: (cell.p, cell.q))
    each = [[cell for cell in every if cell.classifier == classifier] for classifier in CLASSIFIERS]
    return ClassifierStudy(
        graph=name,
        nodes=len(nodes.rows),
        unsampled=nodes.unsampled,
        unlinked=int((nodes.rows < 0).sum()),
        classes=nodes.member.shape[1],
        multi_label=nodes.multi_label,
        walks=plan.walks,
        length=plan.length,
        seed=plan.seed,
        chosen_on_training=[max(own, key=lambda cell: cell.validation) for own in each],
        chosen_on_test=[max(own, key=lambda cell: cell.test.micro_f1) for own in each],
        cells=every,
    )


def measured(truth: Array, guess: Array) -> Measures:
    """The macro means are over the classes that occur in either."""
    occurring = np.flatnonzero((truth | guess).any(axis=0))
    means = (
        precision_recall_fscore_support(truth, guess, labels=occurring, average=mean, zero_division=0)[:3]
        for mean in ("micro", "macro")
    )
    return Measures(float((truth == guess).all(axis=1).mean()), *(float(value) for mean in means for value in mean))


def likeliest(scores: Array, truth: Array) -> Array:
    """A mask of each node's best classes, as many as it has: DeepWalk's protocol, where it has several."""
    places = np.argsort(-scores, axis=-1, kind="stable").argsort(axis=-1)
    return np.asarray(places < truth.sum(axis=1, keepdims=True))


def _guesses(
    x: Array, nodes: Nodes, known: Array, asked: Array, penalties: Mapping[str, Sequence[float]]
) -> dict[str, Array]:
    """For each classifier, a mask of penalties by asked nodes by classes."""
    seen, found = nodes.member[known].any(axis=0), {}
    task = Task(x[known], nodes.member[known][:, seen], x[asked], nodes.multi_label)
    for name, own in penalties.items():
        scores = np.full((len(own), len(asked), nodes.member.shape[1]), -np.inf)
        scores[:, :, seen] = CLASSIFIERS[name](task, own) if 1 < seen.sum() < task.member.sum() else 0
        found[name] = likeliest(scores, nodes.member[asked])
    return found
