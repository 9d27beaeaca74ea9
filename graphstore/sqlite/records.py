"""Stores records in SQLite, as the rows of one table."""

import sqlite3
from collections.abc import Mapping, Sequence

import msgspec

from graphstore.store import PAGE_SIZE, RecordBackend


class SqliteRecords(RecordBackend):
    """Reads and writes the records of a SQLite transaction, as `RecordBackend` describes."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def get(self, kind: str, keys: Sequence[str]) -> dict[str, str]:
        sql = "SELECT r.key, r.value FROM json_each(?) j CROSS JOIN records r ON r.kind = ? AND r.key = j.value"
        return dict(self._db.execute(sql, (msgspec.json.encode(keys).decode(), kind)))

    def lock(self, kind: str, keys: Sequence[str]) -> dict[str, str]:
        return self.get(kind, keys)  # A writer holds the whole file.

    def put(self, kind: str, values: Mapping[str, str | None]) -> None:
        written = [(kind, key, value) for key, value in values.items() if value is not None]
        self._db.executemany("INSERT OR REPLACE INTO records VALUES (?, ?, ?)", written)
        removed = [(kind, key) for key, value in values.items() if value is None]
        self._db.executemany("DELETE FROM records WHERE kind = ? AND key = ?", removed)

    def scan(self, kind: str, prefix: str = "", after: str | None = None, limit: int = PAGE_SIZE) -> dict[str, str]:
        # No UTF-8 text holds the byte ff, so this bound is just past every key with the prefix.
        sql = """SELECT key, value FROM records WHERE kind = ? AND key >= ? AND key IS NOT ? AND key < ? || x'ff'
                 ORDER BY key LIMIT ?"""
        return dict(self._db.execute(sql, (kind, max(prefix, after or ""), after, prefix, limit)))

    def kinds(self) -> list[str]:
        return [kind for (kind,) in self._db.execute("SELECT DISTINCT kind FROM records")]
