"""The detector as a scikit-learn estimator, for cross-validation and model selection."""

from collections.abc import Collection, Iterable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from detector import scoring
from detector.training import pipeline
from graphstore.accounts.state import GENUINE, SPAMMER
from graphstore.columns import Array, as_ids, rows_of
from graphstore.runtime.errors import require
from graphstore.snapshot import Snapshot
from walker.plans import WalkPlan


class Detector(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A sample is an account's id, and `snapshot` is the graph that it lives in.

    `y` is 1 or "spammer", and 0 or "genuine". The snapshot's own labels are never read: an account that is not passed
    to `fit` is unlabelled. `without` leaves out groups of features: "behaviour", "circles", "neighbours", "labels"
    or "vectors".
    """

    def __init__(
        self,
        snapshot: Snapshot,
        weights: tuple[float, float, float, float] = (1, 1, 1, 1),
        seed: int = 0,
        without: Collection[str] = (),
    ) -> None:
        self.snapshot = snapshot
        self.weights = weights
        self.seed = seed
        self.without = without

    def fit(self, X: Iterable[Any], y: Iterable[Any]) -> Self:
        rows, said = self._rows(X), np.asarray(list(y))
        self.classes_ = np.array(["genuine", "spammer"] if said.dtype.kind in "OU" else [0, 1])
        require(len(said) == len(rows), "The length of y", f"that of X, {len(rows)}", len(said))
        strange = said[~np.isin(said, self.classes_)].tolist()
        require(not strange, "Each y", '1, 0, "spammer" or "genuine"', strange[:1])
        labels = np.zeros(len(self.snapshot.accounts), np.uint8)
        labels[rows] = np.where(said == self.classes_[1], SPAMMER, GENUINE)
        plan = WalkPlan(weights=self.weights, seed=self.seed)
        self.model_, _ = pipeline.train(self.snapshot, labels, plan, without=self.without)
        self.report_ = self.model_.report
        return self

    def predict_proba(self, X: Iterable[Any]) -> Array:
        check_is_fitted(self)
        batch, degree = scoring.graph_view(self.model_, self.snapshot)
        spammer = self.model_.scores(batch.take(self._rows(X)), degree)
        return np.column_stack([1 - spammer, spammer])

    def predict(self, X: Iterable[Any]) -> Array:
        return np.asarray(np.take(self.classes_, self.predict_proba(X).argmax(axis=1)))

    def _rows(self, accounts: Iterable[Any]) -> Array:
        return rows_of(as_ids(np.asarray(accounts, dtype=object).ravel()), self.snapshot.accounts.ids)
