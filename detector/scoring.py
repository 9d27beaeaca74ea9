"""Scores as users see them: most suspicious first, each with its kind, its evidence and its reasons."""

import numpy as np
import polars as pl

from detector import live
from detector.features.account_batch import AccountBatch
from detector.features.graph_view import GraphView
from detector.model import Model
from graphstore.columns import Array, row_chunks, rows_of
from graphstore.runtime.threads import in_threads
from graphstore.runtime.workers import ThreadWorkers, Workers
from graphstore.snapshot import Snapshot
from graphstore.store import Store

EXPLAINED = 1_000
"""How many of the most suspicious get reasons."""

_HUBS_AT_ONCE = 100


def graph_view(model: Model, snapshot: Snapshot) -> tuple[GraphView, float]:
    """Every account as this model is to be asked about it, and the graph's mean degree."""
    return GraphView.of(snapshot).renumbered(model.numbers(snapshot.accounts.ids)), snapshot.mean_degree


def of_store(store: Store, model: Model, ids: pl.Series) -> pl.DataFrame:
    """Some accounts, by the way that the service scores them."""
    batch, degree = store.read(lambda tx: live.read(tx, model, ids))
    rows_of(ids, batch.accounts.ids)
    return _ranking(model, batch, model.scores(batch, degree), degree)


def of_snapshot(store: Store, model: Model, snapshot: Snapshot, workers: Workers = ThreadWorkers()) -> pl.DataFrame:
    """Every account, with the same scores. So hubs are judged by the same sample of their follows."""
    (everyone, degree), is_hub = graph_view(model, snapshot), live.is_sampled(snapshot.accounts)
    scores, hubs = model.scores(everyone, degree, workers, ~is_hub), np.flatnonzero(is_hub)

    def score_hubs(places: Array) -> None:
        ids = snapshot.accounts.ids.gather(hubs[places])
        sampled, _ = store.read(lambda tx: live.read(tx, model, ids))
        scores[hubs[places][rows_of(sampled.accounts.ids, ids)]] = model.scores(sampled, degree)

    list(in_threads(score_hubs, row_chunks(len(hubs), _HUBS_AT_ONCE), 2))
    return _ranking(model, everyone, scores, degree)


def table(model: Model, batch: AccountBatch | GraphView, scores: Array) -> pl.DataFrame:
    accounts = batch.accounts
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


def _ranking(model: Model, batch: AccountBatch | GraphView, scores: Array, degree: float) -> pl.DataFrame:
    ranked = table(model, batch, scores).with_row_index("row").sort("score", "account", descending=[True, False])
    reasons = [
        "; ".join(found) or None for found in model.reasons(batch.take(ranked["row"][:EXPLAINED].to_numpy()), degree)
    ]
    return ranked.drop("row").with_columns(
        reasons=pl.Series(reasons, dtype=pl.String).extend_constant(None, len(ranked) - len(reasons))
    )
