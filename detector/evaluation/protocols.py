"""The ENWalk paper's two ways of judging a model, and the measures that are usual today."""

import numpy as np
from sklearn.metrics import accuracy_score, precision_recall_fscore_support
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.svm import SVC

from detector.ensemble import metrics
from detector.evaluation.contest import Scores
from detector.evaluation.splits import Split
from graphstore.columns import Array

FOLDS = 10
MOST_PER_CLASS = 2_500
"""An SVM's time grows with the square of its accounts."""

Figures = dict[str, float]


def ranking(split: Split, scores: Scores, matching: Array | None) -> Figures:
    """On the test accounts, for which `matching` holds weights that take away what age and silence tell."""
    y, suspicion = split.spammer[split.test], scores.suspicion[split.test]
    figures = {
        "auprc": metrics.auprc(y, suspicion, np.ones(len(y))),
        "roc_auc": metrics.roc_auc(y, suspicion),
        "cdf_area": metrics.cdf_area(y, suspicion),
        "precision_at_100": metrics.precision_at(100, y, suspicion, np.ones(len(y))),
    }
    if matching is not None:
        figures["matched_auprc"] = metrics.auprc(*(each[matching > 0] for each in (y, suspicion, matching)))
    if scores.probability is not None:
        probability = scores.probability[split.test]
        figures["brier"] = float(np.mean((probability - y) ** 2))
        figures["calibration_error"] = metrics.calibration_error(y, probability)
    return figures


def classification(split: Split, vectors: Array, published: bool, seed: int) -> Figures:
    """An RBF SVM on balanced classes: cross-validated over all the split's accounts, unless that is a published one."""
    chance = np.random.default_rng(seed)

    def balanced(among: Array) -> Array:
        classes = [np.flatnonzero(among & (split.spammer == side)) for side in (True, False)]
        size = min(MOST_PER_CLASS, *map(len, classes))
        return np.concatenate([chance.choice(rows, size, replace=False) for rows in classes])

    gamma = 1 / (vectors.shape[1] * float(vectors.var()))  # scikit-learn's default
    if published:
        known, asked = balanced(split.train), balanced(split.test)
        accused = SVC(gamma=gamma).fit(vectors[known], split.spammer[known]).predict(vectors[asked])
    else:
        asked = balanced(split.train | split.test)
        kernel, folds = rbf_kernel(vectors[asked].astype(float), gamma=gamma), StratifiedKFold(FOLDS)
        accused = cross_val_predict(SVC(kernel="precomputed"), kernel, split.spammer[asked], cv=folds)
    return _on_balanced_classes(split.spammer[asked], accused)


def accusations(split: Split, probability: Array) -> Figures:
    """The same figures on the test accounts, where a model accuses those that it finds likelier than the average."""
    return _on_balanced_classes(split.spammer[split.test], probability[split.test] > split.spammer[split.train].mean())


def _on_balanced_classes(spammer: Array, accused: Array) -> Figures:
    weight = np.where(spammer, 1 / spammer.sum(), 1 / (~spammer).sum())
    precision, recall, f1, _ = precision_recall_fscore_support(
        spammer, accused, average="binary", sample_weight=weight, zero_division=0
    )
    accuracy = accuracy_score(spammer, accused, sample_weight=weight)
    return {"precision": precision, "recall": recall, "f1": f1, "accuracy": accuracy}
