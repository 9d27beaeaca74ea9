"""Scores every account at once, to queue the suspects that live scoring would not come across.

Live scoring sees only the accounts that change. So the whole graph is scanned when a model comes into use, and when a
backlog was stored while no detector ran.
"""

from contextlib import suppress
from functools import partial

import polars as pl

from detector.model import Model
from detector.registry.catalog import base_name
from detector.registry.versions import Registry
from enwalk.alerting import alerts
from enwalk.alerting.live_scorer import LiveScorer
from graphstore.accounts.state import SPAMMER
from graphstore.records import watchlist
from graphstore.records.totals import totals
from graphstore.runtime.errors import EnwalkError
from graphstore.runtime.workers import ThreadWorkers, Workers
from graphstore.snapshot import Snapshot
from graphstore.store import Transaction

MAX_SENT = 25
"""At most so many of a new model's suspects go to the sinks."""

_CHUNK_SIZE = 200
_MAX_ACCOUNTS_WITHOUT_SERVICE = 100_000
"""Scoring more accounts than this would slow a training whose queue nobody may open, so it waits for a detector."""


def ranked(model: Model, snapshot: Snapshot, workers: Workers = ThreadWorkers()) -> pl.DataFrame:
    """Return the `account` and `score` of each suspect that is not known to be a spammer, most suspicious first."""
    undecided = (snapshot.accounts.state["label"] != SPAMMER) & snapshot.accounts.has_evidence
    scores = model.predict(model.graph_view(snapshot), workers, undecided).scores
    suspects = pl.DataFrame({"account": snapshot.accounts.ids, "score": scores})
    suspects = suspects.filter(undecided & (scores >= model.review_threshold))
    return suspects.sort("score", descending=True, maintain_order=True)


def is_scan_due(tx: Transaction, registry: Registry) -> bool:
    """Return whether a detector is running, and some accounts have not been scored by the model in use."""
    name = registry.current()
    return name is not None and watchlist.has_reader(tx) and watchlist.scanned_with(tx) != base_name(name)


def scan(scorer: LiveScorer, snapshot: Snapshot) -> None:
    """Queue the suspects of a model that was put in use by hand, or those of a backlog. None is sent outward."""
    if loaded := scorer.model():
        name, model = loaded
        _queue(scorer, ranked(model, snapshot)["account"])
        scorer.store.write(partial(watchlist.record_scan, model=base_name(name)))


def scan_after_training(
    scorer: LiveScorer, snapshot: Snapshot, writes: int, workers: Workers = ThreadWorkers()
) -> None:
    """Queue the suspects of the model that has just been trained on a snapshot, taken after so many `writes`.

    The model before it may have let a new campaign through. So where the service has run, a few of the suspects that
    no earlier model had learned of are also sent outward.
    """
    store = scorer.store
    has_service = store.read(watchlist.is_enabled)
    if not (has_service or len(snapshot.accounts) <= _MAX_ACCOUNTS_WITHOUT_SERVICE) or not (loaded := scorer.model()):
        return
    name, model = loaded

    def record_scan(tx: Transaction) -> None:
        if watchlist.has_reader(tx) or totals(tx)["writes"] == writes:
            watchlist.record_scan(tx, base_name(name))

    store.write(record_scan)  # This comes first, or a running detector would begin the same work.
    suspects, threshold = ranked(model, snapshot, workers), scorer.policy.threshold(model)
    urgent = []
    if threshold is not None and has_service:
        newcomers = _newcomers(scorer.registry, suspects.filter(pl.col("score") >= threshold)["account"])
        earlier = store.read(partial(alerts.ALERTS.get, keys=newcomers))
        urgent = [account for account in newcomers if account not in earlier or not earlier[account].outward]
        urgent = urgent[: min(MAX_SENT, scorer.policy.daily_budget or MAX_SENT)]
        store.write(partial(watchlist.add, accounts=urgent, live=True))
    _queue(scorer, suspects["account"].filter(~suspects["account"].is_in(urgent)))


def _newcomers(registry: Registry, ids: pl.Series) -> pl.Series:
    """Return those of these accounts that were not in the graph that the model before the current one learned."""
    with suppress(EnwalkError):  # That model may be damaged.
        for name in registry.catalog().promoted[-2:-1]:
            return ids.filter(registry.load(name).graph_rows(ids) < 0)
    return ids


def _queue(scorer: LiveScorer, ids: pl.Series) -> None:
    """Offer accounts to the review queue in this order, until it turns one away."""
    for start in range(0, len(ids), _CHUNK_SIZE):
        scored = scorer.score(ids[start : start + _CHUNK_SIZE])
        if scored is None or scored.queue_is_full:
            return
