import random

import pytest

from graphstore.dynamics import dynamics
from graphstore.snapshot import Snapshot
from tests.support.events import edges, event, follow, ingest, tweet


def by_the_equations(events, a, b):
    def facts(name):
        own = [e for e in events if e["account"] == name]
        posts = [e for e in own if e["type"] == "tweet"]
        profile = next((e for e in own if e["type"] == "profile"), {})
        followers = max(profile.get("followers", 0), len({e["account"] for e in events if e.get("target") == name}))
        following = max(profile.get("following", 0), len({e["target"] for e in own if "target" in e}))
        names = {word.casefold() for e in posts for word in e["text"].split() if word[0] in "@#"}
        fraud = sum("click here" in e["text"] for e in posts) / max(1, len(posts))
        return {e["time"][:10] for e in posts}, max(1, followers / max(1, following)), fraud, names

    def overlap(x, y):
        return len(x & y) / len(x | y) if x | y else 0

    (days_a, success_a, fraud_a, names_a), (days_b, success_b, fraud_b, names_b) = facts(a), facts(b)
    return [
        overlap(days_a, days_b),
        max(0, 1 - abs(success_a - success_b)),
        1 - abs(fraud_a - fraud_b),
        overlap(names_a, names_b),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_stored_and_snapshot_dynamics_equal_the_equations(store, seed):
    rng, names = random.Random(seed), [f"u{n}" for n in range(25)]
    words = ["click here", "hi", "@ann", "@ANN", "#ann", "#Straße", "#STRASSE", "@bob", "#x", "so"]
    events = [follow(*rng.sample(names, 2)) for _ in range(120)]
    events += [
        tweet(rng.choice(names[:20]), str(n), " ".join(rng.sample(words, 2)), rng.uniform(0, 12)) for n in range(90)
    ]
    events += [event("profile", name, followers=rng.randrange(14), following=rng.randrange(9)) for name in names[::3]]
    rng.shuffle(events)
    for start in range(0, len(events), 40):
        ingest(store, *events[start : start + 40])

    snapshot, stored = Snapshot.read(store), edges(store)
    assert len(stored) == len({(e["account"], e["target"]) for e in events if "target" in e})
    for (pair, rounded), exact in zip(
        stored.items(), dynamics(snapshot.accounts, snapshot.follower, snapshot.followed), strict=True
    ):
        assert list(exact) == pytest.approx(by_the_equations(events, *pair), abs=1e-12)
        assert rounded == pytest.approx(list(exact), abs=0.00050001)


def mentioning(account, numbers):
    return tweet(account, "1", mentions=[f"m{n}" for n in numbers])


def test_common_mentions_are_exact_while_each_set_fits_the_sketch(store):
    ingest(store, mentioning("ann", range(256)), mentioning("bob", range(156, 412)), follow("ann", "bob"))
    assert edges(store)["ann", "bob"][3] == round(100 / 412, 3)


def test_common_mentions_of_large_sets_are_estimated_without_bias(store):
    events = []
    for n in range(30):
        events += [
            mentioning(f"a{n}", range(n * 9000, n * 9000 + 400)),
            mentioning(f"b{n}", range(n * 9000, n * 9000 + 2000)),
        ]
        events.append(follow(f"a{n}", f"b{n}"))
    ingest(store, *events)
    assert sum(values[3] for values in edges(store).values()) / 30 == pytest.approx(400 / 2000, abs=0.015)
