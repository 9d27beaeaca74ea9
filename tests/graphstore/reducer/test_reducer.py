import random

import polars as pl
import pytest

from graphstore.records.tombstones import erased_among
from graphstore.records.totals import totals
from graphstore.reducer import erasure
from ingest.content.blocklists import Blocklist
from ingest.content.checks import Lists
from tests.support.events import (
    accounts,
    apply,
    event,
    everything,
    follow,
    follows,
    ingest,
    label,
    tangle,
    texts,
    tweet,
    unfollow,
)


@pytest.mark.parametrize("seed", range(10))
def test_any_order_batching_or_repetition_stores_the_same_graph(store, reference, seed):
    events, chance = tangle(seed), random.Random(seed)
    ingest(reference, *events)
    arriving = events + chance.sample(events, 40)
    chance.shuffle(arriving)
    while arriving:
        size = chance.choice([1, 5, 20, 40])
        chance.choice([apply, ingest])(store, *arriving[:size])
        arriving = arriving[size:]
    ingest(store)
    assert everything(store) == everything(reference)


@pytest.mark.parametrize("seed", range(5))
def test_the_follows_and_totals_are_those_of_a_plain_reading_of_the_rules(store, seed):
    events = tangle(100 + seed)
    for start in range(0, len(events), 30):
        ingest(store, *events[start : start + 30])

    erased = {e["account"] for e in events if e["type"] == "erase"}
    said = [e for e in events if e["type"] in ("follow", "unfollow")]
    said += [
        {**u, "target": f["target"]}
        for u in said
        for f in said
        if u["type"] == "unfollow"
        and "key" in u
        and "target" in f
        and (f["account"], f.get("key")) == (u["account"], u["key"])
    ]
    newest = {
        (e["account"], e.get("target")): e["type"] for e in sorted(said, key=lambda e: (e.get("time", ""), e["type"]))
    }
    expected = sorted(pair for pair, kind in newest.items() if kind == "follow" and erased.isdisjoint(pair))
    posted = {(e["account"], e["id"]) for e in events if e["type"] == "tweet" and e["account"] not in erased}
    named = {e[role] for e in events for role in ("account", "target") if role in e} - erased

    assert follows(store) == expected
    assert set(texts(store)) == posted
    counts = store.read(totals)
    assert (counts["accounts"], counts["follows"], counts["tweets"]) == (len(named), len(expected), len(posted))
    assert {name: row["in_degree"] for name, row in accounts(store).items()} == {
        name: sum(followed == name for _, followed in expected) for name in named
    }


def test_a_late_follow_does_not_undo_a_newer_unfollow(store):
    ingest(store, unfollow("ann", "bob", day=5))
    ingest(store, follow("ann", "bob", day=2))
    assert follows(store) == []


def test_an_undated_event_is_the_oldest_and_a_tie_goes_to_the_unfollow(store):
    ingest(store, follow("ann", "bob", day=1), follow("ann", "cy", day=1))
    ingest(store, unfollow("ann", "bob"), unfollow("ann", "cy", day=1))
    assert follows(store) == [("ann", "bob")]


def test_an_unfollow_by_key_may_come_before_its_follow(store):
    ingest(store, unfollow("ann", key="k", day=3))
    ingest(store, follow("ann", "bob", day=2, key="k"), follow("cy", "bob", day=2, key="k"))
    assert follows(store) == [("cy", "bob")]


def test_the_newest_edit_replaces_all_that_the_tweet_counted_for(store):
    ingest(store, tweet("ann", "1", "buy now @bob", day=1), tweet("ann", "2", "hi", day=9))
    ingest(store, tweet("ann", "1", "sorry", day=9))
    ann = accounts(store)["ann"]
    assert (ann["tweets"], ann["fraud_tweets"], ann["active_days"], ann["mentions"]) == (2, 0, 1, 0)


