import json
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
from neo4j import GraphDatabase

import enwalk
from enwalk.service import local_servers
from graphstore.neo4j import Neo4jServer, Neo4jStore
from graphstore.records import watchlist
from graphstore.sqlite import SqliteStore
from tests.support import commands
from tests.support.events import at, label, write_lines
from tests.support.topics import Topics

_NO_PARAMETERS = SimpleNamespace(params={})


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the slow tests, and those on Neo4j and Kafka")
    parser.addoption("--neo4j", default=local_servers.NEO4J_VERSION, help="the version of Neo4j to test on")


def pytest_configure():
    """Idle threads must not spin while another worker needs the core, and servers this brief gain nothing from tuning."""
    os.environ.setdefault("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Leave out the slow tests unless they are asked for, and share the others out among the workers.

    One worker has the servers, and the other tests of a folder stay together with its costly fixtures.
    """
    slow = set()
    for item in items:
        given = {*item.fixturenames, *map(str, getattr(item, "callspec", _NO_PARAMETERS).params.values())}
        on_servers = given & {"java_and_maven", "neo4j"}
        item.add_marker(pytest.mark.xdist_group("servers" if on_servers else item.path.parent.name))
        if (on_servers or item.get_closest_marker("slow")) and not config.getoption("--slow"):
            slow.add(item)
    config.hook.pytest_deselected(items=list(slow))
    items[:] = [item for item in items if item not in slow]


@pytest.fixture(autouse=True)
def _scratch_settings(tmp_path, monkeypatch):
    """No test sees the settings of whoever runs it."""
    for name in [name for name in os.environ if name.startswith("ENWALK_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("ENWALK_HOME", str(tmp_path / "home"))


@pytest.fixture
def sqlite(tmp_path):
    with SqliteStore(tmp_path / "test.db") as store:
        yield store


@pytest.fixture
def reference(tmp_path):
    """A second store, for the clean run that another is compared with."""
    with SqliteStore(tmp_path / "reference.db") as store:
        yield store


@pytest.fixture(scope="session")
def java_and_maven():
    if missing := local_servers.missing_tools():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"Neo4j and Kafka need {' and '.join(missing)}")


@pytest.fixture(scope="session")
def neo4j_server(tmp_path_factory, request, java_and_maven):
    with local_servers.LocalNeo4j(
        tmp_path_factory.mktemp("neo4j"), version=request.config.getoption("--neo4j")
    ) as server:
        yield server


@pytest.fixture(scope="session")
def kafka_server(tmp_path_factory, java_and_maven):
    with local_servers.LocalKafka(tmp_path_factory.mktemp("kafka")) as server:
        yield server


@pytest.fixture
def neo4j(neo4j_server):
    """The server's store, emptied."""
    with GraphDatabase.driver(neo4j_server.url, auth=("neo4j", neo4j_server.password)) as driver:
        driver.execute_query("MATCH (n) DETACH DELETE n")
    with Neo4jStore(Neo4jServer(neo4j_server.url, password=neo4j_server.password)) as store:
        yield store


@pytest.fixture(params=["sqlite", "neo4j"])
def store(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def start(tmp_path):
    """Starts the command, as a user would. Whatever still runs after the test is killed."""
    started = []

    def start(*arguments):
        command = [sys.executable, "-m", "enwalk", *map(str, arguments)]
        started.append(
            subprocess.Popen(command, cwd=tmp_path, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        )
        return started[-1]

    yield start
    for process in started:
        if process.poll() is None:
            process.kill()
            process.communicate()


@pytest.fixture
def run(tmp_path):
    """Runs the command to its end, and checks its exit code."""

    def run(*arguments, code=0):
        done = commands.completed(arguments, tmp_path)
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == code, done.stderr
        return done

    return run


@pytest.fixture
def topics(kafka_server, monkeypatch):
    topics = Topics(kafka_server.address)
    monkeypatch.setenv("ENWALK_KAFKA", topics.address)
    monkeypatch.setenv("ENWALK_TOPIC_PREFIX", topics.prefix)
    yield topics
    topics.admin.close()


@pytest.fixture
def on_neo4j(neo4j, neo4j_server, monkeypatch):
    """The settings name the emptied Neo4j store."""
    monkeypatch.setenv("ENWALK_STORE", neo4j_server.url)
    monkeypatch.setenv("ENWALK_NEO4J_PASSWORD", neo4j_server.password)
    return neo4j


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    """A home that was trained on the first 35 days of a stream, the rest of the stream, and the true spammers."""
    home = tmp_path_factory.mktemp("world")
    truth = enwalk.simulate(home / "all.jsonl", accounts=1500, days=60, spammer_share=0.25)
    events = [json.loads(line) for line in (home / "all.jsonl").read_text().splitlines()]
    early, later = (
        [e for e in events if e["time"] < at(35)],
        [e for e in events if e["time"] >= at(35) and e["type"] != "label"],
    )
    present = truth.filter(truth["account"].is_in([event["account"] for event in early]))
    early += [label(account, said, day=34) for account, said in present["account", "label"][::2].rows()]
    write_lines(home / "early.jsonl", early)
    write_lines(home / "all.jsonl", early + later)
    truth["account", "label"].write_csv(home / "truth.csv")
    with enwalk.Enwalk(home / "home") as project:
        project.ingest(home / "early.jsonl")
        assert project.train(threads=1).report.verified
        project.store.write(watchlist.enable)
    return home / "home", later, set(truth.filter(label="spammer")["account"])


@pytest.fixture
def watched_project(world, tmp_path):
    """A copy of the world's home."""
    shutil.copytree(world[0], tmp_path / "home")
    with enwalk.Enwalk() as project:
        project.store.write(watchlist.record_reader)  # as a running detector does
        yield project
