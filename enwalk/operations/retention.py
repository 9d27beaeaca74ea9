"""Ageing out what the settings say not to keep. No count, edge, label or score depends on any of it."""

from functools import partial
from threading import Event

import polars as pl

from enwalk.alerting import alerts, history, outbox
from enwalk.settings import Settings
from graphstore.accounts.state import states
from graphstore.columns import DAY, UNDATED
from graphstore.graph_reader import in_pages
from graphstore.records import lifecycle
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
        lifecycle.expire(store, {"keep_rejects_days": before(settings.keep_rejects_days)}, now)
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
