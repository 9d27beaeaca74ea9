"""Implements `Transaction` in SQL.

Each account has an integer `number`, by which the tables of follows and tweets refer to it. Ids are turned into numbers
when accounts are locked, and back when edges are read. Python's sqlite3 is slow per row, so a list of values is sent as
one JSON array, and whole columns come back as one text each. Only fixed names are ever put into a statement: all data
is bound.
"""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Literal

import msgspec
import numpy as np
import polars as pl

from graphstore.batch import TWEET
from graphstore.columns import CHUNK_ROWS, UNDATED, Array, positions
from graphstore.sqlite.records import SqliteRecords
from graphstore.store import ACCOUNT, ACCOUNT_PAGE_SIZE, RELATIONSHIP, STALE_ACCOUNT, IdFilter, Transaction

CACHE_KIB = 2**17

_TWEET_COLUMNS = ", ".join(["a.id", *(f"t.{name}" for name in TWEET.names()[1:])])
# CROSS JOIN makes SQLite join in the order written.
_BY_ID = "json_each(?) j CROSS JOIN accounts a ON a.id = j.value"
_IS_LIVE = {"follows": True, "unfollows": False}
"""The two tables of relationships, each with the value of `live` for its rows."""
_ROWS_PER_STATEMENT = 500


class SqliteTransaction(Transaction):
    """Implements the methods that `Transaction` describes, on a SQLite file.

    A writer holds the whole file, so locking an account only looks up its number.
    """

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.records = SqliteRecords(db)
        self._locked_ids = pl.Series(dtype=pl.String)
        self._locked_numbers = np.zeros(0, np.int64)

    def close(self) -> None:
        """Shrink the page cache again if `lock_or_create` enlarged it."""
        if len(self._locked_ids) > CACHE_KIB:
            self._db.execute(f"PRAGMA cache_size = -{CACHE_KIB}")

    def now(self) -> int:
        return time.time_ns() // 1000

    def lock(self, ids: pl.Series) -> None:
        found, self._locked_numbers = self._integers(["j.key", "a.number"], _BY_ID, _json(ids))
        self._locked_ids = ids.gather(found)

    def lock_or_create(self, ids: pl.Series, may_create: IdFilter = lambda missing: missing) -> pl.DataFrame:
        self._locked_ids = ids
        if len(ids) > CACHE_KIB:  # A page that is spilled to the log is slow to find again, so allow 1 KiB an account.
            self._db.execute(f"PRAGMA cache_size = -{len(ids)}")
        rows = self._accounts_by_id(ids)
        if len(rows) < len(ids):
            # A refused id is never inserted, because a row that is inserted and deleted can leave its id in a page.
            new = may_create(ids.filter(positions(ids, rows["id"]) < 0))
            self._db.execute("INSERT OR FAIL INTO accounts (id) SELECT value FROM json_each(?)", (_json(new),))
            rows = pl.concat([rows, self._accounts_by_id(new)])
        if not rows["id"].equals(ids):  # SQLite promises no order within an aggregate, and a refused id has no row yet.
            rows = ids.to_frame("id").join(rows, on="id", how="left", maintain_order="left")
        self._locked_numbers = rows["number"].fill_null(-1).to_numpy()
        return rows.drop("number")

    def accounts(self, ids: pl.Series) -> pl.DataFrame:
        return self._accounts_by_id(ids).drop("number")

    def accounts_after(self, last: str, limit: int) -> pl.DataFrame:
        source = "(SELECT * FROM accounts WHERE id > ? ORDER BY id LIMIT ?) a"
        return self._accounts(source, last, limit).sort("id").drop("number")

    def ids_with_handle(self, handles: Sequence[str], limit: int) -> list[str]:
        sql = "SELECT a.id, a.handle FROM json_each(?) j CROSS JOIN accounts a ON a.handle = j.value COLLATE NOCASE"
        rows = self._db.execute(sql, (_json(pl.Series(handles)),)).fetchall()
        return ([id for id, handle in rows if handle in handles] or [id for id, _ in rows])[:limit]

    def ids_with_label(self, label: str) -> list[str]:
        return [id for (id,) in self._db.execute("SELECT id FROM accounts WHERE label = ?", (label,))]

    def put_accounts(self, rows: pl.DataFrame) -> None:
        if rows.is_empty():
            return
        rows = rows.with_columns(id=self._numbers(rows["id"])).sort("id").select("id", pl.exclude("id"))
        changes = ", ".join(f"{name} = v.column{index}" for index, name in enumerate(rows.columns[1:], 2))
        self._bulk(f"UPDATE OR FAIL accounts SET {changes} FROM (VALUES {{}}) v WHERE number = v.column1", rows)

    def remove_accounts(self, ids: pl.Series) -> None:
        self._db.execute("DELETE FROM accounts WHERE id IN (SELECT value FROM json_each(?))", (_json(ids),))

    def stale_accounts(self, before: int, hubs_before: int, hub_degree: int, limit: int) -> pl.DataFrame:
        sql = """SELECT id, version, degree FROM accounts WHERE stale_since <= ? AND (degree <= ? OR stale_since <= ?)
                 ORDER BY stale_since LIMIT ?"""
        return _frame(STALE_ACCOUNT, self._db.execute(sql, (before, hub_degree, hubs_before, limit)))

    def staleness(self) -> tuple[int, int | None]:
        sql = "SELECT count(*), min(stale_since) FROM accounts WHERE stale_since IS NOT NULL"
        return tuple(self._db.execute(sql).fetchone())

    def relationships(self, ends: pl.DataFrame) -> pl.DataFrame:
        ends = self._with_numbers(ends)
        source = "json_each(?) j CROSS JOIN {} ON follower = j.value >> 32 AND followed = j.value & 4294967295"
        return self._relationships(source, ends["follower"] * 2**32 + ends["followed"], None)

    def relationships_of(self, ids: pl.Series, incoming: bool = False, limit: int | None = None) -> pl.DataFrame:
        end = "followed" if incoming else "follower"
        return self._relationships(f"{_BY_ID} CROSS JOIN {{}} ON {end} = a.number", ids, limit)

    def add_relationships(self, rows: pl.DataFrame) -> None:
        rows = self._with_numbers(rows)
        for table, live in _IS_LIVE.items():
            self._insert(table, rows.filter(live=live).drop("live"))

    def remove_relationships(self, ends: pl.DataFrame) -> None:
        rows = self._with_numbers(ends.select("follower", "followed")).rows()
        for table in _IS_LIVE:
            self._db.executemany(f"DELETE FROM {table} WHERE follower = ? AND followed = ?", rows)

    def edges_at(self, ids: pl.Series) -> pl.DataFrame:
        (numbers,) = self._integers(["a.number"], _BY_ID, _json(ids))
        outgoing = "json_each(?1) j CROSS JOIN follows ON follower = j.value"
        incoming = """json_each(?1) j CROSS JOIN follows ON followed = j.value
                      WHERE follower NOT IN (SELECT value FROM json_each(?1))"""
        return self._edges("dynamics", [outgoing, incoming], _json(np.sort(numbers)))

    def edges_between(self, first: str, last: str, column: Literal["time", "dynamics"]) -> pl.DataFrame:
        source = "accounts CROSS JOIN follows ON follower = number WHERE id BETWEEN ? AND ?"
        return self._edges(column, [source], first, last)

    def follows_of(self, ids: pl.Series, incoming: bool, limit: int) -> pl.DataFrame:
        own, other = ("followed", "follower") if incoming else ("follower", "followed")
        # SQL has no limit per account, so each account's edges are read up to the last one that the limit allows.
        last = f"SELECT {other} FROM follows WHERE {own} = a.number ORDER BY {other} LIMIT 1 OFFSET ?"
        source = f"{_BY_ID} CROSS JOIN follows ON {own} = a.number AND {other} <= coalesce(({last}), 4294967295)"
        return self._edges("time", [source], _json(ids), limit - 1)

    def follows_among(self, ends: pl.DataFrame) -> pl.DataFrame:
        source = """json_each(?) j CROSS JOIN accounts a ON a.id = json_extract(j.value, '$[0]')
                    CROSS JOIN accounts b ON b.id = json_extract(j.value, '$[1]')
                    CROSS JOIN follows ON (follower, followed) = (a.number, b.number)"""
        return self._edges("time", [source], msgspec.json.encode(ends.rows()).decode())

    def put_dynamics(self, edges: pl.DataFrame) -> None:
        sql = "UPDATE OR FAIL follows SET dynamics = v.column3 FROM (VALUES {}) v WHERE (follower, followed) = (column1, column2)"
        self._bulk(sql, self._with_numbers(edges))

    def tweets(self, keys: pl.DataFrame) -> pl.DataFrame:
        select = f"SELECT {_TWEET_COLUMNS} FROM {{}} JOIN accounts a ON a.number = t.account"
        if "account" not in keys.columns:
            sql = select.format("json_each(?) j CROSS JOIN tweets t ON t.id = j.value")
            return _frame(TWEET, self._db.execute(sql, (_json(keys["id"]),)))
        sql = select.format("(VALUES {}) v CROSS JOIN tweets t ON (t.id, t.account) = (column1, column2)")
        return _frame(TWEET, self._bulk(sql, keys.select("id", account=self._numbers(keys["account"])).sort("id")))

    def tweets_of(self, ids: pl.Series, limit: int | None = None, text: bool = True) -> pl.DataFrame:
        columns = _TWEET_COLUMNS if text else _TWEET_COLUMNS.replace("t.text", "NULL")
        sql = f"SELECT {columns} FROM {_BY_ID} CROSS JOIN tweets t ON t.account = a.number LIMIT ?"
        return _frame(TWEET, self._db.execute(sql, (_json(ids), limit or -1)))

    def latest_tweets(self, account: str, limit: int) -> pl.DataFrame:
        sql = f"""SELECT {_TWEET_COLUMNS} FROM accounts a CROSS JOIN tweets t ON t.account = a.number WHERE a.id = ?
                  ORDER BY t.time DESC, t.id DESC LIMIT ?"""
        return _frame(TWEET, self._db.execute(sql, (account, limit)))

    def drop_text(self, ids: pl.Series, before: int) -> None:
        sql = f"""UPDATE tweets SET text = NULL
                  WHERE account IN (SELECT a.number FROM {_BY_ID}) AND time < ? AND text IS NOT NULL"""
        self._db.execute(sql, (_json(ids), before))

    def add_tweets(self, rows: pl.DataFrame) -> None:
        self._insert("tweets", rows.with_columns(account=self._numbers(rows["account"])))

    def remove_tweets(self, keys: pl.DataFrame) -> None:
        rows = keys.select("id", account=self._numbers(keys["account"])).rows()
        self._db.executemany("DELETE FROM tweets WHERE id = ? AND account = ?", rows)

    def _accounts_by_id(self, ids: pl.Series) -> pl.DataFrame:
        starts = range(0, max(1, len(ids)), ACCOUNT_PAGE_SIZE)
        parts = (self._accounts(_BY_ID, _json(ids.slice(start, ACCOUNT_PAGE_SIZE))) for start in starts)
        return pl.concat(parts, rechunk=True)

    def _accounts(self, source: str, *parameters: object) -> pl.DataFrame:
        """Return the ACCOUNT rows and the numbers of the accounts `a` in a FROM clause.

        They come back as a single row of columns, because each fetched row gives up the GIL and must win it back.
        """
        schema = {"number": pl.Int64(), **{name: kind for name, kind in ACCOUNT.items() if name != "state"}}
        columns = ", ".join(f"json_group_array(a.{name})" for name in schema)
        sql = f"SELECT group_concat(hex(a.state), ' '), {columns} FROM {source}"
        hex_states, *arrays = self._db.execute(sql, parameters).fetchone()
        rows = pl.DataFrame(list(map(msgspec.json.decode, arrays)), schema=schema, orient="col")
        states = pl.Series([hex_states or ""]).str.split(" ")[0].head(len(rows))
        return rows.with_columns(state=states.replace("", None).str.decode("hex")).select(*ACCOUNT, "number")

    def _relationships(self, source: str, values: pl.Series, limit: int | None) -> pl.DataFrame:
        """Return the relationships in a FROM clause, in which {} stands for either table and ? for the values."""
        selects = (
            f"SELECT follower, followed, time, {live}, keys, dynamics FROM {source.format(table)}".replace("?", "?1")
            for table, live in _IS_LIVE.items()
        )
        schema = {**RELATIONSHIP, "follower": pl.Int64(), "followed": pl.Int64(), "live": pl.Int64()}
        rows = _frame(schema, self._db.execute(" UNION ALL ".join(selects) + " LIMIT ?2", (_json(values), limit or -1)))
        ends = self._ids(rows["follower"].to_numpy(), rows["followed"].to_numpy())
        return rows.with_columns(pl.col("live") == 1, **ends)

    def _edges(self, column: str, sources: list[str], *parameters: object) -> pl.DataFrame:
        """Return the ends and one more column of the follows in these FROM clauses."""
        columns = ["follower", "followed", f"coalesce({column}, '')"]
        follower, followed, values = np.hstack([self._integers(columns, source, *parameters) for source in sources])
        edges = pl.DataFrame({**self._ids(follower, followed), column: values})
        return edges.with_columns(pl.col(column).replace(UNDATED, None)) if UNDATED in values else edges

    def _numbers(self, ids: pl.Series) -> pl.Series:
        """Return the numbers of locked accounts, with null for one that does not exist."""
        return pl.Series(np.append(self._locked_numbers, -1)[positions(ids, self._locked_ids)]).replace(-1, None)

    def _with_numbers(self, edges: pl.DataFrame) -> pl.DataFrame:
        """Replace the ids at both ends by numbers, and sort the rows as the tables are, which makes writes local."""
        numbers = self._numbers(pl.concat([edges["follower"], edges["followed"]]))
        edges = edges.with_columns(follower=numbers[: len(edges)], followed=numbers[len(edges) :])
        return edges.sort(pl.col("follower") * 2**32 + pl.col("followed"))

    def _ids(self, follower: Array, followed: Array) -> dict[str, pl.Series]:
        """Return the columns follower and followed as ids, given their numbers."""
        numbers, indices = np.unique(np.concatenate([follower, followed]), return_inverse=True)
        sql = "SELECT json_group_array(a.id) FROM json_each(?) j CROSS JOIN accounts a ON a.number = j.value"
        ids = pl.Series(msgspec.json.decode(self._db.execute(sql, (_json(numbers),)).fetchone()[0]), dtype=pl.String)
        return {"follower": ids.gather(indices[: len(follower)]), "followed": ids.gather(indices[len(follower) :])}

    def _integers(self, columns: Sequence[str], source: str, *parameters: object) -> Array:
        """Return integer columns of a FROM clause as the rows of an array, with UNDATED for an empty text.

        Each column comes back as one text, which spares a Python object for every value.
        """
        texts = ", ".join(f"group_concat({column}, char(10)) || char(10)" for column in columns)
        row = self._db.execute(f"SELECT {texts} FROM {source}", parameters).fetchone()
        if row[0] is None:
            return np.zeros((len(columns), 0), np.int64)
        values = pl.read_csv("".join(["n\n", *row]).encode(), schema={"n": pl.Int64})["n"]
        return values.fill_null(UNDATED).to_numpy().reshape(len(columns), -1)

    def _insert(self, table: str, rows: pl.DataFrame) -> None:
        rows = rows.select(column for column in rows if column.count())  # Binding None is slow, so skip null columns.
        self._bulk(f"INSERT OR FAIL INTO {table} ({', '.join(rows.columns)}) VALUES {{}}", rows)

    def _bulk(self, sql: str, rows: pl.DataFrame) -> Iterator[tuple[object, ...]]:
        """Run a statement, in which {} stands for rows of values, on many rows at a time, and return its results.

        Writes say OR FAIL: any failure undoes the whole transaction, so a statement needs no journal of its own.
        """
        results = []
        row = f"({', '.join('?' * rows.width)})"
        for part in rows.iter_slices(100 * _ROWS_PER_STATEMENT):
            values = list(chain.from_iterable(zip(*(column.to_list() for column in part), strict=True)))
            for start in range(0, len(values), _ROWS_PER_STATEMENT * rows.width):
                chunk = values[start : start + _ROWS_PER_STATEMENT * rows.width]
                results += self._db.execute(sql.format(", ".join([row] * (len(chunk) // rows.width))), chunk).fetchall()
        return iter(results)


def _json(values: pl.Series | Array) -> str:
    return msgspec.json.encode(pl.Series(values).to_list()).decode()


def _frame(schema: dict[str, pl.DataType], rows: Iterator[tuple[object, ...]]) -> pl.DataFrame:
    """Collect rows into a frame. Only one chunk of them exists as Python objects at a time."""
    parts = []
    while chunk := list(islice(rows, CHUNK_ROWS)):
        parts.append(pl.DataFrame({name: [row[index] for row in chunk] for index, name in enumerate(schema)}, schema))
    return pl.concat(parts, rechunk=True) if parts else pl.DataFrame(schema=schema)
