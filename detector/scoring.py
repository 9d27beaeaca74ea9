"""Makes the table of scores that users see: most suspicious first, each with its kind, evidence and reasons."""

import numpy as np
import polars as pl

from detector import live
from detector.features.account_batch import AccountBatch
from detector.features.graph_view import GraphView
from detector.model import Model, Prediction
from graphstore.columns import Array, checked_positions, row_chunks
from graphstore.runtime.threads import map_in_threads
from graphstore.runtime.workers import ThreadWorkers, Workers
from graphstore.snapshot import Snapshot
from graphstore.store import Store

_MAX_EXPLAINED = 1_000
"""So many of the most suspicious accounts get reasons."""
_HUB_CHUNK_SIZE = 100


def graph_view(model: Model, snapshot: Snapshot) -> tuple[GraphView, float]:
    """Return all accounts of a snapshot, numbered for a model, and the graph's mean degree."""
    return GraphView.from_snapshot(snapshot, model.graph_rows(snapshot.accounts.ids)), snapshot.mean_degree


def score_accounts(store: Store, model: Model, ids: pl.Series) -> pl.DataFrame:
    """Score some accounts straight from the store, as the service does."""
    batch, mean_degree = store.read(lambda tx: live.read_batch(tx, model, ids))
    checked_positions(ids, batch.accounts.ids)  # This raises an error that names any unknown account.
    return _ranking(model, batch, model.predict(batch, mean_degree))


def score_snapshot(store: Store, model: Model, snapshot: Snapshot, workers: Workers = ThreadWorkers()) -> pl.DataFrame:
    """Score every account. Hubs are scored by the store's sample of their edges, so that `of_store` agrees."""
    graph, mean_degree = graph_view(model, snapshot)
    is_hub = live.is_hub(snapshot.accounts)
    prediction, hubs = model.predict(graph, mean_degree, workers, ~is_hub), np.flatnonzero(is_hub)

    def score_hubs(places: Array) -> None:
        ids = snapshot.accounts.ids.gather(hubs[places])
        sampled, _ = store.read(lambda tx: live.read_batch(tx, model, ids))
        prediction.scores[hubs[places][checked_positions(sampled.accounts.ids, ids)]] = model.scores(
            sampled, mean_degree
        )

    list(map_in_threads(score_hubs, row_chunks(len(hubs), _HUB_CHUNK_SIZE), workers.threads))
    return _ranking(model, graph, prediction)


def score_table(model: Model, source: AccountBatch | GraphView, scores: Array) -> pl.DataFrame:
    """Return a row for each account, in the order given and without reasons."""
    accounts = source.accounts
    columns = {
        "account": accounts.ids,
        "score": pl.Series(scores).round_sig_figs(6),
        "kind": pl.Series(["follow-flood", "vigilant"]).gather((accounts.success_rate >= 1).astype(np.uint8)),
        "label": accounts.labels,
        "handle": accounts.handles,
        "evidence": accounts.degree + accounts.state["tweets"],
    }
    return pl.DataFrame(columns).with_columns(basis=pl.lit(model.report.basis))


def _ranking(model: Model, source: AccountBatch | GraphView, prediction: Prediction) -> pl.DataFrame:
    """Return the table with the most suspicious accounts first, and with the reasons of the top ones."""
    ranked = (
        score_table(model, source, prediction.scores)
        .with_row_index()
        .sort("score", "account", descending=[True, False])
    )
    top = prediction.reasons(ranked["index"][:_MAX_EXPLAINED].to_numpy())
    reasons = pl.Series(["; ".join(each) or None for each in top], dtype=pl.String)
    return ranked.drop("index").with_columns(reasons=reasons.extend_constant(None, len(ranked) - len(reasons)))
