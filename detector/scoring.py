"""Makes the table of scores that users see: most suspicious first, each with its kind, evidence and reasons."""

from dataclasses import replace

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


def score_accounts(store: Store, model: Model, ids: pl.Series) -> pl.DataFrame:
    """Score some accounts straight from the store, as the service does."""
    batch = store.read(lambda tx: live.read_account_batch(tx, model, ids))
    checked_positions(ids, batch.accounts.ids)  # This raises an error that names any unknown account.
    return _ranking(model, batch, model.predict(batch))


def score_snapshot(store: Store, model: Model, snapshot: Snapshot, workers: Workers = ThreadWorkers()) -> pl.DataFrame:
    """Score every account. Hubs are scored by the store's sample of their edges, so that `score_accounts` agrees."""
    graph, is_hub = model.graph_view(snapshot), live.is_hub(snapshot.accounts)
    prediction, hubs = model.predict(graph, workers, ~is_hub), np.flatnonzero(is_hub)

    def score_hubs(places: Array) -> None:
        ids = snapshot.accounts.ids.gather(hubs[places])
        sampled = store.read(lambda tx: live.read_account_batch(tx, model, ids))
        rows = hubs[places][checked_positions(sampled.accounts.ids, ids)]
        prediction.scores[rows] = model.predict(replace(sampled, mean_degree=graph.mean_degree)).scores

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
    table = score_table(model, source, prediction.scores)
    ranked = table.with_row_index().sort("score", "account", descending=[True, False])
    top = prediction.reasons(ranked["index"][:_MAX_EXPLAINED].to_numpy())
    reasons = pl.Series(["; ".join(each) or None for each in top], dtype=pl.String)
    return ranked.drop("index").with_columns(reasons=reasons.extend_constant(None, len(ranked) - len(reasons)))
