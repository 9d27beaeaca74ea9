"""Ageing out what the settings say not to keep. No count, edge, label or score depends on any of it."""

from functools import partial
from threading import Event

import polars as pl

from enwalk.erasure import discard_rejects
from enwalk.review import alerts, history, outbox
from enwalk.settings import Settings
from graphstore import rejects
from graphstore.accounts import states
from graphstore.batch import Reject
from graphstore.census import in_pages
from graphstore.columns import DAY, UNDATED
from graphstore.store import Store, Transaction

SEEN = "reject seen"
"""A reject has no time of its own, so its age counts from the first pass that saw it."""


def is_set(settings: Settings) -> bool:
    return any(value for name, value in settings if name.startswith("keep_"))


def age_out(store: Store, settings: Settings, now: int, stop: Event) -> None:
    def before(days: float) -> int:
        return now - int(days * DAY)

    if settings.keep_scores_days:
        history.age_out(store, before(settings.keep_scores_days))
    if settings.keep_alerts_days:
        _alerts(store, before(settings.keep_alerts_days))
    if settings.keep_rejects_days:
        _rejects(store, before(settings.keep_rejects_days), now)
    if settings.keep_text_days:
        _text(store, before(settings.keep_text_days), stop)


def _text(store: Store, before: int, stop: Event) -> None:
    """As after a delete, a tweet's counts, marks and links stay, and reading it again does not bring the text back."""

    def drop(tx: Transaction, ids: pl.Series) -> None:
        tx.lock(ids.sort())
        tx.drop_text(ids, before)

    for page in store.account_pages(1_000):
        state = states(page)
        old = (state["first_tweet"] != UNDATED) & (state["first_tweet"] < before)
        for ids in in_pages(page["id"].filter(old), state["tweets"][old]):
            if stop.is_set():
                return
            store.write(partial(drop, ids=ids))


def _alerts(store: Store, before: int) -> None:
    """Those that were sent or reviewed. One that only waits in the review queue has been seen by nobody, and stays."""

    def remove(tx: Transaction, accounts: list[str]) -> None:
        found = alerts.statuses(tx, alerts.find(tx, accounts).values())
        old = [alert.account for alert, status in found if alert.time < before and status != "queued"]
        alerts.remove(tx, old)
        tx.records.put(outbox.WITHHELD, dict.fromkeys(old))

    for page in store.record_pages(alerts.ALERTS):
        if old := [account for account, value in page.items() if alerts.decoded(value).time < before]:
            store.write(partial(remove, accounts=old))


def _rejects(store: Store, before: int, now: int) -> None:
    def are_old(page: list[Reject]) -> list[bool]:
        keys = list(map(rejects.key_of, page))
        seen = store.read(lambda tx: tx.records.get(SEEN, keys))
        store.write(lambda tx: tx.records.put(SEEN, {key: str(now) for key in keys if key not in seen}))
        return [int(seen.get(key, now)) < before for key in keys]

    def prune(tx: Transaction, keys: list[str]) -> None:
        tx.records.put(SEEN, dict.fromkeys(keys - tx.records.get(rejects.REJECTS, keys).keys()))

    discard_rejects(store, are_old)
    for page in store.record_pages(SEEN):
        store.write(partial(prune, keys=list(page)))
