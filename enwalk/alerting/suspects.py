"""Scoring every account at once, to queue the suspects that live scoring would not come across.

Live scoring sees only the accounts that move. So the whole graph is scored when a model comes into use, and when a
backlog was stored while no detector ran.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import polars as pl

from detector import scoring
from detector.model import Model
from detector.registry.versions import base_name
from enwalk.alerting import alerts
from enwalk.alerting.watcher import LiveScorer, threshold
from enwalk.review import spot_checks, verdicts
from graphstore.accounts.state import SPAMMER
from graphstore.records import watchlist
from graphstore.records.tombstones import are_erased
from graphstore.records.totals import totals
from graphstore.runtime.errors import EnwalkError
from graphstore.runtime.workers import ThreadWorkers, Workers
from graphstore.snapshot import Snapshot
from graphstore.store import Store, Transaction

MOST_SENT = 25
"""The most suspects of a new model that go to the sinks."""

_AT_ONCE = 200
_MOST_WITHOUT_SERVICE = 100_000
"""Scoring more accounts than this would slow a training whose queue nobody may open, so it waits for a detector."""


def ranked(model: Model, snapshot: Snapshot, workers: Workers = ThreadWorkers()) -> pl.DataFrame:
    """Return the `account` and `score` of each suspect that is not known to be a spammer, most suspicious first."""
    undecided = (snapshot.accounts.state["label"] != SPAMMER) & snapshot.accounts.has_evidence
    scores = model.scores(*scoring.graph_view(model, snapshot), workers, undecided)
    suspects = pl.DataFrame({"account": snapshot.accounts.ids, "score": scores})
    return suspects.filter(undecided & (scores >= model.noteworthy)).sort("score", descending=True, maintain_order=True)


def judged(store: Store) -> set[str]:
    """Return the accounts with a moderator's verdict. Apart from spot checks, they were judged for being suspects."""
    checked = {account for page in store.record_pages(spot_checks.CHECKS) for account in page}
    return verdicts.accounts_judged(store) - checked


@dataclass(frozen=True)
class SuspectScan:
    """Fills the review queue with the current model's suspects, and notes in the store that this has been done."""

    watcher: LiveScorer

    def is_due(self, tx: Transaction) -> bool:
        name = self.watcher.registry.current()
        return name is not None and watchlist.is_read(tx) and watchlist.scanned_with(tx) != base_name(name)

    def run(self, snapshot: Snapshot) -> None:
        """Queue the suspects of a model that was put in use by hand, or those of a backlog. None is sent outward."""
        if loaded := self.watcher.model():
            self._queue(ranked(loaded[1], snapshot)["account"])
            self.watcher.store.write(partial(watchlist.note_scan, model=base_name(loaded[0])))

    def after_training(self, snapshot: Snapshot, writes: int, workers: Workers = ThreadWorkers()) -> None:
        """Queue the suspects of the model that has just been trained on a snapshot, taken after so many `writes`.

        The model before it may have let a new campaign through. So where the service has run, a few of the
        suspects that no earlier model had learned of are also sent outward.
        """
        has_service = self.watcher.store.read(watchlist.is_kept)
        if not (has_service or len(snapshot.accounts) <= _MOST_WITHOUT_SERVICE) or not (loaded := self.watcher.model()):
            return

        def note(tx: Transaction) -> None:
            if watchlist.is_read(tx) or totals(tx)["writes"] == writes:
                watchlist.note_scan(tx, base_name(loaded[0]))

        self.watcher.store.write(note)  # first, or a running detector would begin the same work
        suspects, line = ranked(loaded[1], snapshot, workers), threshold(loaded[1], self.watcher.policy)
        urgent = suspects["account"].clear()
        if line is not None and has_service:
            urgent = self._not_alerted(self._newcomers(suspects.filter(pl.col("score") >= line)["account"]))
            self.watcher.store.write(
                lambda tx: watchlist.add(tx, urgent.filter(~are_erased(tx, urgent)).to_list(), live=True)
            )
        self._queue(suspects["account"].filter(~suspects["account"].is_in(urgent.implode())))

    def _newcomers(self, ids: pl.Series) -> pl.Series:
        """Return those of these accounts that were not in the graph that the model before the current one learned."""
        with suppress(EnwalkError):  # That model may be damaged.
            for name in self.watcher.registry.catalog().promoted[-2:-1]:
                return ids.filter(self.watcher.registry.load(name).numbers(ids) < 0)
        return ids

    def _not_alerted(self, ids: pl.Series) -> pl.Series:
        found = self.watcher.store.read(lambda tx: alerts.find(tx, ids.to_list()))
        sent = [account for account, alert in found.items() if alert.outward]
        return ids.filter(~ids.is_in(sent)).head(min(MOST_SENT, self.watcher.policy.daily_budget or MOST_SENT))

    def _queue(self, ids: pl.Series) -> None:
        """Offer accounts to the review queue in this order, until it turns one away."""
        for start in range(0, len(ids), _AT_ONCE):
            done = self.watcher.score(ids[start : start + _AT_ONCE])
            if done is None or done.queue_is_full:
                return
