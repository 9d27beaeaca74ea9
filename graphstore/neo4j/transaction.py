"""Implements `Transaction` in Cypher. docs/neo4j.md describes the nodes and relationships.

The driver pays by the row, so data goes both ways as parallel lists. collect() drops nulls, which would shift such
lists against each other, so a missing value comes back as false. A write reaches the accounts that are locked by their
element ids, which is quicker than by the index. Only fixed names are ever put into a statement: all data travels in
parameters.
"""

from collections.abc import Sequence
from itertools import chain
from typing import Any, Literal

import neo4j
import numpy as np
import polars as pl

from graphstore.batch import TWEET
from graphstore.columns import positions
from graphstore.neo4j.records import Neo4jRecords
from graphstore.store import ACCOUNT, DATED_EDGE, EDGE, RELATIONSHIP, STALE_ACCOUNT, Conflict, IdFilter, Transaction

_NO_LIMIT = 2**62
_REQUIRED_COLUMNS = ("id", "account", "follower", "followed", "version", "dynamics", "digest", "marks")
_ROWS_PER_STATEMENT = 40_000


def _collect(*values: str) -> str:
    """Return Cypher that collects each of these expressions into a list, with false in place of null."""
    return ", ".join(f"collect(coalesce({value}, false))" for value in values)


# Python holds an edge's dynamics in one integer (see dynamics.pack), and Neo4j in four properties for analysts to read.
_SCALES = {"ct": 1, "sr": 2**16, "fr": 2**32, "me": 2**48}
_PACKED = " + ".join(f"toInteger(r.{name} * 1000 + 0.5) * {scale}" for name, scale in _SCALES.items())
_UNPACKED = {name: f"$dynamics[i] / {scale} % 65536 / 1000.0" for name, scale in _SCALES.items()}

_BY_ID = "UNWIND $ids AS id MATCH (a:Account {id: id})"
_BY_TWEET_KEY = "UNWIND range(0, size($id) - 1) AS i MATCH (t:Tweet {id: $id[i], account: $account[i]})"
_BY_ELEMENT_ID = "UNWIND $locked AS element MATCH (n) WHERE elementId(n) = element"
_LOCK = "SET a.lock = true REMOVE a.lock"  # Writing a property takes the lock, and what is read after it is current.
_ACCOUNTS = _collect("a.id", "a.version, 0", "a.stale_since", "a.state", "a.handle", "a.sources")
_RELATIONSHIPS = _collect("a.id", "b.id", "r.time", "type(r) = 'FOLLOWS'", "r.keys", f"{_PACKED}, 0")
_TWEETS = _collect(*(f"t.{name}" for name in TWEET))


