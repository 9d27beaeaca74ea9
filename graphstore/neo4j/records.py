"""This module stores records in Neo4j. Each is a node whose key is the kind, a colon and the record's own key."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from graphstore.records.backend import PAGE_SIZE, RecordBackend

_MAX_TEXT = "\U0010ffff" * 4
"""This sorts after any text that follows a prefix."""

_RETURN = "WITH r WHERE r.value IS NOT NULL RETURN collect(r.key), collect(r.value)"
_GET = f"UNWIND $keys AS key MATCH (r:EnwalkRecord {{key: key}}) {_RETURN}"
# An absent key is locked by making its node. That has no value, and so is no record until it is written.
_LOCK = f"UNWIND $keys AS key MERGE (r:EnwalkRecord {{key: key}}) SET r.lock = true REMOVE r.lock {_RETURN}"
_PUT = "UNWIND range(0, size($keys) - 1) AS i MERGE (r:EnwalkRecord {key: $keys[i]}) SET r.value = $values[i]"
_REMOVE = "UNWIND $keys AS key MATCH (r:EnwalkRecord {key: key}) DELETE r"
_SCAN = """MATCH (r:EnwalkRecord) USING INDEX SEEK r:EnwalkRecord(key)
           WHERE r.key >= $start AND r.key < $end AND r.key <> $skipped AND r.value IS NOT NULL
           WITH r ORDER BY r.key LIMIT $limit RETURN collect(r.key), collect(r.value)"""


class Neo4jRecords(RecordBackend):
    """This class reads and writes the records of a Neo4j transaction, as `RecordBackend` describes.

    Keys are locked in sorted order, so that writers seldom deadlock.
    """

    def __init__(self, query: Callable[..., list[Any]]) -> None:
        self._query = query

    def get(self, kind: str, keys: Sequence[str]) -> dict[str, str]:
        return self._read(kind, _GET, keys=_node_keys(kind, keys)) if keys else {}

    def lock(self, kind: str, keys: Sequence[str]) -> dict[str, str]:
        return self._read(kind, _LOCK, keys=_node_keys(kind, sorted(keys))) if keys else {}

    def put(self, kind: str, values: Mapping[str, str | None]) -> None:
        if written := sorted(key for key, value in values.items() if value is not None):
            self._query(_PUT, keys=_node_keys(kind, written), values=[values[key] for key in written])
        if removed := sorted(key for key, value in values.items() if value is None):
            self._query(_REMOVE, keys=_node_keys(kind, removed))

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


def _node_keys(kind: str, keys: Sequence[str]) -> list[str]:
    return [f"{kind}:{key}" for key in keys]
