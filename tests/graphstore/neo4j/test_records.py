import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from neo4j import GraphDatabase

from graphstore.batch import Reject
from graphstore.records.rejects import REJECTS


def test_a_counter_that_writers_keep_emptying_stays_true_and_leaves_no_node_behind(neo4j, neo4j_server):
    def add_and_delete(key):
        for _ in range(20):
            neo4j.write(lambda tx: REJECTS.put(tx, {key: Reject("file", 1, "wrong", b""), f"absent {key}": None}))
            assert 1 <= neo4j.read(REJECTS.count) <= 3
            neo4j.write(lambda tx: REJECTS.delete(tx, [key]))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(add_and_delete, "abc"))
    assert node_keys(neo4j_server) == ["store:format"]


def node_keys(server):
    with GraphDatabase.driver(server.url, auth=("neo4j", server.password)) as driver:
        return driver.execute_query("MATCH (r:EnwalkRecord) RETURN collect(r.key)").records[0][0]


def test_a_key_that_is_locked_and_never_written_leaves_no_node(neo4j, neo4j_server):
    """Such a key may be the id of an account that has just been erased, and no scan would find its node."""

    def lock_both_and_write_one(tx):
        tx.records.lock("note", ["ann", "bob"])
        tx.records.put("note", {"bob": "1"})

    neo4j.write(lock_both_and_write_one)
    neo4j.write(lambda tx: tx.records.lock("note", ["bob"]))
    assert sorted(node_keys(neo4j_server)) == ["note:bob", "store:format"]


def run_while_deleting(store, *writes):
    """Run these writes at once, while another transaction holds the record "n" and is about to delete it."""
    store.write(lambda tx: tx.records.put("note", {"n": "5"}))
    futures = []

    def delete(tx):
        tx.records.lock("note", ["n"])
        if not futures:
            futures.extend(pool.submit(store.write, write) for write in writes)
            time.sleep(1.5)
        tx.records.put("note", {"n": None})

    with ThreadPoolExecutor(len(writes)) as pool:
        store.write(delete)
    for future in futures:
        future.result()
    return store.read(lambda tx: tx.records.get("note", ["n"]))


def test_a_lock_holds_even_if_its_record_was_deleted_while_it_was_awaited(neo4j):
    has_lock = Event()

    def add_one(tx):
        before = int(tx.records.lock("note", ["n"]).get("n", 0))
        has_lock.set()
        time.sleep(0.5)
        tx.records.put("note", {"n": str(before + 1)})

    def add_one_later(tx):
        assert has_lock.wait(30)
        add_one(tx)

    assert run_while_deleting(neo4j, add_one, add_one_later) == {"n": "2"}


def test_a_write_is_stored_even_if_its_record_was_deleted_while_it_waited(neo4j):
    assert run_while_deleting(neo4j, lambda tx: tx.records.put("note", {"n": "new"})) == {"n": "new"}
