"""Keeps *tombstones*: hashes by which the ids of erased accounts are recognised without being stored."""

import os
import re
from collections.abc import Iterable
from hashlib import sha256

import numpy as np

from graphstore.columns import Array
from graphstore.store import PAGE_SIZE, Store, Transaction

_IDS = "erased"
"""The kind of record that holds the hashes of erased ids. They stay, so that a replay cannot bring an account back."""
_NAMES = "erased name"
"""The kind that holds the hashes of their ids and handles in lower case, as mentions and links are compared."""
_WRITERS, _WRITER_KEYS = "writer", [str(number) for number in range(64)]
"""These keys are only locked, never written. A writer takes one, so writers seldom wait for each other."""

_MIN_DIGITS, _MIN_CHARACTERS = 7, 4
_WORD_PATTERNS = (
    re.compile(r"""[^\s"',;|<>()\[\]{}\\]+"""),
    re.compile(r"""[^\s"',;|<>()\[\]{}\\/?&=#]+"""),
    re.compile(r"[\w-]+"),
)
"""An id may be a whole address, one segment of an address, or one word of a segment."""


def tombstone(account: str) -> str:
    """Return the hash that stands for an erased id."""
    return sha256(account.encode()).hexdigest()[:32]


def add_ids(tx: Transaction, ids: Iterable[str]) -> None:
    """Record that the accounts with these ids are erased."""
    tx.records.put(_IDS, dict.fromkeys(map(tombstone, ids), ""))


def add_names(tx: Transaction, names: Iterable[str]) -> None:
    """Record the ids or handles of erased accounts, so that mentions of them can be recognised."""
    tx.records.put(_NAMES, {_name_tombstone(name): "" for name in names})


def exist(tx: Transaction) -> bool:
    """Return whether any account has ever been erased."""
    return bool(tx.records.scan(_IDS, limit=1))


def delay_erasure(tx: Transaction) -> None:
    """Make `wait_for_writers` wait for this transaction, which is about to look for tombstones and then write ids."""
    tx.records.lock(_WRITERS, [_WRITER_KEYS[hash((os.getpid(), id(tx))) % len(_WRITER_KEYS)]])


def wait_for_writers(tx: Transaction) -> None:
    """Wait for the transactions that may have looked for tombstones before the newest were written."""
    tx.records.lock(_WRITERS, _WRITER_KEYS)


def read_all(store: Store) -> set[str]:
    """Return the tombstones of all erased accounts."""
    return {key for page in store.record_pages(_IDS, PAGE_SIZE) for key in page}


def are_erased(tx: Transaction, ids: Iterable[str]) -> Array:
    """Return a mask of the ids that have a tombstone."""
    hashes = list(map(tombstone, ids))
    found = tx.records.get(_IDS, hashes)
    return np.array([each in found for each in hashes], bool)


def erased_among(tx: Transaction, ids: set[str], words: set[str]) -> set[str]:
    """Return the ids that are erased, and the words that spell an erased account's id or handle in any case."""
    # An account that format 1 erased has only the hash of its exact id, so words are looked up among those too.
    spellings = {text: {tombstone(text)} for text in ids} | {w: {tombstone(w), _name_tombstone(w)} for w in words}
    found = tx.records.get(_IDS, list(set[str]().union(*spellings.values())))
    found |= tx.records.get(_NAMES, list(map(_name_tombstone, words)))
    return {text for text, hashes in spellings.items() if not hashes.isdisjoint(found)}


def distinctive_words(text: str) -> set[str]:
    """Return the parts of a text that could be an id, and are too long to equal one by chance as "1" would."""
    words = {word.strip("@.:") for pattern in _WORD_PATTERNS for word in pattern.findall(text)}
    return {word for word in words if len(word) >= (_MIN_DIGITS if word.isdigit() else _MIN_CHARACTERS)}


def _name_tombstone(name: str) -> str:
    return tombstone(name.removeprefix("@").lower())
