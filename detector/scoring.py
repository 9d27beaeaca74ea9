"""Scores as users see them: most suspicious first, each with its kind, its evidence and its reasons."""

import numpy as np
import polars as pl

from detector import live
from detector.everyone import Everyone
from detector.model import Model
from detector.subjects import Subjects
from graphstore.columns import Array, rows_of, stretches
from graphstore.snapshot import Snapshot
from graphstore.store import Store
from graphstore.threads import in_threads
from graphstore.workers import Threads, Workers

EXPLAINED = 1_000
"""How many of the most suspicious get reasons."""

_HUBS_AT_ONCE = 100


def subjects_of(model: Model, snapshot: Snapshot) -> tuple[Everyone, float]:
    """Every account as this model is to be asked about it, and the graph's mean degree."""
    return Everyone.of(snapshot).renumbered(model.numbers(snapshot.accounts.ids)), snapshot.mean_degree


def of_store(store: Store, model: Model, ids: pl.Series) -> pl.DataFrame:
    """Some accounts, by the way that the service scores them."""
    subjects, degree = store.read(lambda tx: live.read(tx, model, ids))
    rows_of(ids, subjects.accounts.ids)
    return _ranking(model, subjects, model.scores(subjects, degree), degree)


def of_snapshot(store: Store, model: Model, snapshot: Snapshot, workers: Workers = Threads()) -> pl.DataFrame:
    """Every account, with the same scores. So hubs are judged by the same sample of their follows."""
    (everyone, degree), is_hub = subjects_of(model, snapshot), live.is_sampled(snapshot.accounts)
    scores, hubs = model.scores(everyone, degree, workers, ~is_hub), np.flatnonzero(is_hub)

    def score_hubs(places: Array) -> None:
        ids = snapshot.accounts.ids.gather(hubs[places])
        sampled, _ = store.read(lambda tx: live.read(tx, model, ids))
        scores[hubs[places][rows_of(sampled.accounts.ids, ids)]] = model.scores(sampled, degree)

    list(in_threads(score_hubs, stretches(len(hubs), _HUBS_AT_ONCE), 2))
    return _ranking(model, everyone, scores, degree)


def table(model: Model, subjects: Subjects | Everyone, scores: Array) -> pl.DataFrame:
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


def _ranking(model: Model, subjects: Subjects | Everyone, scores: Array, degree: float) -> pl.DataFrame:
    ranked = table(model, subjects, scores).with_row_index("row").sort("score", "account", descending=[True, False])
    reasons = [
        "; ".join(found) or None for found in model.reasons(subjects.take(ranked["row"][:EXPLAINED].to_numpy()), degree)
    ]
    return ranked.drop("row").with_columns(
        reasons=pl.Series(reasons, dtype=pl.String).extend_constant(None, len(ranked) - len(reasons))
    )
