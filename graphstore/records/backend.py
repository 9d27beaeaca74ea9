"""This module defines how a back end stores records: as text values under a kind and a key.

Records are read and written in the same transactions as the graph. `RecordCollection` gives them types and indexes.
"""

from collections.abc import Mapping, Sequence
from typing import Protocol

PAGE_SIZE = 5_000
"""How many records a scan returns by default."""


class RecordBackend(Protocol):
    """A record back end reads and writes the records of one transaction."""

    def get(self, kind: str, keys: Sequence[str]) -> dict[str, str]:
        """Return the values of those keys that have one."""

    def lock(self, kind: str, keys: Sequence[str]) -> dict[str, str]:
        """Return what `get` does, and keep other transactions from these keys, present or not, until this one ends."""

    def put(self, kind: str, values: Mapping[str, str | None]) -> None:
        """Write each value, or remove the record where the value is None."""

    def scan(self, kind: str, prefix: str = "", after: str | None = None, limit: int = PAGE_SIZE) -> dict[str, str]:
        """Return the first records past the key `after` whose keys start with `prefix`, in the back end's order."""

    def kinds(self) -> list[str]:
        """Return every kind that has a record."""


def account_key(account: str, name: str = "") -> str:
    """Return a key that belongs to an account. Without a name, it is a prefix of that account's keys and no other's."""
    return f"{len(account)}:{account}{name}"
