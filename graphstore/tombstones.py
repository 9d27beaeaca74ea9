"""The hashes that erased accounts leave behind, by which their ids are recognised without being stored."""

import re
from collections.abc import Iterable, Sequence
from hashlib import sha256

import numpy as np

from graphstore.columns import Array
from graphstore.store import Transaction

ERASED = "erased"
"""Hashes of the erased ids, which stay so that a replay does not bring the accounts back."""
ERASED_NAMES = "erased name"
"""Hashes of their ids and handles in lower case, which is how other accounts' mentions and links are compared."""

_FEWEST_DIGITS, _FEWEST_CHARACTERS = 7, 4
_WORD_PATTERNS = (
    re.compile(r"""[^\s"',;|<>()\[\]{}\\]+"""),
    re.compile(r"""[^\s"',;|<>()\[\]{}\\/?&=#]+"""),
    re.compile(r"[\w-]+"),
)
"""An id may be a whole address, one segment of an address, or one word of a segment."""


def tombstone(account: str) -> str:
    return sha256(account.encode()).hexdigest()[:32]


def are_erased(tx: Transaction, ids: Iterable[str], kind: str = ERASED) -> Array:
    """Return a mask of the ids that have a tombstone."""
    tombstones = list(map(tombstone, ids))
    found = tx.records.get(kind, tombstones)
    return np.array([each in found for each in tombstones], bool)


def hold_erased(tx: Transaction, groups: Sequence[set[str]], kind: str = ERASED) -> list[bool]:
    """Return, for each set of ids, whether any of them has a tombstone."""
    ids = list(set[str]().union(*groups))
    erased = {id for id, found in zip(ids, are_erased(tx, ids, kind), strict=True) if found}
    return [not erased.isdisjoint(group) for group in groups]


def folded(name: str) -> str:
    """Return an id, a handle or a mention in the form that `ERASED_NAMES` holds the hash of."""
    return name.removeprefix("@").lower()


def distinctive_words(text: str) -> set[str]:
    """Return the parts of a text that could be an id, and are too long to equal one by chance as "1" would."""
    words = {word.strip("@.:") for pattern in _WORD_PATTERNS for word in pattern.findall(text)}
    return {word for word in words if len(word) >= (_FEWEST_DIGITS if word.isdigit() else _FEWEST_CHARACTERS)}