@pytest.mark.parametrize("author", ["ann", None])
def test_a_delete_takes_the_text_and_leaves_the_counts(store, author):
    ingest(store, tweet("ann", "1", "buy now"), event("delete", author, id="2"))
    ingest(store, tweet("ann", "2", "buy now"), tweet("ann", "3", "kept"), event("delete", author, id="1"))
    assert texts(store) == {("ann", "1"): None, ("ann", "2"): None, ("ann", "3"): "kept"}
    assert accounts(store)["ann"]["fraud_tweets"] == 2


def test_an_erased_account_leaves_no_trace_and_replay_does_not_bring_it_back(store, monkeypatch):
    monkeypatch.setattr(erasure, "CHUNK", 2)
    history = [follow(f"fan{n}", "secret", key="k") for n in range(5)] + [tweet("secret", str(n)) for n in range(5)]
    history += [follow("secret", "fan0", key="k"), unfollow("fan1", "secret", 2), event("delete", "secret", id="1")]
    ingest(store, *history, label("secret", "spammer"))
    ingest(store, event("erase", "secret"))
    assert ingest(store, *history, follow("late", "secret")).dropped == len(history) + 1
    assert "secret" not in repr(everything(store))
    assert {name: row["following"] for name, row in accounts(store).items()} == dict.fromkeys(
        ["fan0", "fan1", "fan2", "fan3", "fan4", "late"], 0
    )
    assert store.read(lambda tx: tx.tweets(pl.DataFrame({"id": ["3"]}))).is_empty()


def test_an_erased_accounts_handle_is_recognised_whether_it_came_before_the_erasure_or_with_it(store):
    ingest(store, event("profile", "1", handle="@Before"), event("profile", "3", handle="kept"))
    ingest(store, event("erase", "1"), event("erase", "2"), event("profile", "2", handle="with"))
    assert store.read(lambda tx: erased_among(tx, set(), {"before", "with", "kept"})) == {"before", "with"}


@pytest.mark.parametrize(
    ("said", "stands"),
    [
        ([("genuine", 1, "moderator"), ("spammer", 2, "feed")], "genuine"),
        ([("genuine", 1, "feed"), ("spammer", 2, "feed")], "spammer"),
        ([("spammer", 1, "a"), ("genuine", 1, "b")], "genuine"),
        ([("spammer", 1, "a"), ("unknown", 2, "a")], None),
        ([("spammer", 1, "a"), ("unknown", 2, "b")], "spammer"),
    ],
)
def test_which_label_stands(store, said, stands):
    for each in said:
        ingest(store, label("ann", *each))
    assert accounts(store)["ann"]["label"] == stands


def test_counts_are_the_larger_of_the_newest_profile_and_the_degree(store):
    ingest(store, event("profile", "ann", 2, followers=7, following=0), follow("ann", "bob"))
    ingest(store, event("profile", "ann", 1, followers=99, following=99))
    assert (accounts(store)["ann"]["followers"], accounts(store)["ann"]["following"]) == (7, 1)


def test_reading_a_tweet_again_with_a_new_blocklist_marks_it_again(store):
    posted = tweet("ann", "1", "see http://bad.test/x")
    ingest(store, posted)
    ingest(store, posted, lists=Lists(blocklist=Blocklist.of(["bad.test"])))
    assert (accounts(store)["ann"]["tweets"], accounts(store)["ann"]["fraud_tweets"]) == (1, 1)


def test_duplicates_are_exact_for_few_wordings_and_close_for_many(store):
    few = [tweet("few", str(n), f"Same words! http://x.test/{n} @u{n}") for n in range(4)] + [
        tweet("few", "x", "other")
    ]
    varied = [tweet("varied", str(n), f"word {n}") for n in range(3000)]
    repeating = [tweet("repeating", str(n), f"word {min(n, 1500)}") for n in range(6000)]
    ingest(store, *few, *varied, *repeating)
    found = {name: row["duplicate_tweets"] for name, row in accounts(store).items()}
    assert found == {"few": 3, "varied": 0, "repeating": pytest.approx(4499, rel=0.15)}
