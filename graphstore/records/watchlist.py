"""The accounts that are new or whose behaviour has moved, queued with their batch for a detector to score.

While a detector reads the list, each batch adds an entry. While none does, the list holds an account at most once, and
a backlog is not listed at all: the next detector scores the whole graph instead.
"""

import secrets

import msgspec
import numpy as np

from graphstore.accounts.state import Accounts
from graphstore.columns import Array
from graphstore.records.collection import METADATA, RecordCollection, Singleton
from graphstore.store import Transaction

_GROWTH = 1.1
_PER_ENTRY = 2_000
_READ_UNTIL = Singleton(METADATA, "watched")
_SCANNED_WITH = Singleton(METADATA, "scanned with")
_READER_TERM = 60_000_000
_OF_ONE_ACCOUNT = "0 ~"
"""Starts the key of an entry for a single account. Those sort after the live batches and before the backlog."""


class Entry(msgspec.Struct):
    accounts: list[str]
    time: int
    live: bool
    """False if the events were a backlog."""


def _without(entry: Entry, erased: set[str]) -> Entry | None:
    accounts = [account for account in entry.accounts if account not in erased]
    return Entry(accounts, entry.time, entry.live) if accounts else None


WATCHLIST = RecordCollection("to score", Entry, accounts=lambda _, entry: entry.accounts, redact=_without)


def levels(accounts: Accounts) -> Array:
    """A row for each account, which changes when a count grows or shrinks by a tenth. So hubs seldom move."""
    state = accounts.state
    counts = [
        accounts.followers,
        accounts.following,
        *(state[name] for name in ("tweets", "fraud_tweets", "unfollows")),
    ]
    steps = np.floor(np.log1p(np.column_stack(counts).clip(0)) / np.log(_GROWTH))
    return np.column_stack([steps, state["label"], state["label_time"], state["has_profile"]])


def start(tx: Transaction) -> None:
    """Keep the list from now on. A store that no service has run on keeps none."""
    if not is_kept(tx):
        _READ_UNTIL.put(tx, "")


def is_kept(tx: Transaction) -> bool:
    return _READ_UNTIL.get(tx) is not None


def note_reader(tx: Transaction) -> None:
    """Say that a detector is working through the list. That holds for a minute."""
    _READ_UNTIL.put(tx, str(tx.now() + _READER_TERM))


def is_read(tx: Transaction) -> bool:
    return int(_READ_UNTIL.get(tx) or 0) > tx.now()


def note_scan(tx: Transaction, model: str) -> None:
    """Say that every account that is not on the list has been scored by this model."""
    _SCANNED_WITH.put(tx, model)


def scanned_with(tx: Transaction) -> str | None:
    return _SCANNED_WITH.get(tx)


def add(tx: Transaction, accounts: list[str], live: bool, check_erased: bool = True) -> None:
    if not accounts or not (about := METADATA.get(tx, [_READ_UNTIL.key, _SCANNED_WITH.key])):
        return
    now, entries = tx.now(), {}
    if int(about.get(_READ_UNTIL.key) or 0) > now:
        for at in range(0, len(accounts), _PER_ENTRY):
            # Live entries sort first, so that a backlog never delays an alert.
            entries[f"{int(not live)} {now} {secrets.token_hex(4)}"] = Entry(accounts[at : at + _PER_ENTRY], now, live)
    elif live and _READ_UNTIL.key in about:
        entries = {_OF_ONE_ACCOUNT + account: Entry([account], now, live) for account in accounts}
    elif _SCANNED_WITH.key in about:
        _SCANNED_WITH.put(tx, None)
    WATCHLIST.put(tx, entries, check_erased)


def oldest(tx: Transaction) -> dict[str, Entry]:
    """The next entries, all live or all not, and of bounded size together."""
    page = WATCHLIST.scan(tx, limit=50)
    if next(iter(page), "").startswith(_OF_ONE_ACCOUNT):
        page = WATCHLIST.scan(tx, _OF_ONE_ACCOUNT, limit=_PER_ENTRY)
    taken: dict[str, Entry] = {}
    size = 0
    for key, value in page.items():
        if taken and (size >= _PER_ENTRY or key[0] != next(iter(taken))[0]):
            break
        taken[key] = value
        size += len(taken[key].accounts)
    return taken


def remove(tx: Transaction, entries: dict[str, Entry]) -> None:
    """Remove entries that have been scored, except that of an account which has moved again since it was read."""
    single = WATCHLIST.get(tx, [key for key in entries if key.startswith(_OF_ONE_ACCOUNT)], lock=True)
    renewed = {key for key, value in single.items() if value != entries[key]}
    WATCHLIST.delete(tx, entries.keys() - renewed)
