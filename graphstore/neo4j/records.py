"""Records in Neo4j: one node each, whose key is the kind, a colon and the record's own key."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from graphstore.neo4j import cypher
from graphstore.records.backend import PAGE, RecordBackend

_LAST = "\U0010ffff" * 4
"""Sorts after any text that follows a prefix."""


class Neo4jRecords(RecordBackend):
    def __init__(self, ask: Callable[..., list[Any]]) -> None:
        self._ask = ask

    def get(self, kind: str, keys: Sequence[str]) -> dict[str, str]:
        return self._found(kind, cypher.GET_RECORDS, keys=_full(kind, keys)) if keys else {}

    def lock(self, kind: str, keys: Sequence[str]) -> dict[str, str]:
        # An absent key is locked by making its node, which has no value and so is no record.
        return self._found(kind, cypher.LOCK_RECORDS, keys=_full(kind, sorted(keys))) if keys else {}

    def put(self, kind: str, values: Mapping[str, str | None]) -> None:
        if written := sorted(key for key, value in values.items() if value is not None):
            self._ask(cypher.PUT_RECORDS, keys=_full(kind, written), values=[values[key] for key in written])
        if removed := sorted(key for key, value in values.items() if value is None):
            self._ask(cypher.REMOVE_RECORDS, keys=_full(kind, removed))

    def scan(self, kind: str, prefix: str = "", after: str | None = None, limit: int = PAGE) -> dict[str, str]:
        start, skipped = f"{kind}:{after or prefix}", None if after is None else f"{kind}:{after}"
        end = f"{kind}:{prefix}{_LAST}"
        return self._found(kind, cypher.SCAN_RECORDS, start=start, skipped=skipped or "", end=end, limit=limit)

    def kinds(self) -> list[str]:
        kinds, start = [], ""
        while keys := self._ask(cypher.SCAN_RECORDS, start=start, skipped="", end=_LAST, limit=1)[0]:
            kinds.append(keys[0].partition(":")[0])
            start = f"{kinds[-1]};"  # the character after the colon
        return kinds

    def _found(self, kind: str, statement: str, **parameters: object) -> dict[str, str]:
        keys, values = self._ask(statement, **parameters)
        return {key[len(kind) + 1 :]: value for key, value in zip(keys, values, strict=True)}


def _full(kind: str, keys: Sequence[str]) -> list[str]:
    return [f"{kind}:{key}" for key in keys]
