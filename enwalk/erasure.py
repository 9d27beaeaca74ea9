"""Erasing accounts from everywhere. The graph notes each erased id, however it came, and `finish` does the rest."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from threading import Event
from typing import TYPE_CHECKING

import msgspec
import polars as pl

from enwalk import leftovers
from enwalk.last_run import ask_for_training
from enwalk.review import addresses, alerts, campaigns, events, history, outbox, spot_checks, verdicts
from graphstore import marking, rejects, watchlist
from graphstore.batch import Reject
from graphstore.columns import as_ids
from graphstore.drafts import locked
from graphstore.errors import WrongCall
from graphstore.reducer import erasure
from graphstore.refresher import Refresher
from graphstore.reject_accounts import accounts_named
from graphstore.store import ABOUT, Store, Transaction
from graphstore.tombstones import distinctive_words, folded, tombstone
from graphstore.totals import Ledger
from ingest import editions
from ingest.content import WORD_LISTS
from ingest.loader import store_batches

if TYPE_CHECKING:
    from enwalk.project import Enwalk

_UNSCRUBBED = "unscrubbed"


@dataclass(frozen=True)
class Erased:
    erased: int
    matched: int
    """Those that the graph held. The others are kept out from now on, too."""


def erase(project: "Enwalk", accounts: Iterable[str]) -> Erased:
    typed = as_ids(accounts)
    if typed.is_empty():
        raise WrongCall("There is no account to erase: name some.")
    ids = project.store.read(partial(addresses.resolve, ids=typed, unseen_too=True)).unique(maintain_order=True)
    # An address that has not been seen yet may arrive as it was typed or in lower case, so both are kept out.
    batch = events.about(pl.concat([ids, typed]).unique(maintain_order=True), "erased", type="erase")
    matched = len(project.store.read(lambda tx: tx.accounts(ids)))
    store_batches(project.store, [batch])
    finish(project)
    return Erased(len(ids), matched)


def is_unfinished(tx: Transaction) -> bool:
    return tx.records.any(erasure.UNFORGOTTEN) or bool(tx.records.get(ABOUT, [_UNSCRUBBED]))


def finish(project: "Enwalk", stop: Event | None = None) -> None:
    """For every account that has been erased until now. If it is cut short, the next call goes on."""
    if project.store.read(is_unfinished):
        # One at a time in a home, so that no call returns while another still has a model half saved.
        with locked(home) if (home := project.settings.home).is_dir() else nullcontext():
            if project.store.read(is_unfinished):
                _finish(project, stop or Event())


def _finish(project: "Enwalk", stop: Event) -> None:
    store = project.store
    accounts, now = store.read(lambda tx: ({account for account, _ in tx.records.each(erasure.UNFORGOTTEN)}, tx.now()))
    with Refresher(store) as refresher:
        while store.read(partial(erasure.pending, before=now)):
            if stop.wait(0 if refresher.step() else 0.2):
                return
    # Wait for the writers that began before the erasure, since they may still keep a reject that names an account.
    store.write(lambda tx: Ledger(tx, exclusive=True).save())
    for forget in (
        alerts.forget,
        outbox.forget,
        spot_checks.forget,
        campaigns.forget,
        history.forget,
        _leave_service_lists,
    ):
        store.write(partial(forget, accounts=accounts))
    verdicts.forget(store, accounts)
    for kind in (watchlist.WATCHLIST, marking.LATE):
        _leave_lists(store, kind, accounts)
    if accounts:
        discard_rejects(store, lambda page: [not accounts.isdisjoint(accounts_named(reject)) for reject in page])
    promoted = len(project.models.stored_shelf().promoted)
    project.models.forget(set(map(tombstone, accounts)))
    if len(project.models.stored_shelf().promoted) < promoted:
        store.write(ask_for_training)
    leftovers.remove_all(project.settings.home)

    def strike_off(tx: Transaction) -> None:
        tx.records.put(erasure.UNFORGOTTEN, dict.fromkeys(accounts))
        tx.records.put(ABOUT, {_UNSCRUBBED: ""})

    store.write(strike_off)
    store.scrub()
    store.write(lambda tx: tx.records.put(ABOUT, {_UNSCRUBBED: None}))


def discard_rejects(store: Store, chosen: Callable[[list[Reject]], Iterable[bool]]) -> None:
    def discard(tx: Transaction, some: list[Reject]) -> None:
        ledger = Ledger(tx)
        ledger.add(rejected=-rejects.forget(tx, some))
        ledger.save()

    for page in rejects.pages(store):
        if some := [reject for reject, goes in zip(page, chosen(page), strict=True) if goes]:
            store.write(partial(discard, some=some))


def _leave_service_lists(tx: Transaction, accounts: set[str]) -> None:
    """Drop the links that hold an erased id from what reputation services have listed.

    If another account has posted such a link, the next lookup lists it again.
    """
    names = set(map(folded, accounts))
    for service in set(editions.names(tx)) - {editions.BLOCKLIST, *WORD_LISTS}:
        entries = editions.entries(tx, service)
        if naming := {entry for entry in entries if not names.isdisjoint(distinctive_words(entry.lower()))}:
            editions.amend(tx, service, set(), naming)


def _leave_lists(store: Store, kind: str, accounts: set[str]) -> None:
    """Records of work that waits: each is a list of ids, or holds one as `accounts`."""

    def without(value: str) -> str | None:
        record = msgspec.json.decode(value)
        ids = record["accounts"] if isinstance(record, dict) else record
        if accounts.isdisjoint(ids):
            return value
        ids[:] = [account for account in ids if account not in accounts]
        return msgspec.json.encode(record).decode() if ids else None

    def leave(tx: Transaction, keys: list[str]) -> None:
        tx.records.put(kind, {key: without(value) for key, value in tx.records.lock(kind, keys).items()})

    for page in store.record_pages(kind, 100):
        if keys := [key for key, value in page.items() if without(value) != value]:
            store.write(partial(leave, keys=keys))
