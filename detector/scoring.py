"""Scores as users see them: most suspicious first, each with its kind, its evidence and its reasons."""

from functools import partial

import numpy as np
import polars as pl

from detector import live
from detector.model import Model
from detector.subjects import Subjects
from detector.training import mean_degree
from graphstore.columns import Array, rows_of
from graphstore.snapshot import Snapshot
from graphstore.store import Store

EXPLAINED = 1_000
"""How many of the most suspicious get reasons."""


def subjects_of(model: Model, snapshot: Snapshot) -> tuple[Subjects, float]:
    """Every account as this model is to be asked about it, and the graph's mean degree."""
    return Subjects.of_snapshot(snapshot).renumbered(model.numbers(snapshot.accounts.ids)), mean_degree(snapshot)


def of_store(store: Store, model: Model, ids: pl.Series) -> pl.DataFrame:
    """Some accounts, by the way that the service scores them."""
    subjects, degree = store.read(lambda tx: live.read(tx, model, ids))
    rows_of(ids, subjects.accounts.ids)
    return _ranking(model, subjects, model.scores(subjects, degree), degree)


def of_snapshot(store: Store, model: Model, snapshot: Snapshot) -> pl.DataFrame:
    """Every account, with the same scores. So hubs are judged by the same sample of their follows."""
    subjects, degree = subjects_of(model, snapshot)
    scores, hubs = model.scores(subjects, degree), snapshot.accounts.ids.filter(live.is_sampled(snapshot.accounts))
    for start in range(0, len(hubs), 100):
        sampled, _ = store.read(partial(live.read, model=model, ids=hubs[start : start + 100]))
        scores[rows_of(sampled.accounts.ids, snapshot.accounts.ids)] = model.scores(sampled, degree)
    return _ranking(model, subjects, scores, degree)


def table(model: Model, subjects: Subjects, scores: Array) -> pl.DataFrame:
    accounts = subjects.accounts
    return pl.DataFrame(
        {
            "account": accounts.ids,
            "score": pl.Series(scores).round_sig_figs(6),
            "kind": pl.Series(["follow-flood", "vigilant"]).gather((accounts.success_rate >= 1).astype(np.uint8)),
            "label": accounts.labels,
            "handle": accounts.handles,
            "evidence": accounts.degree + accounts.state["tweets"],
        }
    ).with_columns(basis=pl.lit(model.report.basis))


def _ranking(model: Model, subjects: Subjects, scores: Array, degree: float) -> pl.DataFrame:
    ranked = table(model, subjects, scores).with_row_index("row").sort("score", "account", descending=[True, False])
    reasons = [
        "; ".join(found) or None for found in model.reasons(subjects.take(ranked["row"][:EXPLAINED].to_numpy()), degree)
    ]
    return ranked.drop("row").with_columns(
        reasons=pl.Series(reasons, dtype=pl.String).extend_constant(None, len(ranked) - len(reasons))
    )
