"""Scores the accounts on the watchlist, and raises alerts.

An alert, its deliveries and the removal of its account from the watchlist are one write, so a crash loses none.
"""

import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl

from detector import live, scoring
from detector.features.account_batch import AccountBatch
from detector.model import Model
from detector.registry.versions import Registry
from enwalk.alerting import alerts, history, outbox
from enwalk.alerting.alerts import Alert
from enwalk.alerting.policy import AlertPolicy, admit
from enwalk.settings import Settings
from graphstore.columns import Array
from graphstore.records import watchlist
from graphstore.store import Store, Transaction
from ingest.live.bluesky import ProfileFetcher


@dataclass(frozen=True)
class ScoredBatch:
    """Holds the outcome of scoring one batch of accounts."""

    batch: AccountBatch
    scores: Array
    alerts: list[Alert]
    stored_at: list[int]
    """When each batch of these accounts' events was stored."""
    queue_is_full: bool
    """Whether the review queue turned an account away."""


@dataclass
class _ProfilesNeeded(Exception):
    """Undoes a batch's write until these profiles have been fetched, so that no transaction waits for the network."""

    dids: list[str]
    live: bool


@dataclass
class LiveScorer:
    """Scores accounts straight from the store with the model in use, and applies the alert policy to them."""

    store: Store
    registry: Registry
    policy: AlertPolicy
    sinks: list[str] = field(default_factory=list)
    clock: Callable[[Transaction], int] = lambda tx: tx.now()
    fence: Callable[[Transaction], None] = lambda _: None
    """Fails a write if another scorer has taken over."""
    profiles: ProfileFetcher | None = None
    """Fetches a suspect's profile, after which the suspect is scored again."""
    _loaded: tuple[str, Model] | None = None

    @classmethod
    def from_settings(cls, store: Store, settings: Settings) -> Self:
        """Return a scorer with a home's models and its alert policy, and with no sinks."""
        return cls(store, Registry(store, settings.models_folder), AlertPolicy.from_settings(settings))

    def step(self) -> ScoredBatch | None:
        """Score the oldest entries of the watchlist. Return None if there is none, or no model yet."""
        while True:
            try:
                entries = self.store.read(watchlist.next_entries)
                ids = pl.Series([account for entry in entries.values() for account in entry.accounts])
                return self.score(ids.unique(), entries) if entries else None
            except _ProfilesNeeded as needed:
                assert self.profiles
                self.profiles.fetch(self.store, needed.dids, needed.live, self.fence)

    def score(self, ids: pl.Series, entries: dict[str, watchlist.Entry] | None = None) -> ScoredBatch | None:
        """Score these accounts, and remove the entries that listed them. Only live entries raise outward alerts."""
        if not (loaded := self.model()):
            return None
        name, model = loaded
        entries = entries or {}
        batch = self.store.read(lambda tx: live.read_account_batch(tx, model, ids))
        prediction = model.predict(batch)
        accounts, scores = batch.accounts, prediction.scores
        threshold = None if self.policy.shadow else self.policy.threshold(model)
        changed_live = accounts.ids.is_in(self._changed_live(entries)).to_numpy()
        outward = changed_live & (scores >= (threshold or np.inf))
        label_times = accounts.state["label_time"].copy()
        table = scoring.score_table(model, batch, scores).with_columns(outward=outward, label_time=label_times)

        def write(tx: Transaction) -> ScoredBatch:
            self.fence(tx)
            now = self.clock(tx)
            eligible = self.policy.eligible(tx, accounts, outward, scores >= model.review_threshold)
            only_queued = eligible & ~outward
            offered = dict(zip(accounts.ids.filter(only_queued), scores[only_queued].tolist(), strict=True))
            queued = admit(tx, offered, self.policy.review_budget, now)
            rows = np.flatnonzero(eligible & (outward | accounts.ids.is_in(list(queued)).to_numpy()))
            if self.profiles and (dids := self.profiles.missing_profiles(accounts.take(rows))):
                raise _ProfilesNeeded(dids, bool(changed_live.any()))
            raised = [
                Alert(uuid.uuid4().hex, **row, reasons=reasons, model=name, time=now)
                for row, reasons in zip(table[rows].iter_rows(named=True), prediction.reasons(rows), strict=True)
            ]
            alerts.save(tx, raised)
            history.record(tx, accounts.ids, scores, model.review_threshold, now)
            outbox.enqueue(tx, [alert for alert in raised if alert.outward], self.sinks)
            watchlist.remove(tx, entries)
            stored_at = list({entry.time for entry in entries.values()})
            return ScoredBatch(batch, scores, raised, stored_at, len(queued) < len(offered))

        return self.store.write(write)

    def model(self) -> tuple[str, Model] | None:
        """Return the name of the model in use and that model, or None if there is none. It is loaded only once."""
        name = self.registry.current()
        if self._loaded and self._loaded[0] != name:
            self._loaded = None  # Its memory is freed before the next model is loaded.
        if name and self._loaded is None:
            self._loaded = name, self.registry.load(name)
        return self._loaded

    def _changed_live(self, entries: dict[str, watchlist.Entry]) -> list[str]:
        """Return the accounts of the live entries. What came before there was any model to alert with is a backlog."""
        since = min((each.time for each in self.registry.stored_catalog().versions if each.verified), default=0) * 1e6
        return [account for each in entries.values() if each.live and each.time >= since for account in each.accounts]
