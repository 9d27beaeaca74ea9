"""Runs the study of Pozek et al.: which classifier to put on node2vec's vectors, and with which p and q."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl
from sklearn.metrics import accuracy_score, precision_recall_fscore_support
from sklearn.model_selection import KFold

from detector.evaluation.classifiers import CLASSIFIERS, PENALTIES, Fold
from graphstore.columns import Array, positions
from graphstore.runtime.errors import EnwalkError
from graphstore.runtime.progress import OnProgress
from walker.graph import Graph
from walker.plans import SkipGramPlan, WalkPlan
from walker.skipgram import trainer
from walker.walks.walker import Walker

_FOLDS = 10
_MAX_NODES = 20_000
"""The RBF SVC's time and memory grow with the square of the nodes, so those of a larger graph are sampled."""
_MAX_CLASSES = 500


class ClassificationMetrics(msgspec.Struct, frozen=True):
    """These figures say how well a classifier named the classes of the test nodes.

    A micro average counts every membership of a class alike. A macro average is the mean over the classes that occur
    in the truth or in the predictions.

    Attributes:
        accuracy: The share of nodes whose classes are all right.
    """

    accuracy: float
    micro_precision: float
    micro_recall: float
    micro_f1: float
    macro_precision: float
    macro_recall: float
    macro_f1: float


class ClassifierResult(msgspec.Struct, frozen=True):
    """This is the result of one classifier on the vectors of one pair of p and q.

    Attributes:
        classifier: The classifier's name, such as "RBF SVC".
        p: node2vec's return parameter.
        q: node2vec's in-out parameter.
        penalty: The penalty that cross-validation chose: 1/C, ridge's alpha or the centroids' shrinkage.
        validation: The micro-F1 of that penalty, cross-validated on the training half.
        test: The figures on the test half.
    """

    classifier: str
    p: float
    q: float
    penalty: float
    validation: float
    test: ClassificationMetrics


class ClassifierStudy(msgspec.Struct, frozen=True, tag_field="report", tag="classifiers"):
    """This is what `enwalk.evaluate_classifiers` returns, and what its JSON report holds.

    Attributes:
        graph: The graph's name in the report.
        nodes: The number of nodes that were classified.
        unsampled: The number of nodes with a class that were left out, because there were over 20,000.
        unlinked: The number of classified nodes with no edge. Their vectors are zero.
        classes: The number of classes.
        multi_label: Whether some node has several classes.
        walks: The number of walks from each node.
        length: The number of nodes in a walk.
        seed: The seed of the walks and of the split.
        chosen_on_training: For each classifier, the result with the best `validation`.
        chosen_on_test: For each classifier, the result with the best micro-F1 on the test half. The paper chooses
            this way, which overstates what to expect on new nodes.
        cells: The result of every classifier at every p and q.
    """

    graph: str
    nodes: int
    unsampled: int
    unlinked: int
    classes: int
    multi_label: bool
    walks: int
    length: int
    seed: int
    chosen_on_training: list[ClassifierResult]
    chosen_on_test: list[ClassifierResult]
    cells: list[ClassifierResult]


class LabelledNodes(NamedTuple):
    """These are the nodes that have a class, in a random order whose first half is for training."""

    rows: Array
    """Each node's number in the graph, or -1 if it has no edge."""
    y: Array
    """A mask of nodes by classes."""
    multi_label: bool
    unsampled: int


def sample_nodes(graph: Graph, memberships: pl.DataFrame, seed: int) -> LabelledNodes:
    """Shuffle the nodes of a table of `node` and `class`, and return as many as a study can classify."""
    names, classes = (memberships[column].unique().sort() for column in ("node", "class"))
    names = names.gather(np.random.default_rng(seed).permutation(len(names)))
    rows = positions(names, graph.ids)
    if (linked := int((rows >= 0).sum())) < max(2 * _FOLDS, len(rows) / 2):
        raise EnwalkError(
            f"{linked:,} of the {len(rows):,} nodes that have a class are in the graph, "
            f"and at least {2 * _FOLDS} and at least half of them must be."
        )
    if not 2 <= len(classes) <= _MAX_CLASSES:
        raise EnwalkError(f"There must be from 2 to {_MAX_CLASSES} classes, but there are {len(classes):,}.")
    names = names.head(_MAX_NODES)
    node, y = positions(memberships["node"], names), np.zeros((len(names), len(classes)), bool)
    y[node[node >= 0], positions(memberships["class"], classes)[node >= 0]] = True
    return LabelledNodes(rows[: len(y)], y, bool(y.sum() > len(y)), len(rows) - len(y))


