"""Scores the accounts that have moved, and raises alerts. An alert and the striking off of its account are one write."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from detector import live, scoring
from detector.features.account_batch import AccountBatch
from detector.model import Model
from detector.registry.versions import Registry
from enwalk.alerting import alerts, history, outbox
from enwalk.alerting.alerts import Alert, AlertPolicy
from graphstore.columns import Array
from graphstore.records import watchlist
from graphstore.store import Store, Transaction

if TYPE_CHECKING:
    from ingest.live.bluesky import ProfileFetcher


@dataclass(frozen=True)
class ScoredBatch:
    batch: AccountBatch
    scores: Array
    alerts: list[Alert]
    queued_at: list[int]
    """When each batch of its events was stored."""
    queue_is_full: bool
    """Whether the review queue turned an account away."""


@dataclass
class _Unprofiled(Exception):
    """Undoes a round's write, so that no transaction waits for the network."""

    dids: list[str]
    live: bool


@dataclass
class LiveScorer:
    store: Store
    registry: Registry
    policy: AlertPolicy
    sinks: list[str] = field(default_factory=list)
    clock: Callable[[Transaction], int] = lambda tx: tx.now()
    fence: Callable[[Transaction], None] = lambda _: None
    """Fails a write if another watcher has taken over."""
    profiles: "ProfileFetcher | None" = None
    """Fetches a suspect's profile, after which it is scored again."""
    _loaded: tuple[str, Model] | None = None

    def step(self) -> ScoredBatch | None:
        """None if there is nothing to score, or no model yet to score it with."""
        while True:
            try:
                entries = self.store.read(watchlist.oldest)
                ids = pl.Series([account for entry in entries.values() for account in entry.accounts])
                return self.score(ids.unique(), entries) if entries else None
            except _Unprofiled as suspects:
                assert self.profiles
                self.profiles.fetch(self.store, suspects.dids, suspects.live, self.fence)

    def score(self, ids: pl.Series, entries: dict[str, watchlist.Entry] | None = None) -> ScoredBatch | None:
        """Score these accounts, and strike off the entries that listed them. Only live entries raise outward alerts."""
        if not (loaded := self.model()):
            return None
        (name, model), entries = loaded, entries or {}
        batch, degree = self.store.read(lambda tx: live.read(tx, model, ids))
        scores, line = model.scores(batch, degree), threshold(model, self.policy)
        moved_live = batch.accounts.ids.is_in(self._moved_live(entries)).to_numpy()
        is_live = bool(moved_live.any())
        urgent = moved_live & (scores >= (line if line and not self.policy.shadow else np.inf))

        def write(tx: Transaction) -> ScoredBatch:
            self.fence(tx)
            now = self.clock(tx)
            rows = np.flatnonzero(alerts.eligible(tx, batch.accounts, self.policy, urgent, scores >= model.noteworthy))
            offered = dict(zip(batch.accounts.ids.gather(rows), scores[rows].tolist(), strict=True))
            lesser = {account: offered[account] for account, row in zip(offered, rows, strict=True) if not urgent[row]}
            queued = alerts.admitted(tx, lesser, self.policy.review_budget, now)
            rows = rows[[account in queued or account not in lesser for account in offered]] if offered else rows
            if self.profiles and (dids := self.profiles.wanted(batch.accounts.take(rows))):
                raise _Unprofiled(dids, is_live)
            raised = (
                _alerts(model, name, batch.take(rows), scores[rows], urgent[rows], degree, now) if len(rows) else []
            )
            alerts.keep(tx, raised)
            history.note(tx, batch.accounts.ids, scores, model.noteworthy, now)
            outbox.enqueue(tx, [alert for alert in raised if alert.outward], self.sinks)
            watchlist.remove(tx, entries)
            stored_at = list({entry.time for entry in entries.values()})
            return ScoredBatch(batch, scores, raised, stored_at, len(queued) < len(lesser))

        return self.store.write(write)

    def _moved_live(self, entries: dict[str, watchlist.Entry]) -> list[str]:
        """Return the accounts of the live entries. What came before there was any model to alert with is a backlog."""
        catalog = self.registry.stored_catalog()
        since = min((each.time for each in catalog.versions if each.verified), default=0) * 1e6
        return [account for each in entries.values() if each.live and each.time >= since for account in each.accounts]

    def model(self) -> tuple[str, Model] | None:
        name = self.registry.current()
        if self._loaded and self._loaded[0] != name:
            self._loaded = None
        if name and self._loaded is None:
            self._loaded = name, self.registry.load(name)
        return self._loaded


def threshold(model: Model, policy: AlertPolicy) -> float | None:
    """None while the labels cannot support one."""
    if model.learned is None or not model.report.verified:
        return None
    if policy.daily_budget is None:
        return model.learned.held_out.for_precision(policy.target_precision)
    return max(model.noteworthy, model.learned.held_out.for_share(policy.daily_budget / model.report.accounts_per_day))


def _alerts(
    model: Model, name: str, batch: AccountBatch, scores: Array, outward: Array, degree: float, now: int
) -> list[Alert]:
    table = scoring.table(model, batch, scores)
    table = table.with_columns(outward=outward, label_time=batch.accounts.state["label_time"].copy())
    found = zip(table.iter_rows(named=True), model.reasons(batch, degree), strict=True)
    return [Alert(uuid.uuid4().hex, **row, reasons=reasons, model=name, time=now) for row, reasons in found]
