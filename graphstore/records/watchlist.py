"""Keeps the *watchlist*: the queue of new and changed accounts that wait for a detector to score them.

Accounts are queued in the same transaction as their events. While a detector reads the list, each batch adds entries.
While none does, the list holds an account at most once, and a backlog is not listed at all: the next detector scans the
whole graph instead.
"""

import secrets

import msgspec
import numpy as np

from graphstore.accounts.state import Accounts
from graphstore.columns import Array
from graphstore.records.collection import METADATA, RecordCollection, Singleton
from graphstore.store import Transaction

_LEVEL_RATIO = 1.1
_MAX_ACCOUNTS = 2_000
_READ_UNTIL = Singleton(METADATA, "watched")
"""The time until which a detector counts as reading the list. It is empty before the first, and absent with no list."""
_SCANNED_WITH = Singleton(METADATA, "scanned with")
_HEARTBEAT_MICROSECONDS = 60_000_000
_SINGLE_PREFIX = "0 ~"
"""The key of an entry for a single account starts with this. Those sort after the live batches and before the backlog."""


class Entry(msgspec.Struct):
    """An entry holds some accounts that wait to be scored, and the time at which they were queued."""

    accounts: list[str]
    time: int
    live: bool
    """This is false if the events were a backlog."""


def _without(entry: Entry, erased: set[str]) -> Entry | None:
    """Return the entry without the erased accounts, or None if it has no others."""
    accounts = [account for account in entry.accounts if account not in erased]
    return Entry(accounts, entry.time, entry.live) if accounts else None


WATCHLIST = RecordCollection("to score", Entry, accounts=lambda _, entry: entry.accounts, redact=_without)


def levels(accounts: Accounts) -> Array:
    """Return a row for each account, which changes with its label, or when one of its counts changes by a tenth.

    An account is queued when its row changes, so a hub is seldom scored again.
    """
    state = accounts.state
    counts = [
        accounts.followers,
        accounts.following,
        *(state[name] for name in ("tweets", "fraud_tweets", "unfollows")),
    ]
    steps = np.floor(np.log1p(np.column_stack(counts).clip(0)) / np.log(_LEVEL_RATIO))
    return np.column_stack([steps, state["label"], state["label_time"], state["has_profile"]])


def enable(tx: Transaction) -> None:
    """Keep the watchlist from now on. A store that no service has run on keeps none."""
    if not is_enabled(tx):
        _READ_UNTIL.put(tx, "")


def is_enabled(tx: Transaction) -> bool:
    """Return whether the store keeps a watchlist."""
    return _READ_UNTIL.get(tx) is not None


def record_reader(tx: Transaction) -> None:
    """Record that a detector is working through the list. That holds for a minute."""
    _READ_UNTIL.put(tx, str(tx.now() + _HEARTBEAT_MICROSECONDS))


def has_reader(tx: Transaction) -> bool:
    """Return whether a detector is working through the list."""
    return int(_READ_UNTIL.get(tx) or 0) > tx.now()


def record_scan(tx: Transaction, model: str) -> None:
    """Record that this model has scored every account that is not on the list."""
    _SCANNED_WITH.put(tx, model)


def scanned_with(tx: Transaction) -> str | None:
    """Return the model that has scored every account that is not on the list, or None if a scan is needed."""
    return _SCANNED_WITH.get(tx)


def add(tx: Transaction, accounts: list[str], live: bool, check_erased: bool = True) -> None:
    """Queue these accounts. `live` is false for a backlog, and `check_erased` is as in `RecordCollection.put`."""
    if not accounts or not (metadata := METADATA.get(tx, [_READ_UNTIL.key, _SCANNED_WITH.key])):
        return
    now, entries = tx.now(), {}
    if int(metadata.get(_READ_UNTIL.key) or 0) > now:
        for first in range(0, len(accounts), _MAX_ACCOUNTS):
            # Live entries sort first, so that a backlog never delays an alert.
            key = f"{int(not live)} {now} {secrets.token_hex(4)}"
            entries[key] = Entry(accounts[first : first + _MAX_ACCOUNTS], now, live)
    elif live and _READ_UNTIL.key in metadata:
        entries = {_SINGLE_PREFIX + account: Entry([account], now, live) for account in accounts}
    elif _SCANNED_WITH.key in metadata:
        _SCANNED_WITH.put(tx, None)
    WATCHLIST.put(tx, entries, check_erased)


def next_entries(tx: Transaction) -> dict[str, Entry]:
    """Return the next entries to score, by key. They are all live or all backlog, and bounded in size together."""
    page = WATCHLIST.scan(tx, limit=50)
    if next(iter(page), "").startswith(_SINGLE_PREFIX):
        page = WATCHLIST.scan(tx, _SINGLE_PREFIX, limit=_MAX_ACCOUNTS)
    entries: dict[str, Entry] = {}
    size = 0
    for key, value in page.items():
        if entries and (size >= _MAX_ACCOUNTS or key[0] != next(iter(entries))[0]):
            break
        entries[key] = value
        size += len(value.accounts)
    return entries


def remove(tx: Transaction, entries: dict[str, Entry]) -> None:
    """Remove entries that have been scored, except that of an account which has moved again since it was read."""
    single = WATCHLIST.get(tx, [key for key in entries if key.startswith(_SINGLE_PREFIX)], lock=True)
    renewed = {key for key, value in single.items() if value != entries[key]}
    WATCHLIST.delete(tx, entries.keys() - renewed)
