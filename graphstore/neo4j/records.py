"""Stores records in Neo4j. Each is a node whose key is the kind, a colon and the record's own key.

Only a node can be locked, so an absent key is locked by making a *placeholder*: a node without a value, which is no
record. Its key may hold an erased account's id, and no scan would find it, so it is removed before the commit.

If a node is deleted while a statement waits for its lock, Neo4j raises nothing, and drops what is written to it. So the
statements that lock or write report the nodes that still exist, and a missing one is a `Conflict`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from graphstore.store import PAGE_SIZE, Conflict, RecordBackend

_MAX_TEXT = "\U0010ffff" * 4
"""This sorts after any text that follows a prefix."""

_GET = """UNWIND $keys AS key MATCH (r:EnwalkRecord {key: key})
          WHERE r.value IS NOT NULL RETURN collect(r.key), collect(r.value)"""
_MERGE = "UNWIND range(0, size($keys) - 1) AS i MERGE (r:EnwalkRecord {key: $keys[i]})"
_UNDELETED = "WITH collect(r) AS nodes UNWIND nodes AS n WITH n WHERE n.key IS NOT NULL"
_LOCK = (
    f"{_MERGE} SET r.lock = true REMOVE r.lock {_UNDELETED} RETURN collect(n.key), collect(coalesce(n.value, false))"
)
_PUT = f"{_MERGE} SET r.value = $values[i] {_UNDELETED} RETURN count(n)"
_REMOVE = "UNWIND $keys AS key MATCH (r:EnwalkRecord {key: key}) DELETE r"
_SCAN = """MATCH (r:EnwalkRecord) USING INDEX SEEK r:EnwalkRecord(key)
           WHERE r.key >= $start AND r.key < $end AND r.key <> $skipped AND r.value IS NOT NULL
           WITH r ORDER BY r.key LIMIT $limit RETURN collect(r.key), collect(r.value)"""


class Neo4jRecords(RecordBackend):
    """Reads and writes the records of a Neo4j transaction, as `RecordBackend` describes.

    Keys are locked in sorted order, so that writers seldom deadlock.
    """

    def __init__(self, query: Callable[..., list[Any]]) -> None:
        self._query = query
        self._placeholders: set[str] = set()

    def get(self, kind: str, keys: Sequence[str]) -> dict[str, str]:
        return self._read(kind, _GET, keys=_node_keys(kind, keys)) if keys else {}

    def lock(self, kind: str, keys: Sequence[str]) -> dict[str, str]:
        wanted = sorted(set(_node_keys(kind, keys)) - self._placeholders)
        locked = self._read(kind, _LOCK, keys=wanted) if wanted else {}
        if len(locked) < len(wanted):
            raise Conflict
        records = {key: value for key, value in locked.items() if isinstance(value, str)}
        self._placeholders.update(_node_keys(kind, locked.keys() - records.keys()))
        return records

    def put(self, kind: str, values: Mapping[str, str | None]) -> None:
        if written := sorted(key for key, value in values.items() if value is not None):
            (count,) = self._query(_PUT, keys=_node_keys(kind, written), values=[values[key] for key in written])
            if count < len(written):
                raise Conflict
        if removed := sorted(key for key, value in values.items() if value is None):
            self._query(_REMOVE, keys=_node_keys(kind, removed))
        self._placeholders.difference_update(_node_keys(kind, values))

    def remove_placeholders(self) -> None:
        """Remove the nodes of the absent keys that were locked and not written. Call this last in a transaction."""
        if self._placeholders:
            self._query(_REMOVE, keys=sorted(self._placeholders))

    def scan(self, kind: str, prefix: str = "", after: str | None = None, limit: int = PAGE_SIZE) -> dict[str, str]:
        start, end = _node_keys(kind, [max(prefix, after or ""), prefix + _MAX_TEXT])
        skipped = "" if after is None else f"{kind}:{after}"
        return self._read(kind, _SCAN, start=start, end=end, skipped=skipped, limit=limit)

    def kinds(self) -> list[str]:
        kinds, start = [], ""
        while keys := self._query(_SCAN, start=start, end=_MAX_TEXT, skipped="", limit=1)[0]:
            kinds.append(keys[0].partition(":")[0])
            start = f"{kinds[-1]};"  # A semicolon is the character after the colon.
        return kinds

    def _read(self, kind: str, statement: str, **parameters: object) -> dict[str, str]:
        keys, values = self._query(statement, **parameters)
        return {key[len(kind) + 1 :]: value for key, value in zip(keys, values, strict=True)}


def _node_keys(kind: str, keys: Iterable[str]) -> list[str]:
    return [f"{kind}:{key}" for key in keys]
