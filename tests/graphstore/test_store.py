from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

from graphstore import reducer
from graphstore.snapshot import Snapshot
from tests.support.events import accounts, batch, event, follow, follows, ingest, label, tweet, unfollow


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


def test_each_read_of_edges_returns_the_follows_with_their_times_and_no_unfollow(store):
    ingest(store, follow("ann", "bob", 0), follow("cy", "bob"), follow("bob", "ann"), unfollow("ann", "cy"))
    bob, new_year = pl.Series(["bob"]), 1_577_836_800_000_000
    ends = pl.DataFrame({"follower": ["ann", "ann", "cy"], "followed": ["bob", "cy", "nobody"]})

    def rows(work):
        return sorted(store.read(work).rows())

    assert rows(lambda tx: tx.follows_of(bob, True, 9)) == [("ann", "bob", new_year), ("cy", "bob", None)]
    assert rows(lambda tx: tx.follows_of(bob, False, 9)) == [("bob", "ann", None)]
    assert len(rows(lambda tx: tx.follows_of(bob, True, 1))) == 1
    assert rows(lambda tx: tx.follows_among(ends)) == [("ann", "bob", new_year)]
    assert rows(lambda tx: tx.edges_between("a", "bob", "time")) == [("ann", "bob", new_year), ("bob", "ann", None)]
    assert rows(lambda tx: tx.edges_at(pl.Series(["ann", "bob"])).drop("dynamics")) == follows(store)


def test_accounts_are_found_by_handle_and_label_and_their_tweets_by_time(store):
    handles = [event("profile", id, handle=handle) for id, handle in [("1", "Ann"), ("2", "ann"), ("3", "Bob")]]
    ingest(store, *handles, label("3", "spammer"), *(tweet("1", str(day), day=day) for day in (2, None, 3, 1)))
    assert store.read(lambda tx: (tx.ids_with_handle(["ann"], 9), tx.ids_with_handle(["BOB"], 9))) == (["2"], ["3"])
    assert store.read(lambda tx: tx.ids_with_label("spammer")) == ["3"]
    assert store.read(lambda tx: tx.latest_tweets("1", 3))["id"].to_list() == ["3", "2", "1"]
    assert store.read(lambda tx: tx.tweets_of(pl.Series(["1"]), text=False))["text"].to_list() == [None] * 4


def test_records_scan_in_order_by_prefix_and_in_pages(store):
    store.write(lambda tx: tx.records.put("kind", {key: key.upper() for key in ["b2", "a", "b1", "b😀", "c", "b3"]}))
    store.write(lambda tx: (tx.records.put("kind", {"b3": None}), tx.records.put("kinder", {"b0": ""})))
    assert store.read(lambda tx: list(tx.records.scan("kind", "b", limit=10**9).items())) == [
        ("b1", "B1"),
        ("b2", "B2"),
        ("b😀", "B😀"),
    ]
    assert store.read(lambda tx: tx.records.scan("kind", after="a", limit=2)) == {"b1": "B1", "b2": "B2"}
    assert store.read(lambda tx: tx.records.scan("kind", "c", after="a")) == {"c": "C"}
    assert store.read(lambda tx: tx.records.get("kind", ["a", "b0", "b3"])) == {"a": "A"}


def test_a_locked_record_loses_no_update(store):
    def count(_):
        for _ in range(15):
            store.write(lambda tx: tx.records.put("n", {"n": str(int(tx.records.lock("n", ["n"]).get("n", 0)) + 1)}))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(count, range(3)))
    assert store.read(lambda tx: tx.records.get("n", ["n"])) == {"n": "45"}
