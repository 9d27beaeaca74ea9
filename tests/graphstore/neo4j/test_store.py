import re
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import pytest
from neo4j import GraphDatabase
from neo4j.exceptions import TransientError

from enwalk.service.local_servers import LocalNeo4j
from graphstore import reducer
from graphstore.neo4j import Neo4jServer, Neo4jStore, store as neo4j_store
from graphstore.records.totals import totals
from graphstore.runtime.errors import EnwalkError, Unavailable
from graphstore.store import Conflict
from tests.support.events import (
    apply,
    tweet,
)
from tests.support.waiting import until


def test_a_wrong_password_fails_without_being_tried_again(run, on_neo4j, monkeypatch):
    monkeypatch.setenv("ENWALK_NEO4J_PASSWORD", "wrong password")
    monkeypatch.setenv("ENWALK_KAFKA", "127.0.0.1:1")
    assert re.fullmatch(r"Neo4j at \S+ refused the user or the password: .*\n", run("consume", code=1).stderr)


@pytest.fixture(scope="module")
def small_pool(tmp_path_factory, java_and_maven):
    """Start a server whose transactions share 64 MiB."""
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
    attempts, original = [], reducer.apply
    monkeypatch.setattr(reducer, "apply", lambda tx, batch: attempts.append(len(batch)) or original(tx, batch))
    with Neo4jStore(Neo4jServer(small_pool.url, password=small_pool.password)) as store, ThreadPoolExecutor(1) as pool:
        usual = store.batch_events
        with pool_filled(small_pool):
            storing = pool.submit(apply, store, *posts("patient", 3_000))
            until(lambda: len(attempts) > 1 or storing.done())
        assert storing.result().stored == 3_000
    assert len(attempts) > 1
    assert (set(attempts), store.batch_events) == ({3_000}, usual)


def test_a_batch_halves_if_the_memory_stays_short_and_grows_back_later(small_pool, monkeypatch):
    monkeypatch.setattr(neo4j_store, "_MEMORY_RETRY_SECONDS", 0)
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


def test_a_neo4j_store_of_a_newer_format_is_refused(neo4j, neo4j_server):
    neo4j.write(lambda tx: tx.records.put("store", {"format": "99"}))
    with pytest.raises(EnwalkError, match=r"format 99.*upgrade enwalk"):
        Neo4jStore(Neo4jServer(neo4j_server.url, password=neo4j_server.password))


def test_a_conflict_runs_the_transaction_again_and_another_error_does_not(neo4j):
    errors = [Conflict(), Conflict(), Unavailable("Another server is down."), Conflict()]

    def fail(tx):
        raise errors.pop(0)

    with pytest.raises(Unavailable, match="Another server"):
        neo4j.write(fail)
    assert len(errors) == 1


def test_a_server_that_never_answers_is_given_up(monkeypatch):
    monkeypatch.setattr(neo4j_store, "_FIRST_RETRY_SECONDS", 0.1)
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))
        with pytest.raises(Unavailable, match="is not available"):
            Neo4jStore(Neo4jServer(f"bolt://127.0.0.1:{closed_port.getsockname()[1]}"))