class Neo4jTransaction(Transaction):
    """Implements the methods that `Transaction` describes, on a Neo4j server.

    Its reads see what other transactions commit meanwhile, except in the accounts that it has locked.
    """

    def __init__(self, tx: neo4j.Transaction) -> None:
        self._tx = tx
        self.records: Neo4jRecords = Neo4jRecords(self._query)
        self._locked_ids = self._element_ids = pl.Series(dtype=pl.String)

    def now(self) -> int:
        return int(self._query("RETURN timestamp() * 1000")[0])

    def lock(self, ids: pl.Series) -> None:
        self._remember_locked(*self._query(f"{_BY_ID} {_LOCK} RETURN collect(id), collect(elementId(a))", ids=ids))

    def lock_or_create(self, ids: pl.Series, may_create: IdFilter = lambda missing: missing) -> pl.DataFrame:
        cypher = f"UNWIND $ids AS id MERGE (a:Account {{id: id}}) {_LOCK} RETURN collect(elementId(a)), {_ACCOUNTS}"
        element_ids, *columns = self._query(cypher, ids=ids)
        self._remember_locked(ids.to_list(), element_ids)
        rows = _frame(ACCOUNT, columns)
        # Only a node can be locked, so all are made. One that is removed before the commit is never written.
        may_create(rows["id"].filter(rows["state"].is_null()))
        return rows

    def accounts(self, ids: pl.Series) -> pl.DataFrame:
        return self._read(ACCOUNT, f"{_BY_ID} RETURN {_ACCOUNTS}", ids=ids).drop_nulls("state")

    def accounts_after(self, last: str, limit: int) -> pl.DataFrame:
        # An index orders text by code point, but Cypher compares by UTF-16, so every range must be sought in the index.
        cypher = f"""MATCH (a:Account) USING INDEX SEEK a:Account(id) WHERE a.id > $last
                     WITH a ORDER BY a.id LIMIT $limit RETURN {_ACCOUNTS}"""
        return self._read(ACCOUNT, cypher, last=last, limit=limit).drop_nulls("state")

    def ids_with_handle(self, handles: Sequence[str], limit: int) -> list[str]:
        cypher = "MATCH (a:Account) WHERE {} IN $handles WITH a LIMIT $limit RETURN collect(a.id)"
        (ids,) = self._query(cypher.format("a.handle"), handles=handles, limit=limit)
        in_any_case = cypher.format("a.handle IS NOT NULL AND toLower(a.handle)")
        return list(ids or self._query(in_any_case, handles=[handle.lower() for handle in handles], limit=limit)[0])

    def ids_with_label(self, label: str) -> list[str]:
        return list(self._query("MATCH (a:Account) WHERE a.label = $label RETURN collect(a.id)", label=label)[0])

    def put_accounts(self, rows: pl.DataFrame) -> None:
        changes = ", ".join(f"a.{name} = ${name}[i]" for name in rows.columns if name != "id")
        self._for_each_row(f"SET {changes}", rows.drop("id"), a=rows["id"])

    def remove_accounts(self, ids: pl.Series) -> None:
        if len(ids):
            self._query(f"{_BY_ID} DETACH DELETE a", ids=ids)

    def stale_accounts(self, before: int, hubs_before: int, hub_degree: int, limit: int) -> pl.DataFrame:
        cypher = f"""MATCH (a:Account) WHERE a.stale_since <= $before AND (a.stale_since <= $hubs OR a.degree <= $degree)
                     WITH a ORDER BY a.stale_since LIMIT $limit RETURN {_collect("a.id", "a.version", "a.degree")}"""
        return self._read(STALE_ACCOUNT, cypher, before=before, hubs=hubs_before, degree=hub_degree, limit=limit)

    def staleness(self) -> tuple[int, int | None]:
        cypher = "MATCH (a:Account) WHERE a.stale_since IS NOT NULL RETURN count(a), min(a.stale_since)"
        return tuple(self._query(cypher))

    def relationships(self, ends: pl.DataFrame) -> pl.DataFrame:
        return _frame(
            RELATIONSHIP, self._for_each_edge(f"MATCH (a)-[r:FOLLOWS|UNFOLLOWED]->(b) RETURN {_RELATIONSHIPS}", ends)
        )

    def relationships_of(self, ids: pl.Series, incoming: bool = False, limit: int | None = None) -> pl.DataFrame:
        cypher = f"""UNWIND $ids AS id MATCH ({"b" if incoming else "a"}:Account {{id: id}})
                     MATCH (a)-[r:FOLLOWS|UNFOLLOWED]->(b) WITH a, r, b LIMIT $limit RETURN {_RELATIONSHIPS}"""
        return self._read(RELATIONSHIP, cypher, ids=ids, limit=limit or _NO_LIMIT)

    def add_relationships(self, rows: pl.DataFrame) -> None:
        properties = "time: $time[i], keys: $keys[i]"
        dynamics = ", ".join(f"{name}: {value}" for name, value in _UNPACKED.items())
        follows, unfollows = (rows.filter(live=live).drop("live") for live in (True, False))
        self._for_each_edge(f"CREATE (a)-[:FOLLOWS {{{dynamics}, {properties}}}]->(b)", follows)
        self._for_each_edge(f"CREATE (a)-[:UNFOLLOWED {{{properties}}}]->(b)", unfollows.drop("dynamics"))

    def remove_relationships(self, ends: pl.DataFrame) -> None:
        self._for_each_edge("MATCH (a)-[r:FOLLOWS|UNFOLLOWED]->(b) DELETE r", ends.select("follower", "followed"))

    def edges_at(self, ids: pl.Series) -> pl.DataFrame:
        cypher = f"""{_BY_ID} WITH collect(a) AS among
                     CALL (among) {{
                         UNWIND among AS a MATCH (a)-[r:FOLLOWS]->(b) RETURN a, r, b
                         UNION ALL
                         UNWIND among AS b MATCH (a)-[r:FOLLOWS]->(b) WHERE NOT a IN among RETURN a, r, b
                     }}
                     RETURN {_collect("a.id", "b.id", _PACKED)}"""
        return self._read(EDGE, cypher, ids=ids)

    def edges_between(self, first: str, last: str, column: Literal["time", "dynamics"]) -> pl.DataFrame:
        schema, value = (DATED_EDGE, "r.time") if column == "time" else (EDGE, _PACKED)
        cypher = f"""MATCH (a:Account) USING INDEX SEEK a:Account(id) WHERE $first <= a.id <= $last
                     MATCH (a)-[r:FOLLOWS]->(b) RETURN {_collect("a.id", "b.id", value)}"""
        return self._read(schema, cypher, first=first, last=last)

    def follows_of(self, ids: pl.Series, incoming: bool, limit: int) -> pl.DataFrame:
        edge, ends = ("(a)<-[r:FOLLOWS]-(b)", ("b.id", "id")) if incoming else ("(a)-[r:FOLLOWS]->(b)", ("id", "b.id"))
        cypher = f"{_BY_ID} CALL (a) {{ MATCH {edge} RETURN r, b LIMIT $limit }} RETURN {_collect(*ends, 'r.time')}"
        return self._read(DATED_EDGE, cypher, ids=ids, limit=limit)

    def follows_among(self, ends: pl.DataFrame) -> pl.DataFrame:
        # The edges mostly share a hub at one end, which is then looked up once.
        shared, other = sorted(("follower", "followed"), key=lambda end: ends[end].n_unique())
        groups = ends.group_by(shared).agg(other)
        cypher = f"""UNWIND range(0, size($ids) - 1) AS i MATCH ({shared}:Account {{id: $ids[i]}}) WITH {shared}, i
                     UNWIND $others[i] AS id MATCH ({other}:Account {{id: id}}) WITH follower AS a, followed AS b
                     MATCH (a)-[r:FOLLOWS]->(b) RETURN {_collect("a.id", "b.id", "r.time")}"""
        return self._read(DATED_EDGE, cypher, ids=groups[shared], others=groups[other])

    def put_dynamics(self, edges: pl.DataFrame) -> None:
        changes = ", ".join(f"r.{name} = {value}" for name, value in _UNPACKED.items())
        self._for_each_edge(f"MATCH (a)-[r:FOLLOWS]->(b) SET {changes}", edges)

    def tweets(self, keys: pl.DataFrame) -> pl.DataFrame:
        if keys.is_empty():
            return pl.DataFrame(schema=TWEET)
        by_id = "UNWIND $id AS id MATCH (t:Tweet {id: id}) WHERE t.account IS NOT NULL"  # The index needs both.
        cypher = f"{_BY_TWEET_KEY if 'account' in keys else by_id} RETURN {_TWEETS}"
        return self._read(TWEET, cypher, **keys.sort("id").to_dict())

    def tweets_of(self, ids: pl.Series, limit: int | None = None, text: bool = True) -> pl.DataFrame:
        columns = _TWEETS if text else _TWEETS.replace("t.text", "null")
        cypher = f"{_BY_ID} MATCH (a)-[:POSTED]->(t) WITH t LIMIT $limit RETURN {columns}"
        return self._read(TWEET, cypher, ids=ids, limit=limit or _NO_LIMIT)

    def latest_tweets(self, account: str, limit: int) -> pl.DataFrame:
        cypher = f"""MATCH (:Account {{id: $id}})-[:POSTED]->(t)
                     WITH t ORDER BY t.time IS NULL, t.time DESC, t.id DESC LIMIT $limit RETURN {_TWEETS}"""
        return self._read(TWEET, cypher, id=account, limit=limit)

    def drop_text(self, ids: pl.Series, before: int) -> None:
        cypher = f"{_BY_ID} MATCH (a)-[:POSTED]->(t) WHERE t.time < $before AND t.text IS NOT NULL REMOVE t.text"
        self._query(cypher, ids=ids, before=before)

    def add_tweets(self, rows: pl.DataFrame) -> None:
        properties = ", ".join(f"{name}: ${name}[i]" for name in TWEET)
        self._for_each_row(f"CREATE (a)-[:POSTED]->(:Tweet {{{properties}}})", rows, a=rows["account"])

    def remove_tweets(self, keys: pl.DataFrame) -> None:
        if len(keys):
            self._query(f"{_BY_TWEET_KEY} DETACH DELETE t", **keys.select("account", "id").to_dict())

    def _remember_locked(self, ids: list[str], element_ids: list[str]) -> None:
        """Keep the element ids of the locked accounts, which are valid only until the transaction ends.

        A node that was deleted while its lock was awaited raises nothing, and would shift the positions of the rest.
        """
        if self._query(f"{_BY_ELEMENT_ID} RETURN collect(n.id)", locked=element_ids)[0] != ids:
            raise Conflict
        self._locked_ids, self._element_ids = pl.Series(ids, dtype=pl.String), pl.Series(element_ids, dtype=pl.String)

    def _for_each_edge(self, clauses: str, rows: pl.DataFrame) -> list[Any]:
        """Call `_for_each_row` with each row's follower as the node `a`, and its followed account as `b`."""
        return self._for_each_row(clauses, rows.drop("follower", "followed"), a=rows["follower"], b=rows["followed"])

    def _for_each_row(self, clauses: str, rows: pl.DataFrame, **nodes: pl.Series) -> list[Any]:
        """Run Cypher clauses for each row `i`, and return the lists that they collect.

        The clauses read a column as `$name[i]`. Each keyword names a node variable, and gives its account for each row.
        A row is skipped if one of its accounts is not locked, which means that the account no longer exists.
        """
        variables = ", ".join(f"locked[${node}[i]] AS {node}" for node in nodes)
        cypher = f"""{_BY_ELEMENT_ID} WITH collect(n) AS locked
                     UNWIND range(0, $count - 1) AS i WITH i, {variables} {clauses}"""
        indices = np.array([positions(ids, self._locked_ids) for ids in nodes.values()])
        present = np.flatnonzero(indices.min(axis=0) >= 0)
        results = []
        for start in range(0, len(present), _ROWS_PER_STATEMENT):
            chunk = present[start : start + _ROWS_PER_STATEMENT]
            used, among_used = np.unique(indices[:, chunk], return_inverse=True)
            columns = {name: column.gather(chunk) for name, column in rows.to_dict().items()}
            columns |= {node: pl.Series(index) for node, index in zip(nodes, among_used, strict=True)}
            results.append(self._query(cypher, locked=self._element_ids.gather(used), count=len(chunk), **columns))
        return [list(chain.from_iterable(parts)) for parts in zip(*results, strict=True)]

    def _read(self, schema: pl.Schema, cypher: str, **parameters: object) -> pl.DataFrame:
        return _frame(schema, self._query(cypher, **parameters))

    def _query(self, cypher: str, **parameters: object) -> list[Any]:
        """Run a statement, and return the values of the one row that it returns, if any."""
        plain = {name: value.to_list() if isinstance(value, pl.Series) else value for name, value in parameters.items()}
        return list(self._tx.run(cypher, plain).single() or ())


def _frame(schema: pl.Schema, columns: list[Any]) -> pl.DataFrame:
    """Return the lists that `_collect` made as a frame."""
    if not columns:
        return pl.DataFrame(schema=schema)
    values = {
        name: column if kind == pl.Boolean else [None if value is False else value for value in column]
        for (name, kind), column in zip(schema.items(), columns, strict=True)
    }
    # A read takes no locks, so a row may be deleted under it, and then comes back with nulls.
    return pl.DataFrame(values, schema=schema).drop_nulls([name for name in schema if name in _REQUIRED_COLUMNS])
