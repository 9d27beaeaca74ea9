import random
import sqlite3
from contextlib import closing
from datetime import datetime

import numpy as np
import polars as pl
import pytest

from graphstore import transfer
from graphstore.accounts.state import STATE, decode_states
from graphstore.neo4j import Neo4jServer, Neo4jStore
from graphstore.sqlite import SqliteStore
from tests.support.events import (
    accounts,
    apply,
    at,
    event,
    everything,
    follow,
    ingest,
    label,
    partial_profile,
    tweet,
)


def profile(store, account="ann"):
    row = accounts(store)[account]
    return row["handle"], row["followers"], row["following"], row["created"] and row["created"].isoformat()


def stored(store, account="ann"):
    return store.read(lambda tx: tx.accounts(pl.Series([account])))


def test_a_profile_changes_only_the_fields_that_it_gives(store):
    ingest(store, event("profile", "ann", 1, handle="first", followers=3, following=900, created=at(-30)))
    ingest(store, event("profile", "ann", 5, handle="second"))
    assert profile(store) == ("second", 3, 900, at(-30))
    ingest(store, tweet("ann", "1", "hello @bob", 6), follow("bob", "ann"))
    ingest(store, event("profile", "ann", 3, handle="late", followers=2))
    assert profile(store) == ("second", 2, 900, at(-30))


def test_a_new_handle_does_not_make_the_counts_seem_newer(sqlite):
    ingest(sqlite, event("profile", "ann", 1, followers=3), event("profile", "ann", 5, handle="new"))
    assert decode_states(stored(sqlite))["profile_time"][0] == datetime.fromisoformat(at(1)).timestamp() * 1e6


@pytest.mark.parametrize("seed", range(6))
def test_each_field_has_its_newest_value_in_any_order_batching_or_repetition(store, reference, seed):
    rng, names = random.Random(seed), [f"u{number}" for number in range(12)]
    events = [partial_profile(rng, name, rng.choice([None, 1, 2, 3, 4])) for name in names for _ in range(5)]
    ingest(reference, *events)
    arriving = events + rng.sample(events, 20)
    rng.shuffle(arriving)
    while arriving:
        size = rng.choice([1, 3, 15])
        apply(store, *arriving[:size])
        arriving = arriving[size:]

    def newest(account, field, default):
        given = [(each.get("time", ""), each[field]) for each in events if each["account"] == account and field in each]
        return max(given)[1] if given else default

    defaults = {"handle": None, "followers": 0, "following": 0, "created": None}
    for name in names:
        assert profile(store, name) == tuple(newest(name, *each) for each in defaults.items())
    assert everything(store) == everything(reference)


def test_a_copy_keeps_the_time_of_each_field_and_an_erasure_does_not(store, reference):
    ingest(reference, event("profile", "ann", 1, handle="old", followers=3), event("profile", "ann", 5, handle="new"))
    transfer.copy(reference, store)
    ingest(store, event("profile", "ann", 3, handle="late", followers=2))
    assert profile(store) == ("new", 2, 0, None)
    apply(store, event("erase", "ann"))
    assert stored(store)["state"].bin.size().to_list() == [STATE.itemsize]


def test_a_store_of_format_1_is_stamped_and_its_profiles_go_on(store, reference, request, tmp_path):
    first = event("profile", "ann", 2, handle="first", followers=3, following=900)
    ingest(store, first)
    state = np.frombuffer(stored(store)["state"][0], STATE).copy()
    state["profile_digest"] = 12345  # Format 1 broke ties between whole profiles with this.

    def write_as_format_1(tx):
        tx.lock(pl.Series(["ann"]))
        tx.put_accounts(pl.DataFrame({"id": ["ann"], "state": [state.tobytes()]}))

    store.write(write_as_format_1)
    if store.remote:
        server = request.getfixturevalue("neo4j_server")
        store.write(lambda tx: tx.records.put("store", {"format": "1"}))
        Neo4jStore(Neo4jServer(server.url, password=server.password)).close()
        assert store.read(lambda tx: tx.records.get("store", ["format"])) == {"format": "2"}
    else:
        with closing(sqlite3.connect(tmp_path / "test.db")) as db:
            db.execute("PRAGMA user_version = 1")
            SqliteStore(tmp_path / "test.db").close()
            assert db.execute("PRAGMA user_version").fetchone() == (2,)
    assert stored(store)["state"][0] == state.tobytes()

    later = [event("profile", "ann", 1, followers=99, created=at(-9)), event("profile", "ann", 3, handle="second")]
    ingest(store, *later)
    ingest(reference, *later, first)
    assert profile(store) == ("second", 3, 900, at(-9))
    assert everything(store) == everything(reference)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([("genuine", 1, "moderator"), ("spammer", 2, "feed")], "genuine"),
        ([("genuine", 1, "feed"), ("spammer", 2, "feed")], "spammer"),
        ([("spammer", 1, "a"), ("genuine", 1, "b")], "genuine"),
        ([("spammer", 1, "a"), ("unknown", 2, "a")], None),
        ([("spammer", 1, "a"), ("unknown", 2, "b")], "spammer"),
    ],
)
def test_the_accounts_label_is_chosen_from_those_of_its_sources(store, labels, expected):
    for each in labels:
        ingest(store, label("ann", *each))
    assert accounts(store)["ann"]["label"] == expected


def test_counts_are_the_larger_of_the_newest_profile_and_the_degree(store):
    ingest(store, event("profile", "ann", 2, followers=7, following=0), follow("ann", "bob"))
    ingest(store, event("profile", "ann", 1, followers=99, following=99))
    assert (accounts(store)["ann"]["followers"], accounts(store)["ann"]["following"]) == (7, 1)
