import random
from concurrent.futures import ThreadPoolExecutor

from graphstore.records.totals import totals
from graphstore.refresher import Refresher, RefreshLimits
from ingest.loader import load_batches
from tests.support.events import apply, batch, edges, event, everything, follow, ingest, tangle, tweet


def stale(store):
    return store.read(lambda tx: tx.staleness())[0]


def test_a_tweet_leaves_its_authors_edges_stale_until_they_are_refreshed(store):
    apply(store, follow("ann", "bob"))
    assert (stale(store), edges(store)["ann", "bob"]) == (0, [0, 1, 1, 0])
    apply(store, tweet("ann", "1", "buy now"))
    assert (stale(store), edges(store)["ann", "bob"]) == (1, [0, 1, 1, 0])
    Refresher(store).refresh_all()
    assert (stale(store), edges(store)["ann", "bob"]) == (0, [0, 1, 0, 0])


def test_a_hub_waits_and_is_then_refreshed_in_parts_between_other_accounts(store):
    apply(store, follow("ann", "bob"), *(follow(f"fan{n}", "hub") for n in range(20)))
    apply(store, tweet("hub", "1", "buy now"))
    assert not Refresher(store, RefreshLimits(hub_degree=10)).step()

    refresher = Refresher(store, RefreshLimits(hub_degree=10, hub_delay=0, part_edges=5))
    refresher.step()
    apply(store, tweet("ann", "1", "buy now"))
    refresher.step()
    fraud_likeness = [values[2] for values in edges(store).values()]
    assert (fraud_likeness[0], sum(fraud_likeness[1:])) == (0, 10)
    refresher.refresh_all()
    assert not any(values[2] for values in edges(store).values())


def test_a_change_during_a_refresh_is_not_cleared_with_it(store):
    apply(store, *(follow(f"fan{n}", "hub") for n in range(10)))
    apply(store, tweet("hub", "1", "buy now"))
    refresher = Refresher(store, RefreshLimits(part_edges=5))
    refresher.step()
    apply(store, tweet("hub", "2", "hello"))
    refresher.step()
    assert stale(store) == 1
    refresher.refresh_all()
    assert {values[2] for values in edges(store).values()} == {0.5}


def test_writers_and_refreshers_at_once_lose_no_update(store, reference):
    events = tangle(7, size=600, people=25)
    ingest(reference, *events)

    def write(part):
        own = events[part::3] + random.Random(part).sample(events, 50)
        for start in range(0, len(own), 25):
            ingest(store, *own[start : start + 25])

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write, range(3)))
    assert everything(store) == everything(reference)


def test_settling_also_refreshes_the_neighbours_of_an_erased_account(store):
    ingest(store, follow("gone", "ann"), follow("cat", "ann"), follow("bob", "ann"), follow("ann", "bob"))
    assert edges(store)["cat", "ann"][1] == 0
    ingest(store, event("erase", "gone"), event("erase", "bob"))
    assert store.read(lambda tx: tx.staleness())[0] == 0
    assert edges(store)["cat", "ann"][1] == 1


def test_one_pass_over_a_mostly_stale_graph_misses_nothing_that_is_written_meanwhile(store, reference):
    events = [each for each in tangle(3, size=900, people=40) if each["type"] != "erase"]
    ingest(reference, *events)
    apply(store, *events[:300])
    apply(store, *events[300:600])
    late = iter([events[600:]])
    Refresher(store, RefreshLimits(round_edges=20)).refresh_all(lambda _: apply(store, *next(late, [])))
    assert next(late, None) is None
    Refresher(store).refresh_all()
    assert everything(store) == everything(reference)


def test_batches_grow_with_the_store_and_give_the_same_graph(sqlite, reference):
    events = tangle(4, size=1_500, people=200)
    ingest(reference, *events)
    sqlite.batch_events = 20
    load_batches(sqlite, (batch(events[at : at + 20]) for at in range(0, len(events), 20)))
    assert sqlite.read(totals)["writes"] < 20
    Refresher(sqlite).refresh_all()
    assert everything(sqlite) == everything(reference)
