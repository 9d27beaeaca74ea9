import random

import pytest

from graphstore.records.totals import totals
from ingest.content.blocklists import Blocklist
from ingest.content.checks import Lists
from tests.support.events import (
    accounts,
    apply,
    event,
    everything,
    follows,
    ingest,
    tangle,
    texts,
    tweet,
)


@pytest.mark.parametrize("seed", range(10))
def test_any_order_batching_or_repetition_stores_the_same_graph(store, reference, seed):
    events, rng = tangle(seed), random.Random(seed)
    ingest(reference, *events)
    arriving = events + rng.sample(events, 40)
    rng.shuffle(arriving)
    while arriving:
        size = rng.choice([1, 5, 20, 40])
        rng.choice([apply, ingest])(store, *arriving[:size])
        arriving = arriving[size:]
    ingest(store)
    assert everything(store) == everything(reference)


@pytest.mark.parametrize("seed", range(5))
def test_the_follows_and_totals_are_those_of_a_plain_reading_of_the_rules(store, seed):
    events = tangle(100 + seed)
    for start in range(0, len(events), 30):
        ingest(store, *events[start : start + 30])

    erased = {e["account"] for e in events if e["type"] == "erase"}
    follow_events = [e for e in events if e["type"] in ("follow", "unfollow")]
    follow_events += [
        {**u, "target": f["target"]}
        for u in follow_events
        for f in follow_events
        if u["type"] == "unfollow"
        and "key" in u
        and "target" in f
        and (f["account"], f.get("key")) == (u["account"], u["key"])
    ]
    newest = {
        (e["account"], e.get("target")): e["type"]
        for e in sorted(follow_events, key=lambda e: (e.get("time", ""), e["type"]))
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


def test_reading_a_tweet_again_with_a_new_blocklist_marks_it_again(store):
    posted = tweet("ann", "1", "see http://bad.test/x")
    ingest(store, posted)
    ingest(store, posted, lists=Lists(blocklist=Blocklist.parse(["bad.test"])))
    assert (accounts(store)["ann"]["tweets"], accounts(store)["ann"]["fraud_tweets"]) == (1, 1)
