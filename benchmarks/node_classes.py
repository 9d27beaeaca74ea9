"""How well vectors predict node classes: the DeepWalk paper's protocol."""

import warnings
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier

from detector.evaluation.node_classes import predict_top_classes


def f1(ids, vectors, classes: Path, splits=5):
    """Micro and macro F1 of one-vs-rest logistic regression on half the nodes, told how many classes each node has."""
    row_of = {name: row for row, name in enumerate(ids)}
    members = pl.read_csv(classes, infer_schema=False).filter(pl.col("node").is_in(list(row_of)))
    nodes, node = np.unique(members["node"].to_numpy(), return_inverse=True)
    kinds, kind = np.unique(members["class"].to_numpy(), return_inverse=True)
    truth = np.zeros((len(nodes), len(kinds)), bool)
    truth[node, kind] = True
    x = np.asarray(vectors)[[row_of[name] for name in nodes]]
    scores = []
    for seed in range(splits):
        train, test = np.array_split(np.random.default_rng(seed).permutation(len(nodes)), 2)
        warnings.filterwarnings("ignore", "Label not")  # a rare class may be missing from one half
        model = OneVsRestClassifier(LogisticRegression(max_iter=300)).fit(x[train], truth[train])
        guess = predict_top_classes(model.predict_proba(x[test]), truth[test])
        scores.append([f1_score(truth[test], guess, average=mean, zero_division=0) for mean in ("micro", "macro")])
    return np.mean(scores, axis=0)
