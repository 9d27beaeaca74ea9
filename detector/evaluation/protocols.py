"""Measures one model of the spam study on a split, and summarises its figures over several seeds.

It follows the ENWalk paper's two protocols, ranking and classification, and adds AUPRC and calibration.
"""

from collections.abc import Iterable, Sequence
from statistics import fmean, stdev
from typing import NamedTuple

import msgspec
import numpy as np
from sklearn.metrics import accuracy_score, brier_score_loss, precision_recall_fscore_support
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import cross_val_predict
from sklearn.svm import SVC

from detector.ensemble import metrics
from detector.evaluation.spam_models import Scores
from detector.evaluation.splits import Split
from graphstore.columns import Array

PERCENTILES = np.linspace(0, 1, 201)

_FOLDS = 10
_MAX_PER_CLASS = 2_500
"""An SVM's time grows with the square of its accounts, so larger classes are sampled."""

Figures = dict[str, float]


class Spread(msgspec.Struct, frozen=True):
    """This is one figure, measured once for each seed.

    Attributes:
        mean: The mean over the seeds.
        deviation: The sample standard deviation, or None if there is one seed.
        seeds: The value at each seed.
    """

    mean: float
    deviation: float | None
    seeds: list[float]


class ModelResult(msgspec.Struct, frozen=True):
    """These are the figures of one model in the spam study.

    Attributes:
        ranking: "auprc", "roc_auc", "cdf_area" and "precision_at_100". A model that gives probabilities also has
            "brier" and "calibration_error", and "matched_auprc" is there if the classes can be matched in age.
        classification: "precision", "recall", "f1" and "accuracy" on balanced classes. It is empty if the model only
            ranks.
        cdf: The mean share of the spammers that is found in the top 0%, 0.5%, 1% and so on of the ranking.
        reliability: Three rows with a column for each tenth of probability, summed over the seeds: the accounts, the
            spammers expected, and the spammers found. It is empty if the model only ranks.
    """

    ranking: dict[str, Spread]
    classification: dict[str, Spread]
    cdf: list[float]
    reliability: list[list[float]]


class Measurement(NamedTuple):
    """A measurement holds the fields of a `ModelResult` for one seed."""

    ranking: Figures
    classification: Figures
    cdf: Array
    reliability: Array | None


def measure(split: Split, scores: Scores, matching: Array | None, seed: int) -> Measurement:
    """Measure a model on the test accounts. `matching` weighs them so that their age and silence tell nothing."""
    y, suspicion = split.spammer[split.test], scores.suspicion[split.test]
    ranking = {
        "auprc": auprc(split, scores),
        "roc_auc": metrics.roc_auc(y, suspicion),
        "cdf_area": metrics.cdf_area(y, suspicion),
        "precision_at_100": metrics.precision_at(100, y, suspicion, np.ones(len(y))),
    }
    if matching is not None:
        ranking["matched_auprc"] = metrics.auprc(*(column[matching > 0] for column in (y, suspicion, matching)))
    cdf = metrics.cdf(y, suspicion, PERCENTILES)
    if scores.probability is None:
        return Measurement(ranking, {}, cdf, None)
    probability = scores.probability[split.test]
    ranking["brier"] = brier_score_loss(y, probability)
    ranking["calibration_error"] = metrics.calibration_error(y, probability)
    if scores.vectors is None:  # Such a model accuses the accounts that it finds likelier than the average.
        classification = _balanced_figures(y, probability > split.spammer[split.train].mean())
    else:
        classification = _svm_figures(split, scores.vectors, seed)
    return Measurement(ranking, classification, cdf, metrics.reliability(y, probability))


def auprc(split: Split, scores: Scores) -> float:
    """Return a model's area under the precision-recall curve on the test accounts."""
    return metrics.auprc(split.spammer[split.test], scores.suspicion[split.test], np.ones(split.test.sum()))


def summarise(seeds: Sequence[Measurement]) -> ModelResult:
    """Combine one model's measurements, one for each seed, into its result."""
    reliabilities = [seed.reliability for seed in seeds if seed.reliability is not None]
    return ModelResult(
        spreads([seed.ranking for seed in seeds]),
        spreads([seed.classification for seed in seeds]),
        np.mean([seed.cdf for seed in seeds], axis=0).round(5).tolist(),
        np.sum(reliabilities, axis=0).tolist() if reliabilities else [],
    )


def spreads(seeds: Sequence[Figures]) -> dict[str, Spread]:
    """Return the spread of each figure that every seed has."""
    names = [name for name in seeds[0] if all(name in seed for seed in seeds)] if seeds else []
    return {name: spread(seed[name] for seed in seeds) for name in names}


def spread(values: Iterable[float]) -> Spread:
    """Return the mean and the standard deviation of a figure's values at each seed."""
    seeds = [float(value) for value in values]
    return Spread(fmean(seeds), stdev(seeds) if len(seeds) > 1 else None, seeds)


def _svm_figures(split: Split, vectors: Array, seed: int) -> Figures:
    """Measure an RBF SVM on balanced classes. Unless the split is published, it is cross-validated on both sides."""
    rng = np.random.default_rng(seed)

    def balanced_sample(among: Array) -> Array:
        classes = [np.flatnonzero(among & (split.spammer == side)) for side in (True, False)]
        size = min(_MAX_PER_CLASS, *map(len, classes))
        return np.concatenate([rng.choice(rows, size, replace=False) for rows in classes])

    gamma = 1 / (vectors.shape[1] * float(vectors.var()))  # This is scikit-learn's default, over all accounts.
    if split.published:
        train, test = balanced_sample(split.train), balanced_sample(split.test)
        accused = SVC(gamma=gamma).fit(vectors[train], split.spammer[train]).predict(vectors[test])
    else:
        test = balanced_sample(split.train | split.test)
        kernel = rbf_kernel(vectors[test].astype(float), gamma=gamma)
        accused = cross_val_predict(SVC(kernel="precomputed"), kernel, split.spammer[test], cv=_FOLDS)
    return _balanced_figures(split.spammer[test], accused)


def _balanced_figures(spammer: Array, accused: Array) -> Figures:
    """Return the precision, recall, F1 and accuracy, with both classes weighted equally."""
    weight = np.where(spammer, 1 / spammer.sum(), 1 / (~spammer).sum())
    precision, recall, f1, _ = precision_recall_fscore_support(
        spammer, accused, average="binary", sample_weight=weight, zero_division=0
    )
    accuracy = accuracy_score(spammer, accused, sample_weight=weight)
    return {"precision": precision, "recall": recall, "f1": f1, "accuracy": accuracy}
