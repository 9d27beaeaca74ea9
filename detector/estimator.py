"""Offers the detector as a scikit-learn estimator, for cross-validation and model selection."""

from collections.abc import Collection, Iterable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from detector.training import pipeline
from graphstore.accounts.state import GENUINE, SPAMMER
from graphstore.columns import Array, as_ids, checked_positions
from graphstore.runtime.errors import require
from graphstore.runtime.keywords import checked_keywords
from graphstore.snapshot import Snapshot
from walker.plans import WalkPlan


class Detector(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The detector is a scikit-learn classifier whose samples are the ids of accounts in one graph.

    The snapshot's own labels are never read: an account that is not passed to `fit` is unlabelled.

    Args:
        snapshot: The graph that the accounts live in, from `Enwalk.snapshot`.
        weights: The weights of the four dynamics that bias the walks.
        seed: The seed of the walks and of the learners.
        without: The families of features to leave out, such as "behaviour", "circles", "neighbours", "labels" or
            "vectors".

    Attributes:
        classes_: The two classes, genuine first, spelled as they were in `y`.
        report_: The `TrainingReport` of the last `fit`.

    Example:
        >>> import enwalk
        >>> from sklearn.model_selection import cross_val_score
        >>> truth = enwalk.simulate("events.jsonl", accounts=600, spammer_share=0.2)
        >>> with enwalk.Enwalk("home") as project:
        ...     _ = project.ingest("events.jsonl")
        ...     detector = enwalk.Detector(project.snapshot(), without=["vectors"])
        ...     ids, labels = truth["account"].to_list(), truth["label"].to_list()
        ...     areas = cross_val_score(detector, ids, labels, cv=2, scoring="roc_auc")
    """

    @checked_keywords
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
        """Train on the accounts whose ids are in `X`. Each `y` is 1 or "spammer", or else 0 or "genuine"."""
        rows, classes = self._rows(X), np.asarray(list(y))
        self.classes_ = np.array(["genuine", "spammer"] if classes.dtype.kind in "OU" else [0, 1])
        require(len(classes) == len(rows), "The length of y", f"that of X, {len(rows)}", len(classes))
        invalid = classes[~np.isin(classes, self.classes_)].tolist()
        require(not invalid, "Each y", '1, 0, "spammer" or "genuine"', invalid[:1])
        labels = np.zeros(len(self.snapshot.accounts), np.uint8)
        labels[rows] = np.where(classes == self.classes_[1], SPAMMER, GENUINE)
        plan = WalkPlan(weights=self.weights, seed=self.seed)
        self.model_, _ = pipeline.train(self.snapshot, labels, plan, without=self.without)
        self.report_ = self.model_.report
        return self

    def predict_proba(self, X: Iterable[Any]) -> Array:
        """Return for each id the probabilities of genuine and of spammer, in two columns."""
        check_is_fitted(self)
        spammer = self.model_.predict(self.model_.graph_view(self.snapshot).take(self._rows(X))).scores
        return np.column_stack([1 - spammer, spammer])

    def predict(self, X: Iterable[Any]) -> Array:
        """Return the likelier class of each id."""
        return np.asarray(np.take(self.classes_, self.predict_proba(X).argmax(axis=1)))

    def _rows(self, accounts: Iterable[Any]) -> Array:
        return checked_positions(as_ids(np.asarray(accounts, dtype=object).ravel()), self.snapshot.accounts.ids)
