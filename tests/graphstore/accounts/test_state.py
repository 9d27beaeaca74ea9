import pytest

from tests.support.events import (
    accounts,
    ingest,
    tweet,
)


def test_duplicates_are_exact_for_few_wordings_and_close_for_many(store):
    few = [tweet("few", str(n), f"Same words! http://x.test/{n} @u{n}") for n in range(4)] + [
        tweet("few", "x", "other")
    ]
    varied = [tweet("varied", str(n), f"word {n}") for n in range(3000)]
    repeating = [tweet("repeating", str(n), f"word {min(n, 1500)}") for n in range(6000)]
    ingest(store, *few, *varied, *repeating)
    found = {name: row["duplicate_tweets"] for name, row in accounts(store).items()}
    assert found == {"few": 3, "varied": 0, "repeating": pytest.approx(4499, rel=0.15)}
