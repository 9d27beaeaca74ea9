"""Removes data for good: erased accounts, and whatever the retention settings say not to keep.

The reducer notes each erased id, however it came, and `finish` does the rest. Both erasure and retention reach every
collection of records through its declaration, so the modules that declare one must be imported here.
"""

from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from threading import Event

import polars as pl

from detector.registry.last_training import ask_for_training
from detector.registry.versions import Registry
from enwalk.alerting import alerts, history, outbox, policy  # noqa: F401
from enwalk.operations.ingestion import NEEDS_SCRUB, has_unfinished_erasure
from enwalk.output import leftovers
from enwalk.review import campaigns, spot_checks, verdicts  # noqa: F401
from enwalk.review.accounts import events_about, resolve
from enwalk.settings import Settings
from graphstore.accounts.state import decode_states
from graphstore.columns import DAY, UNDATED, as_ids
from graphstore.graph_reader import split_into_pages
from graphstore.records import lifecycle
from graphstore.records.tombstones import tombstone
from graphstore.records.totals import TotalsUpdate
from graphstore.reducer.erasure import UNFINISHED, pending_sweeps
from graphstore.refresher import Refresher
from graphstore.runtime.errors import UsageError
from graphstore.runtime.files import file_lock
from graphstore.store import Store, Transaction
from ingest.loader import store_batches


@dataclass(frozen=True)
class ErasureResult:
    """Says what `Enwalk.erase` did."""

    erased: int
    matched: int
    """The accounts that the graph held. The others are kept out from now on, too."""


def erase(store: Store, settings: Settings, accounts: Iterable[str]) -> ErasureResult:
    """Erase these accounts, and return once they are gone from everywhere."""
    typed = as_ids(accounts)
    if typed.is_empty():
        raise UsageError("There is no account to erase: name some.")
    ids = resolve(store, typed, unseen_too=True).unique(maintain_order=True)
    # An address that has not been seen yet may arrive as it was typed or in lower case, so both are kept out.
    batch = events_about(pl.concat([ids, typed]).unique(maintain_order=True), "erased", type="erase")
    matched = len(store.read(lambda tx: tx.accounts(ids)))
    store_batches(store, [batch])
    finish(store, settings)
    return ErasureResult(len(ids), matched)


def finish(store: Store, settings: Settings, stop: Event | None = None) -> None:
    """Finish the erasure of every account that has been erased until now. If this is cut short, the next call goes on."""
    # One runs at a time in a home, so that no call returns while another still has a model half saved.
    with file_lock(settings.home) if settings.home.is_dir() else nullcontext():
        if store.read(has_unfinished_erasure):
            _finish(store, settings, stop or Event())


def apply_retention(store: Store, settings: Settings, now: int, stop: Event) -> None:
    """Delete what is older than the keep_…_days settings allow. No count, edge, label or score depends on any of it."""
    cutoffs = {name: now - int(days * DAY) for name, days in settings if name.startswith("keep_") and days}
    if "keep_alerts_days" in cutoffs:
        alerts.update_all_statuses(store)
    lifecycle.expire(store, cutoffs, now)
    if "keep_text_days" in cutoffs:
        _drop_old_text(store, cutoffs["keep_text_days"], stop)


def _finish(store: Store, settings: Settings, stop: Event) -> None:
    accounts, now = store.read(lambda tx: (list(UNFINISHED.all(tx)), tx.now()))
    with Refresher(store) as refresher:
        while store.read(partial(pending_sweeps, before=now)):
            if stop.wait(0 if refresher.step() else 0.2):
                return
    # Wait for the writers that began before the erasure, since they may still store a record that names an account.
    store.write(lambda tx: TotalsUpdate(tx, exclusive=True).save())
    lifecycle.erase(store, accounts)
    registry = Registry(store, settings.models_folder)
    promoted = len(registry.stored_catalog().promoted)
    registry.redact_accounts(set(map(tombstone, accounts)))
    if len(registry.stored_catalog().promoted) < promoted:  # A model that could not be read has been deleted.
        store.write(ask_for_training)
    leftovers.remove_all(settings.home)

    def mark_done(tx: Transaction) -> None:
        UNFINISHED.delete(tx, accounts)
        NEEDS_SCRUB.put(tx, "")

    store.write(mark_done)
    store.scrub()
    store.write(lambda tx: NEEDS_SCRUB.put(tx, None))


def _drop_old_text(store: Store, cutoff: int, stop: Event) -> None:
    """Remove the text of older tweets. Their counts, marks and links stay, and a replay does not bring the text back."""

    def drop(tx: Transaction, ids: pl.Series) -> None:
        tx.lock(ids.sort())
        tx.drop_text(ids, cutoff)

    for page in store.account_pages(1_000):
        state = decode_states(page)
        has_old = (state["first_tweet"] != UNDATED) & (state["first_tweet"] < cutoff)
        for ids in split_into_pages(page["id"].filter(has_old), state["tweets"][has_old]):
            if stop.is_set():
                return
            store.write(partial(drop, ids=ids))