def evaluate_plan(graph: Graph, nodes: LabelledNodes, plan: WalkPlan, advance: OnProgress) -> list[ClassifierResult]:
    """Embed the graph by one plan, and return the result of every classifier on those vectors.

    `advance` is called often, and may raise an exception to stop the work.
    """
    vectors = trainer.train(Walker(graph, plan), SkipGramPlan(), advance)
    x = np.where(nodes.rows[:, None] >= 0, vectors[nodes.rows].astype(float), 0)

    def predict(classifier: str, train: Array, test: Array, penalties: Sequence[float]) -> Array:
        """Return a mask of penalties by test nodes by classes."""
        advance(1)
        seen = nodes.y[train].any(axis=0)
        fold = Fold(x[train], nodes.y[train][:, seen], x[test], nodes.multi_label)
        learnable = 1 < seen.sum() < fold.y_train.sum()  # There are two classes, and some class has two members.
        scores = np.full((len(penalties), *nodes.y[test].shape), -np.inf)
        scores[:, :, seen] = list(CLASSIFIERS[classifier](fold, penalties)) if learnable else 0
        return predict_top_classes(scores, nodes.y[test])

    train, test = np.array_split(np.arange(len(x)), 2)
    results = []
    for classifier in CLASSIFIERS:
        held_out = np.hstack([predict(classifier, rest, fold, PENALTIES) for rest, fold in KFold(_FOLDS).split(train)])
        # A node is given as many classes as it has, so the share of them that is right is the micro-F1.
        f1 = (held_out & nodes.y[train]).sum(axis=(1, 2)) / nodes.y[train].sum()
        penalty = PENALTIES[f1.argmax()]
        metrics = measure(nodes.y[test], predict(classifier, train, test, [penalty])[0])
        results.append(ClassifierResult(classifier, plan.p, plan.q, penalty, float(f1.max()), metrics))
    return results


def summarise(name: str, nodes: LabelledNodes, plan: WalkPlan, cells: list[ClassifierResult]) -> ClassifierStudy:
    """Choose each classifier's best p and q among the results, and return the finished study."""
    by_classifier = [[cell for cell in cells if cell.classifier == classifier] for classifier in CLASSIFIERS]
    return ClassifierStudy(
        graph=name,
        nodes=len(nodes.rows),
        unsampled=nodes.unsampled,
        unlinked=int((nodes.rows < 0).sum()),
        classes=nodes.y.shape[1],
        multi_label=nodes.multi_label,
        walks=plan.walks,
        length=plan.length,
        seed=plan.seed,
        chosen_on_training=[max(results, key=lambda cell: cell.validation) for results in by_classifier],
        chosen_on_test=[max(results, key=lambda cell: cell.test.micro_f1) for results in by_classifier],
        cells=cells,
    )


def measure(truth: Array, predicted: Array) -> ClassificationMetrics:
    """Compare two masks of nodes by classes, and return the accuracy and the micro and macro averages."""
    occurring = np.flatnonzero((truth | predicted).any(axis=0))
    micro, macro = (
        precision_recall_fscore_support(truth, predicted, labels=occurring, average=average, zero_division=0)[:3]
        for average in ("micro", "macro")
    )
    return ClassificationMetrics(*map(float, (accuracy_score(truth, predicted), *micro, *macro)))


def predict_top_classes(scores: Array, truth: Array) -> Array:
    """Return a mask of each node's best-scoring classes, as many as it truly has, as in the DeepWalk paper."""
    ranks = np.argsort(-scores, axis=-1, kind="stable").argsort(axis=-1)
    return np.asarray(ranks < truth.sum(axis=1, keepdims=True))
