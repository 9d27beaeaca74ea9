"""The graph's bulk operations on Neo4j."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, Literal

import neo4j
import numpy as np
import polars as pl

from graphstore import dynamics
from graphstore.batch import TWEET
from graphstore.columns import positions
from graphstore.neo4j import cypher
from graphstore.neo4j.records import Neo4jRecords
from graphstore.store import ACCOUNT, DATED, EDGE, PAIR, STALE, Admitted, Conflict, Transaction

_ALL = 2**62
_ALWAYS_THERE = ("id", "account", "follower", "followed", "version", "dynamics", "digest", "marks")
_ROWS_PER_STATEMENT = 40_000


class Neo4jTransaction(Transaction):
    def __init__(self, tx: neo4j.Transaction) -> None:
        self._tx = tx
        self.records = Neo4jRecords(self._ask)
        self._locked = self._handles = pl.Series(dtype=pl.String)

    def now(self) -> int:
        return int(self._ask(cypher.NOW)[0])

    def lock(self, ids: pl.Series) -> None:
        self._hold(*self._ask(cypher.LOCK, ids=ids))

    def claim(self, ids: pl.Series, admitted: Admitted = lambda missing: missing) -> pl.DataFrame:
        handles, *columns = self._ask(cypher.CLAIM, ids=ids)
        self._hold(ids.to_list(), handles)
        rows = _frame(ACCOUNT, columns)
        # Only a node can be locked, so all are made. One that is removed before the commit is never written.
        admitted(rows["id"].filter(rows["state"].is_null()))
        return rows

    def _hold(self, ids: list[str], handles: list[str]) -> None:
        """A node that was deleted while its lock was awaited raises nothing, and would shift the places of the rest."""
        if self._ask(cypher.STILL_THERE, locked=handles)[0] != ids:
            raise Conflict
        self._locked, self._handles = pl.Series(ids, dtype=pl.String), pl.Series(handles, dtype=pl.String)

    def accounts(self, ids: pl.Series) -> pl.DataFrame:
        return self._read(ACCOUNT, cypher.ACCOUNTS, ids=ids).drop_nulls("state")

    def accounts_after(self, last: str, limit: int) -> pl.DataFrame:
        return self._read(ACCOUNT, cypher.ACCOUNTS_AFTER, last=last, limit=limit).drop_nulls("state")

    def ids_named(self, handles: Sequence[str], limit: int) -> list[str]:
        exact, lower = self._ask(cypher.IDS_NAMED, handles=handles, limit=limit)[0], [each.lower() for each in handles]
        return list(exact or self._ask(cypher.IDS_NAMED_IN_ANY_CASE, handles=lower, limit=limit)[0])

    def ids_labelled(self, label: str) -> list[str]:
        return list(self._ask(cypher.IDS_LABELLED, label=label)[0])

    def put_accounts(self, rows: pl.DataFrame) -> None:
        self._each(cypher.put_accounts(rows.drop("id").columns), rows.drop("id"), a=rows["id"])

    def remove_accounts(self, ids: pl.Series) -> None:
        if len(ids):
            self._ask(cypher.REMOVE_ACCOUNTS, ids=ids)

    def stale(self, before: int, hubs_before: int, hub_degree: int, limit: int) -> pl.DataFrame:
        return self._read(
            STALE, cypher.STALE, before=before, hubs_before=hubs_before, hub_degree=hub_degree, limit=limit
        )

    def staleness(self) -> tuple[int, int | None]:
        count, oldest = self._ask(cypher.STALENESS)
        return count, oldest

    def pairs(self, ends: pl.DataFrame) -> pl.DataFrame:
        return _frame(PAIR, self._each_pair(cypher.PAIRS, ends))

    def pairs_of(self, ids: pl.Series, incoming: bool = False, limit: int | None = None) -> pl.DataFrame:
        return self._read(PAIR, cypher.PAIRS_TO if incoming else cypher.PAIRS_FROM, ids=ids, limit=limit or _ALL)

    def add_pairs(self, rows: pl.DataFrame) -> None:
        self._each_pair(cypher.ADD_FOLLOWS, _unpacked(rows.filter("live").drop("live")))
        self._each_pair(cypher.ADD_UNFOLLOWS, rows.filter(~pl.col("live")).drop("live", "dynamics"))

    def remove_pairs(self, ends: pl.DataFrame) -> None:
        self._each_pair(cypher.REMOVE_PAIRS, ends)

    def edges_at(self, ids: pl.Series) -> pl.DataFrame:
        return self._read(EDGE, cypher.EDGES_AT, ids=ids)

    def edges_between(self, first: str, last: str, column: Literal["time", "dynamics"]) -> pl.DataFrame:
        schema = pl.Schema({name: PAIR[name] for name in ("follower", "followed", column)})
        return self._read(schema, cypher.EDGES_BETWEEN[column], first=first, last=last)

    def follows_of(self, ids: pl.Series, incoming: bool, most: int) -> pl.DataFrame:
        return self._read(DATED, cypher.FOLLOWS_TO if incoming else cypher.FOLLOWS_BY, ids=ids, most=most)

    def follows_among(self, ends: pl.DataFrame) -> pl.DataFrame:
        # The pairs mostly share a hub, which is then looked up once.
        shared, other = sorted(("follower", "followed"), key=lambda end: ends[end].n_unique())
        groups = ends.group_by(shared).agg(other)
        return self._read(DATED, cypher.FOLLOWS_AMONG[shared], ids=groups[shared], others=groups[other])

    def put_dynamics(self, edges: pl.DataFrame) -> None:
        self._each_pair(cypher.PUT_DYNAMICS, _unpacked(edges))

    def tweets(self, keys: pl.DataFrame) -> pl.DataFrame:
        if keys.is_empty():
            return pl.DataFrame(schema=TWEET)
        return self._read(
            TWEET, cypher.TWEETS if "account" in keys else cypher.TWEETS_BY_ID, **keys.sort("id").to_dict()
        )

    def tweets_of(self, ids: pl.Series, limit: int | None = None, text: bool = True) -> pl.DataFrame:
        return self._read(TWEET, cypher.TWEETS_OF, ids=ids, limit=limit or _ALL, text=text)

    def latest_tweets(self, account: str, limit: int) -> pl.DataFrame:
        return self._read(TWEET, cypher.LATEST_TWEETS, id=account, limit=limit)

    def drop_text(self, ids: pl.Series, before: int) -> None:
        self._ask(cypher.DROP_TEXT, ids=ids, before=before)

    def add_tweets(self, rows: pl.DataFrame) -> None:
        self._each(cypher.ADD_TWEETS, rows, a=rows["account"])

    def remove_tweets(self, keys: pl.DataFrame) -> None:
        if len(keys):
            self._ask(cypher.REMOVE_TWEETS, **keys.to_dict())

    def _each_pair(self, statement: str, rows: pl.DataFrame) -> list[Any]:
        return self._each(statement, rows.drop("follower", "followed"), a=rows["follower"], b=rows["followed"])

    def _each(self, statement: str, rows: pl.DataFrame, **ends: pl.Series) -> list[Any]:
        """Run a statement for each row whose accounts are locked, which one that is gone is not."""
        places = np.array([positions(ids, self._locked) for ids in ends.values()])
        present = np.flatnonzero(places.min(axis=0) >= 0)
        found = []
        for start in range(0, len(present), _ROWS_PER_STATEMENT):
            some = present[start : start + _ROWS_PER_STATEMENT]
            used, among_used = np.unique(places[:, some], return_inverse=True)
            columns = {name: column.gather(some) for name, column in rows.to_dict().items()}
            columns |= {end: pl.Series(place) for end, place in zip(ends, among_used, strict=True)}
            found.append(self._ask(statement, locked=self._handles.gather(used), count=len(some), **columns))
        return [list(chain.from_iterable(parts)) for parts in zip(*found, strict=True)]

    def _read(self, schema: pl.Schema, statement: str, **parameters: object) -> pl.DataFrame:
        return _frame(schema, self._ask(statement, **parameters))

    def _ask(self, statement: str, **parameters: object) -> list[Any]:
        """The one row that the statement returns, if any."""
        plain = {name: value.to_list() if isinstance(value, pl.Series) else value for name, value in parameters.items()}
        row = self._tx.run(statement, plain).single()
        return list(row) if row else []


def _unpacked(edges: pl.DataFrame) -> pl.DataFrame:
    values = dynamics.unpack(edges["dynamics"])
    return edges.drop("dynamics").with_columns(**dict(zip(dynamics.NAMES, values.T, strict=True)))


def _frame(schema: pl.Schema, columns: list[Any]) -> pl.DataFrame:
    if not columns:
        return pl.DataFrame(schema=schema)
    values = {
        name: column if kind == pl.Boolean else [None if value is False else value for value in column]
        for (name, kind), column in zip(schema.items(), columns, strict=True)
    }
    # A read takes no locks, so a row may be deleted under it, and then comes back with holes.
    return pl.DataFrame(values, schema=schema).drop_nulls([name for name in schema if name in _ALWAYS_THERE])
