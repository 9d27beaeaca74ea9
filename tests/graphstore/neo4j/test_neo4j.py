import random
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
from neo4j import GraphDatabase
from neo4j.exceptions import TransientError

import enwalk
from enwalk.service.local_servers import LocalNeo4j
from graphstore import neo4j as neo4j_store
from graphstore import reducer, transfer
from graphstore.neo4j import Neo4jServer, Neo4jStore
from graphstore.records.totals import totals
from graphstore.runtime.errors import Unavailable
from tests.support import walk_laws
from tests.support.events import apply, edges, event, everything, follow, ingest, label, tangle, tweet
from tests.support.waiting import until


@pytest.fixture
def social(on_neo4j):
    chance, names = random.Random(2), "abcdefghij"
    posts = [
        tweet(chance.choice(names[:8]), str(n), chance.choice(["buy now http://x.test", "@x", "@y"]), n % 7)
        for n in range(30)
    ]
    ingest(
        on_neo4j,
        *(follow(*chance.sample(names, 2)) for _ in range(32)),
        follow("a", "end"),
        *posts,
        label("a", "spammer"),
    )
    return edges(on_neo4j)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("options", [{"weights": (3, 1, 0, 2)}, {"method": "deepwalk"}, {"p": 0.25, "q": 3}], ids=str)
def test_cypher_walks_follow_each_law_on_the_stored_dynamics(social, options, directed):
    w, affinity = walk_laws.of_follows(social, (3, 1, 0, 2), directed)
    law = {
        "weights": walk_laws.enwalk(w, affinity),
        "method": walk_laws.deepwalk(w),
        "p": walk_laws.node2vec(w, 0.25, 3),
    }[next(iter(options))]
    with enwalk.Enwalk() as project:
        walks = list(
            enwalk.walk(project, via="cypher", accounts=["a", "c"], walks=3000, length=20, directed=directed, **options)
        )
    assert {walk[0] for walk in walks} == {"a", "c"}
    assert walk_laws.p_value(walks, law, 20) > 0.001


def test_the_documented_queries_run(social, neo4j_server):
    queries = re.findall(r"```cypher\n(.*?)```", (Path(__file__).parents[3] / "docs" / "neo4j.md").read_text(), re.S)
    assert len(queries) == 5
    with GraphDatabase.driver(neo4j_server.url, auth=("neo4j", neo4j_server.password)) as driver:
        assert all(driver.execute_query(query, account="a").records for query in queries)
        stored = driver.execute_query("MATCH (a)-[r:FOLLOWS]->(b) RETURN a.id, b.id, r.ct, r.sr, r.fr, r.me").records
    assert {(a, b): values for a, b, *values in stored} == social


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


def test_a_wrong_password_fails_without_being_tried_again(run, on_neo4j, monkeypatch):
    monkeypatch.setenv("ENWALK_NEO4J_PASSWORD", "wrong password")
    monkeypatch.setenv("ENWALK_KAFKA", "127.0.0.1:1")
    assert re.fullmatch(r"Neo4j at \S+ refused the user or the password: .*\n", run("consume", code=1).stderr)


@pytest.fixture(scope="module")
def small_pool(tmp_path_factory, java_and_maven):
    """A server whose transactions share 64 MiB."""
    with LocalNeo4j(tmp_path_factory.mktemp("small"), extra="dbms.memory.transaction.total.max=64m") as server:
        yield server


@contextmanager
def pool_filled(server):
    """Another client's transactions take all the memory that they can, and keep it."""
    with GraphDatabase.driver(server.url, auth=("neo4j", server.password)) as driver, ExitStack() as held:
        for nodes in (20_000, 2_000):
            with suppress(TransientError):
                while True:
                    transaction = held.enter_context(driver.session()).begin_transaction()
                    transaction.run("UNWIND range(1, $nodes) AS n CREATE (:Ballast {n: n})", nodes=nodes).consume()
        yield


def posts(prefix, count):
    return [tweet(f"{prefix}{number}", "1") for number in range(count)]


def test_a_batch_waits_whole_for_memory_that_other_transactions_hold(small_pool, monkeypatch):
    tries, original = [], reducer.apply
    monkeypatch.setattr(reducer, "apply", lambda tx, batch: tries.append(len(batch)) or original(tx, batch))
    with Neo4jStore(Neo4jServer(small_pool.url, password=small_pool.password)) as store, ThreadPoolExecutor(1) as pool:
        usual = store.batch_events
        with pool_filled(small_pool):
            storing = pool.submit(apply, store, *posts("patient", 3_000))
            until(lambda: len(tries) > 1 or storing.done())
        assert storing.result().stored == 3_000
    assert len(tries) > 1
    assert (set(tries), store.batch_events) == ({3_000}, usual)


def test_a_batch_halves_if_the_memory_stays_short_and_grows_back_later(small_pool, monkeypatch):
    monkeypatch.setattr(neo4j_store, "_MEMORY_PATIENCE", 0)
    with Neo4jStore(Neo4jServer(small_pool.url, password=small_pool.password)) as store:
        with pool_filled(small_pool), pytest.raises(Unavailable, match="no memory"):  # So a consumer goes on waiting.
            apply(store, *posts("small", 1_000))
        before = store.read(totals)["tweets"]
        assert apply(store, *posts("large", 30_000)).stored == store.read(totals)["tweets"] - before == 30_000
        halved = store.batch_events
        assert halved < 30_000
        monkeypatch.setattr(neo4j_store, "_SECONDS_BEFORE_GROWING", 0)
        store.read(totals)
        assert store.batch_events == 2 * halved
