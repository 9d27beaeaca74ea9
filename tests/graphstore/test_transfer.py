import sqlite3
from contextlib import closing

import pytest

import enwalk
from graphstore import transfer
from graphstore.records.totals import totals
from graphstore.sqlite import SqliteStore
from tests.support.events import apply, event, everything, follow, ingest, tangle, tweet


def test_a_store_is_copied_whole_there_and_back(run, neo4j, neo4j_server, tmp_path, monkeypatch):
    monkeypatch.setenv("ENWALK_NEO4J_PASSWORD", neo4j_server.password)
    with enwalk.Enwalk() as laptop, enwalk.Enwalk(store=str(tmp_path / "back.db")) as back:
        ingest(laptop.store, *tangle(4, size=400, people=20), b"broken")
        apply(laptop.store, tweet("u1", "stale", "buy now", day=9), event("erase", "u2"))
        laptop.store.write(lambda tx: tx.records.put("offset", {"tweets/0": "id 7"}))
        run("copy", "--to", neo4j_server.url)
        assert "not empty" in run("copy", "--to", neo4j_server.url, code=1).stderr
        monkeypatch.setenv("ENWALK_STORE", neo4j_server.url)
        run("copy", "--to", "back.db")
        for settled in (False, True):
            for store in (laptop.store, neo4j, back.store) * settled:
                ingest(store)
            assert everything(laptop.store) == everything(neo4j) == everything(back.store)
        assert back.store.read(lambda tx: tx.records.scan("offset", limit=10**9)) == {"tweets/0": "id 7"}
        assert back.status()["rejected"] == 1


def test_a_copy_that_was_disturbed_is_refused_until_it_is_made_again(reference, store):
    ingest(reference, follow("ann", "bob"), tweet("ann", "1"))

    def disturbing(name, size):
        return lambda _: ingest(reference, event("erase", "ann"), follow("bob", "cy"))

    with pytest.raises(enwalk.EnwalkError, match="written to during the copy"):
        transfer.copy(reference, store, disturbing)
    with pytest.raises(enwalk.EnwalkError, match="did not finish"):
        transfer.check_complete(store)
    transfer.copy(reference, store)
    transfer.check_complete(store)
    assert everything(store) == everything(reference)


def test_a_copy_of_a_read_only_store_of_format_1_gains_the_counters(store, tmp_path):
    with SqliteStore(tmp_path / "old.db") as old:
        ingest(old, follow("ann", "bob"), b"broken", b"broken too")
    with closing(sqlite3.connect(tmp_path / "old.db")) as db:
        db.executescript("DELETE FROM records WHERE kind = 'count'; PRAGMA user_version = 1")
    with SqliteStore(tmp_path / "old.db", read_only=True) as old:
        transfer.copy(old, store)
        assert everything(store) == everything(old)
    assert store.read(totals)["rejected"] == 2
