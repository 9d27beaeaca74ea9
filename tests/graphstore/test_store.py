import fcntl
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from graphstore import reducer
from graphstore.neo4j import Neo4jServer, Neo4jStore
from graphstore.runtime.errors import EnwalkError
from graphstore.snapshot import Snapshot
from graphstore.sqlite import SqliteStore
from tests.support.events import accounts, batch, follow, follows, ingest


def test_records_scan_in_order_by_prefix_and_in_pages(store):
    store.write(lambda tx: tx.records.put("kind", {key: key.upper() for key in ["b2", "a", "b1", "b😀", "c", "b3"]}))
    store.write(lambda tx: (tx.records.put("kind", {"b3": None}), tx.records.put("kinder", {"b0": ""})))
    assert store.read(lambda tx: list(tx.records.scan("kind", "b", limit=10**9).items())) == [
        ("b1", "B1"),
        ("b2", "B2"),
        ("b😀", "B😀"),
    ]
    assert store.read(lambda tx: tx.records.scan("kind", after="a", limit=2)) == {"b1": "B1", "b2": "B2"}
    assert store.read(lambda tx: tx.records.get("kind", ["a", "b0", "b3"])) == {"a": "A"}


def test_a_locked_record_loses_no_update(store):
    def count(_):
        for _ in range(15):
            store.write(lambda tx: tx.records.put("n", {"n": str(int(tx.records.lock("n", ["n"]).get("n", 0)) + 1)}))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(count, range(3)))
    assert store.read(lambda tx: tx.records.get("n", ["n"])) == {"n": "45"}


def test_a_failed_transaction_leaves_nothing(store):
    def fail(tx):
        reducer.apply(tx, batch([follow("ann", "bob")]))
        tx.records.put("kind", {"key": "value"})
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        store.write(fail)
    assert (accounts(store), store.read(lambda tx: bool(tx.records.scan("kind", limit=1)))) == ({}, False)


def test_ids_come_back_exactly(store):
    ids = [
        "007",
        "7",
        "NA",
        "null",
        "9007199254740993",
        "'); DROP TABLE x;--",
        "`}) DELETE a //",
        " a\tb\n",
        "\\",
        "é" * 1024,
    ]
    ids += ["😀", "\uffff"]
    ingest(store, *(follow(name, "target") for name in ids))
    assert follows(store) == [(name, "target") for name in sorted(ids)]
    assert sum(len(page) for page in store.account_pages(size=2)) == len(ids) + 1


def test_a_snapshot_leaves_out_an_edge_to_an_account_that_it_missed(store, monkeypatch):
    ingest(store, follow("ann", "bob"))
    pages = list(store.account_pages())
    ingest(store, follow("ann", "late"))
    monkeypatch.setattr(store, "account_pages", lambda: pages)
    snapshot = Snapshot.read(store)
    assert (snapshot.follower.tolist(), snapshot.followed.tolist()) == ([0], [1])


def test_a_file_of_a_newer_format_or_of_another_kind_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "newer.db")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(EnwalkError, match=r"format 99.*upgrade enwalk"):
        SqliteStore(tmp_path / "newer.db")
    (tmp_path / "other.db").write_text("not a database at all" * 50)
    with pytest.raises(EnwalkError, match="not a database"):
        SqliteStore(tmp_path / "other.db")


def test_no_other_process_commits_until_a_write_and_its_checkpoint_are_done(sqlite, tmp_path):
    def is_free(_=None):
        with (tmp_path / "test.db-turn").open() as file, suppress(BlockingIOError):
            return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB) is None
        return False

    assert (sqlite.write(is_free), is_free()) == (False, True)


def test_a_neo4j_store_of_a_newer_format_is_refused(neo4j, neo4j_server):
    neo4j.write(lambda tx: tx.records.put("store", {"format": "99"}))
    with pytest.raises(EnwalkError, match=r"format 99.*upgrade enwalk"):
        Neo4jStore(Neo4jServer(neo4j_server.url, password=neo4j_server.password))
