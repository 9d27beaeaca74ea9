"""Erasing accounts from everywhere. The graph notes each erased id, however it came, and `finish` does the rest."""

from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from threading import Event
from typing import TYPE_CHECKING

import polars as pl

from detector.registry.last_training import ask_for_training
from enwalk.alerting import alerts, history, outbox
from enwalk.output import leftovers
from enwalk.review import addresses, campaigns, events, spot_checks, verdicts
from graphstore.columns import as_ids
from graphstore.records import lifecycle
from graphstore.records.collection import METADATA
from graphstore.records.tombstones import tombstone
from graphstore.records.totals import TotalsUpdate
from graphstore.reducer import erasure
from graphstore.refresher import Refresher
from graphstore.runtime.drafts import locked
from graphstore.runtime.errors import UsageError
from graphstore.store import Transaction
from ingest.content import stored_lists
from ingest.loader import store_batches

if TYPE_CHECKING:
    from enwalk.project import Enwalk

_UNSCRUBBED = "unscrubbed"


@dataclass(frozen=True)
class ErasureResult:
    erased: int
    matched: int
    """Those that the graph held. The others are kept out from now on, too."""


def erase(project: "Enwalk", accounts: Iterable[str]) -> ErasureResult:
    typed = as_ids(accounts)
    if typed.is_empty():
        raise UsageError("There is no account to erase: name some.")
    ids = project.store.read(partial(addresses.resolve, ids=typed, unseen_too=True)).unique(maintain_order=True)
    # An address that has not been seen yet may arrive as it was typed or in lower case, so both are kept out.
    batch = events.about(pl.concat([ids, typed]).unique(maintain_order=True), "erased", type="erase")
    matched = len(project.store.read(lambda tx: tx.accounts(ids)))
    store_batches(project.store, [batch])
    finish(project)
    return ErasureResult(len(ids), matched)


def is_unfinished(tx: Transaction) -> bool:
    return bool(tx.records.scan(erasure.UNFINISHED.kind, limit=1)) or bool(tx.records.get(METADATA.kind, [_UNSCRUBBED]))


def finish(project: "Enwalk", stop: Event | None = None) -> None:
    """For every account that has been erased until now. If it is cut short, the next call goes on."""
    if project.store.read(is_unfinished):
        # One at a time in a home, so that no call returns while another still has a model half saved.
        with locked(home) if (home := project.settings.home).is_dir() else nullcontext():
            if project.store.read(is_unfinished):
                _finish(project, stop or Event())


def _finish(project: "Enwalk", stop: Event) -> None:
    store = project.store
    accounts, now = store.read(
        lambda tx: ({account for account, _ in tx.records.scan(erasure.UNFINISHED.kind, limit=10**9).items()}, tx.now())
    )
    with Refresher(store) as refresher:
        while store.read(partial(erasure.pending, before=now)):
            if stop.wait(0 if refresher.step() else 0.2):
                return
    # Wait for the writers that began before the erasure, since they may still keep a reject that names an account.
    store.write(lambda tx: TotalsUpdate(tx, exclusive=True).save())
    for forget in (
        alerts.forget,
        outbox.forget,
        spot_checks.forget,
        campaigns.forget,
        history.forget,
        lambda tx, accounts: stored_lists.remove_erased(tx),
    ):
        store.write(partial(forget, accounts=accounts))
    verdicts.forget(store, accounts)
    lifecycle.erase(store, accounts)
    promoted = len(project.models.stored_catalog().promoted)
    project.models.forget(set(map(tombstone, accounts)))
    if len(project.models.stored_catalog().promoted) < promoted:
        store.write(ask_for_training)
    leftovers.remove_all(project.settings.home)

    def strike_off(tx: Transaction) -> None:
        tx.records.put(erasure.UNFINISHED.kind, dict.fromkeys(accounts))
        tx.records.put(METADATA.kind, {_UNSCRUBBED: ""})

    store.write(strike_off)
    store.scrub()
    store.write(lambda tx: tx.records.put(METADATA.kind, {_UNSCRUBBED: None}))
