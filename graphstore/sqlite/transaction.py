"""The graph's bulk operations in SQL. Only fixed names are ever put into a statement; data is bound."""

import sqlite3
import time
from collections.abc import Sequence
from itertools import chain
from typing import Literal

import msgspec
import numpy as np
import polars as pl

from graphstore.batch import TWEET
from graphstore.columns import CHUNK_ROWS, UNDATED, Array, positions
from graphstore.sqlite.records import SqliteRecords
from graphstore.store import ACCOUNT, EDGE, PAIR, STALE, Admitted, Transaction

CACHE_KIB = 2**17

_TWEET = ", ".join(["a.id", *(f"t.{name}" for name in TWEET.names()[1:])])
_NAMED = "json_each(?) j CROSS JOIN accounts a ON a.id = j.value"
_PAIR_TABLES = {"follows": True, "unfollows": False}
_AT_PAIR = "follower = j.value >> 32 AND followed = j.value & 4294967295"
_ROWS_PER_STATEMENT = 500
_ACCOUNTS_AT_ONCE = 10_000


class SqliteTransaction(Transaction):
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.records = SqliteRecords(db)
        self._locked = pl.Series(dtype=pl.String)
        self._numbers = np.zeros(0, np.int64)

    def close(self) -> None:
        if len(self._locked) > CACHE_KIB:
            self._db.execute(f"PRAGMA cache_size = -{CACHE_KIB}")

    def now(self) -> int:
        return time.time_ns() // 1000

    def lock(self, ids: pl.Series) -> None:
        found, self._numbers = self._integers(["j.key", "a.number"], _NAMED, _json(ids))
        self._locked = ids.gather(found)

    def claim(self, ids: pl.Series, admitted: Admitted = lambda missing: missing) -> pl.DataFrame:
        if len(ids) > CACHE_KIB:  # a page that is spilled to the log is slow to find again
            self._locked = ids
            self._db.execute(f"PRAGMA cache_size = -{len(ids)}")
        rows = self._accounts_named(ids)
        if len(rows) < len(ids):
            missing = ids.filter(positions(ids, rows["id"]) < 0)
            new = admitted(missing)
            self._db.execute("INSERT OR FAIL INTO accounts (id) SELECT value FROM json_each(?)", (_json(new),))
            rows = pl.concat([rows, self._accounts_named(new)])
            if len(new) < len(missing):  # A row that is inserted and deleted again can leave its id in a page.
                refused = missing.filter(positions(missing, new) < 0).to_frame("id")
                refused = refused.with_columns(version=pl.lit(0, pl.Int64), number=pl.lit(-1, pl.Int64))
                rows = pl.concat([rows, refused], how="diagonal")
        if not rows["id"].equals(ids):  # SQLite promises no order within an aggregate
            rows = rows[positions(ids, rows["id"])]
        self._locked, self._numbers = rows["id"], rows["number"].to_numpy()
        return rows.drop("number")

    def accounts(self, ids: pl.Series) -> pl.DataFrame:
        return self._accounts_named(ids).drop("number")

    def accounts_after(self, last: str, limit: int) -> pl.DataFrame:
        parts, source = [], "(SELECT * FROM accounts WHERE id > ? ORDER BY id LIMIT ?) a"
        for done in range(0, limit, _ACCOUNTS_AT_ONCE):
            parts.append(self._accounts(source, last, min(limit - done, _ACCOUNTS_AT_ONCE)).sort("id"))
            if len(parts[-1]) < _ACCOUNTS_AT_ONCE:
                break
            last = parts[-1]["id"][-1]
        return pl.concat(parts, rechunk=True).drop("number")

    def ids_named(self, handles: Sequence[str], limit: int) -> list[str]:
        sql = "SELECT a.id, a.handle FROM json_each(?) j CROSS JOIN accounts a ON a.handle = j.value COLLATE NOCASE"
        rows = self._db.execute(sql, (_json(pl.Series(handles)),)).fetchall()
        return ([id for id, handle in rows if handle in handles] or [id for id, _ in rows])[:limit]

    def ids_labelled(self, label: str) -> list[str]:
        return [id for (id,) in self._db.execute("SELECT id FROM accounts WHERE label = ?", (label,))]

    def put_accounts(self, rows: pl.DataFrame) -> None:
        if rows.is_empty():
            return
        rows = rows.with_columns(id=self._number(rows["id"])).sort("id").select("id", pl.exclude("id"))
        changes = ", ".join(f"{name} = v.column{place}" for place, name in enumerate(rows.columns[1:], 2))
        self._bulk(f"UPDATE OR FAIL accounts SET {changes} FROM (VALUES {{}}) v WHERE number = v.column1", rows)

    def remove_accounts(self, ids: pl.Series) -> None:
        self._db.execute("DELETE FROM accounts WHERE id IN (SELECT value FROM json_each(?))", (_json(ids),))

    def stale(self, before: int, hubs_before: int, hub_degree: int, limit: int) -> pl.DataFrame:
        sql = """SELECT id, version, degree FROM accounts WHERE stale_since <= ? AND (degree <= ? OR stale_since <= ?)
                 ORDER BY stale_since LIMIT ?"""
        return self._frame(STALE, sql, before, hub_degree, hubs_before, limit)

    def staleness(self) -> tuple[int, int | None]:
        sql = "SELECT count(*), min(stale_since) FROM accounts WHERE stale_since IS NOT NULL"
        count, oldest = self._db.execute(sql).fetchone()
        return count, oldest

    def pairs(self, ends: pl.DataFrame) -> pl.DataFrame:
        return self._pairs(f"json_each(?) j CROSS JOIN {{}} ON {_AT_PAIR}", self._packed(ends), None)

    def pairs_of(self, ids: pl.Series, incoming: bool = False, limit: int | None = None) -> pl.DataFrame:
        end = "followed" if incoming else "follower"
        return self._pairs(f"{_NAMED} CROSS JOIN {{}} ON {end} = a.number", _json(ids), limit)

    def add_pairs(self, rows: pl.DataFrame) -> None:
        rows = self._numbered(rows)
        for table, live in _PAIR_TABLES.items():
            self._insert(table, rows.filter(pl.col("live") == live).drop("live"))

    def remove_pairs(self, ends: pl.DataFrame) -> None:
        rows = self._numbered(ends).rows()
        for table in _PAIR_TABLES:
            self._db.executemany(f"DELETE FROM {table} WHERE follower = ? AND followed = ?", rows)

    def edges_at(self, ids: pl.Series) -> pl.DataFrame:
        (numbers,) = self._integers(["a.number"], _NAMED, _json(ids))
        among = _json(np.sort(numbers))
        outgoing = "json_each(?1) j CROSS JOIN follows ON follower = j.value"
        incoming = """json_each(?1) j CROSS JOIN follows ON followed = j.value
                      WHERE follower NOT IN (SELECT value FROM json_each(?1))"""
        return self._named(
            np.hstack([self._integers(EDGE.names(), side, among) for side in (outgoing, incoming)]), "dynamics"
        )

    def edges_between(self, first: str, last: str, column: Literal["time", "dynamics"]) -> pl.DataFrame:
        columns = ["follower", "followed", f"coalesce({column}, '')"]
        edges = self._integers(
            columns, "accounts CROSS JOIN follows ON follower = number WHERE id BETWEEN ? AND ?", first, last
        )
        return self._named(edges, column).with_columns(pl.col(column).replace(UNDATED, None))

    def follows_of(self, ids: pl.Series, incoming: bool, most: int) -> pl.DataFrame:
        own, other = ("followed", "follower") if incoming else ("follower", "followed")
        last = f"SELECT {other} FROM follows WHERE {own} = a.number ORDER BY {other} LIMIT 1 OFFSET ?"
        source = f"{_NAMED} CROSS JOIN follows ON {own} = a.number AND {other} <= coalesce(({last}), 4294967295)"
        return self._dated(source, _json(ids), most - 1)

    def follows_among(self, ends: pl.DataFrame) -> pl.DataFrame:
        source = """json_each(?) j CROSS JOIN accounts a ON a.id = json_extract(j.value, '$[0]')
                    CROSS JOIN accounts b ON b.id = json_extract(j.value, '$[1]')
                    CROSS JOIN follows ON (follower, followed) = (a.number, b.number)"""
        return self._dated(source, msgspec.json.encode(ends.rows()).decode())

    def put_dynamics(self, edges: pl.DataFrame) -> None:
        sql = "UPDATE OR FAIL follows SET dynamics = v.column3 FROM (VALUES {}) v WHERE (follower, followed) = (column1, column2)"
        self._bulk(sql, self._numbered(edges))

    def tweets(self, keys: pl.DataFrame) -> pl.DataFrame:
        sql = f"SELECT {_TWEET} FROM {{}} JOIN accounts a ON a.number = t.account"
        if "account" not in keys.columns:
            return self._frame(
                TWEET, sql.format("json_each(?) j CROSS JOIN tweets t ON t.id = j.value"), _json(keys["id"])
            )
        sql = sql.format("(VALUES {}) v CROSS JOIN tweets t ON (t.id, t.account) = (column1, column2)")
        return _frame(self._bulk(sql, keys.select("id", account=self._number(keys["account"])).sort("id")), TWEET)

    def tweets_of(self, ids: pl.Series, limit: int | None = None, text: bool = True) -> pl.DataFrame:
        columns = _TWEET if text else _TWEET.replace("t.text", "NULL")
        sql = f"SELECT {columns} FROM {_NAMED} CROSS JOIN tweets t ON t.account = a.number LIMIT ?"
        return self._frame(TWEET, sql, _json(ids), limit or -1)

    def latest_tweets(self, account: str, limit: int) -> pl.DataFrame:
        sql = f"""SELECT {_TWEET} FROM accounts a CROSS JOIN tweets t ON t.account = a.number WHERE a.id = ?
                  ORDER BY t.time DESC, t.id DESC LIMIT ?"""
        return self._frame(TWEET, sql, account, limit)

    def drop_text(self, ids: pl.Series, before: int) -> None:
        sql = f"""UPDATE tweets SET text = NULL
                  WHERE account IN (SELECT a.number FROM {_NAMED}) AND time < ? AND text IS NOT NULL"""
        self._db.execute(sql, (_json(ids), before))

    def add_tweets(self, rows: pl.DataFrame) -> None:
        self._insert("tweets", rows.with_columns(account=self._number(rows["account"])))

    def remove_tweets(self, keys: pl.DataFrame) -> None:
        rows = keys.select("id", account=self._number(keys["account"])).rows()
        self._db.executemany("DELETE FROM tweets WHERE id = ? AND account = ?", rows)

    def _accounts_named(self, ids: pl.Series) -> pl.DataFrame:
        starts = range(0, max(1, len(ids)), _ACCOUNTS_AT_ONCE)
        parts = (self._accounts(_NAMED, _json(ids.slice(start, _ACCOUNTS_AT_ONCE))) for start in starts)
        return pl.concat(parts, rechunk=True)

    def _accounts(self, source: str, *parameters: object) -> pl.DataFrame:
        """ACCOUNT rows and their numbers, a column at a time: fetching a row gives up the GIL, and must win it back."""
        listed = {"number": pl.Int64(), **{name: kind for name, kind in ACCOUNT.items() if name != "state"}}
        columns = ", ".join(f"json_group_array(a.{name})" for name in listed)
        sql = f"SELECT group_concat(hex(a.state), ' '), {columns} FROM {source}"
        packed, *lists = self._db.execute(sql, parameters).fetchone()
        rows = pl.DataFrame(list(map(msgspec.json.decode, lists)), schema=listed, orient="col")
        states = pl.Series([packed or ""]).str.split(" ")[0].head(len(rows))
        return rows.with_columns(state=states.replace("", None).str.decode("hex")).select(*ACCOUNT, "number")

    def _number(self, ids: pl.Series) -> pl.Series:
        """The row numbers of locked accounts; null for one that is gone."""
        return pl.Series(np.append(self._numbers, -1)[positions(ids, self._locked)]).replace(-1, None)

    def _numbered(self, pairs: pl.DataFrame) -> pl.DataFrame:
        numbers = self._number(pl.concat([pairs["follower"], pairs["followed"]]))
        pairs = pairs.with_columns(follower=numbers[: len(pairs)], followed=numbers[len(pairs) :])
        return pairs.sort(pl.col("follower") * 2**32 + pl.col("followed"))

    def _packed(self, ends: pl.DataFrame) -> str:
        ends = self._numbered(ends)
        return _json(ends["follower"] * 2**32 + ends["followed"])

    def _pairs(self, source: str, wanted: str, limit: int | None) -> pl.DataFrame:
        selects = (
            f"SELECT follower, followed, time, {live}, keys, dynamics FROM {source.format(table)}".replace("?", "?1")
            for table, live in _PAIR_TABLES.items()
        )
        numbered = {**PAIR, "follower": pl.Int64(), "followed": pl.Int64(), "live": pl.Int64()}
        rows = self._frame(numbered, " UNION ALL ".join(selects) + " LIMIT ?2", wanted, limit or -1)
        follower, followed = self._ids(rows["follower"].to_numpy(), rows["followed"].to_numpy())
        return rows.with_columns(pl.col("live") == 1, follower=follower, followed=followed)

    def _dated(self, source: str, *parameters: object) -> pl.DataFrame:
        edges = self._integers(["follower", "followed", "coalesce(time, '')"], source, *parameters)
        return self._named(edges, "time").with_columns(pl.col("time").replace(UNDATED, None))

    def _named(self, edges: Array, column: str) -> pl.DataFrame:
        follower, followed = self._ids(edges[0], edges[1])
        return pl.DataFrame({"follower": follower, "followed": followed, column: edges[2]})

    def _ids(self, *columns: Array) -> list[pl.Series]:
        numbers, places = np.unique(np.concatenate(columns), return_inverse=True)
        sql = "SELECT json_group_array(a.id) FROM json_each(?) j CROSS JOIN accounts a ON a.number = j.value"
        ids = pl.Series(msgspec.json.decode(self._db.execute(sql, (_json(numbers),)).fetchone()[0]), dtype=pl.String)
        return [ids.gather(some) for some in np.split(places, len(columns))]

    def _integers(self, columns: Sequence[str], source: str, *parameters: object) -> Array:
        """Whole columns as one text each, which spares a Python object for every value. An empty one is UNDATED."""
        texts = ", ".join(f"group_concat({column}, char(10)) || char(10)" for column in columns)
        row = self._db.execute(f"SELECT {texts} FROM {source}", parameters).fetchone()
        if row[0] is None:
            return np.zeros((len(columns), 0), np.int64)
        values = pl.read_csv("".join(["n\n", *row]).encode(), schema={"n": pl.Int64})["n"]
        return values.fill_null(UNDATED).to_numpy().reshape(len(columns), -1)

    def _frame(self, schema: dict[str, pl.DataType], sql: str, *parameters: object) -> pl.DataFrame:
        cursor = self._db.execute(sql, parameters)
        parts = [_frame(rows, schema) for rows in iter(lambda: cursor.fetchmany(CHUNK_ROWS), [])]
        return pl.concat(parts, rechunk=True) if parts else _frame([], schema)

    def _insert(self, table: str, rows: pl.DataFrame) -> None:
        rows = rows.select(column for column in rows if column.count())  # binding None is slow
        self._bulk(f"INSERT OR FAIL INTO {table} ({', '.join(rows.columns)}) VALUES {{}}", rows)

    def _bulk(self, sql: str, rows: pl.DataFrame) -> list[tuple[object, ...]]:
        """Run a statement whose {} stands for rows of values, on many rows at a time.

        Writes say OR FAIL: any failure undoes the whole transaction, so a statement needs no journal of its own.
        """
        found = []
        row = f"({', '.join('?' * rows.width)})"
        for part in rows.iter_slices(100 * _ROWS_PER_STATEMENT):
            values = list(chain.from_iterable(zip(*(column.to_list() for column in part), strict=True)))
            for start in range(0, len(values), _ROWS_PER_STATEMENT * rows.width):
                some = values[start : start + _ROWS_PER_STATEMENT * rows.width]
                found += self._db.execute(sql.format(", ".join([row] * (len(some) // rows.width))), some).fetchall()
        return found


def _json(values: pl.Series | Array) -> str:
    return msgspec.json.encode(pl.Series(values).to_list()).decode()


def _frame(rows: list[tuple[object, ...]], schema: dict[str, pl.DataType]) -> pl.DataFrame:
    return pl.DataFrame({name: [row[place] for row in rows] for place, name in enumerate(schema)}, schema=schema)
