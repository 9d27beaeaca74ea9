"""The accounts that are new or whose behaviour has moved, queued with their batch for a detector to score."""

import secrets
from collections.abc import Iterable

import msgspec
import numpy as np

from graphstore.accounts import Accounts
from graphstore.columns import Array
from graphstore.store import ABOUT, Transaction

WATCHLIST = "to score"

_GROWTH = 1.1
_PER_ENTRY = 2_000


class Entry(msgspec.Struct):
    accounts: list[str]
    time: int
    live: bool
    """False if the events were a backlog."""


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
    """Until a detector has asked for it, no list is kept, since nothing would ever empty it."""
    tx.records.put(ABOUT, {"watched": ""})


def is_kept(tx: Transaction) -> bool:
    return bool(tx.records.get(ABOUT, ["watched"]))


def add(tx: Transaction, accounts: list[str], live: bool) -> None:
    if accounts and is_kept(tx):
        now = tx.now()
        entries = (Entry(accounts[at : at + _PER_ENTRY], now, live) for at in range(0, len(accounts), _PER_ENTRY))
        # Live entries sort first, so that a backlog never delays an alert.
        keys = (f"{int(not live)} {now} {secrets.token_hex(4)}" for _ in accounts)
        tx.records.put(
            WATCHLIST, {key: msgspec.json.encode(entry).decode() for key, entry in zip(keys, entries, strict=False)}
        )


def oldest(tx: Transaction) -> dict[str, Entry]:
    """The next entries, all live or all not, and of bounded size together."""
    taken: dict[str, Entry] = {}
    size = 0
    for key, value in tx.records.scan(WATCHLIST, limit=50).items():
        if taken and (size >= _PER_ENTRY or key[0] != next(iter(taken))[0]):
            break
        taken[key] = msgspec.json.decode(value, type=Entry)
        size += len(taken[key].accounts)
    return taken


def strike_off(tx: Transaction, keys: Iterable[str]) -> None:
    tx.records.put(WATCHLIST, dict.fromkeys(keys))
