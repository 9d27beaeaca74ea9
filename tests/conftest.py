import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
from neo4j import GraphDatabase

from enwalk import servers
from graphstore.neo4j import Neo4jServer, Neo4jStore
from graphstore.sqlite import SqliteStore
from tests import commands
from tests.topics import Topics

_NO_PARAMETERS = SimpleNamespace(params={})


def pytest_addoption(parser):
    parser.addoption("--neo4j", default=servers.NEO4J_VERSION, help="the version of Neo4j to test on")


def pytest_configure():
    """Idle threads must not spin while another worker needs the core, and servers this brief gain nothing from tuning."""
    os.environ.setdefault("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """With several workers, one has the servers, and a folder's other tests stay with its costly fixtures."""
    for item in items:
        given = {*item.fixturenames, *map(str, getattr(item, "callspec", _NO_PARAMETERS).params.values())}
        on_servers = given & {"java_and_maven", "neo4j"}
        item.add_marker(pytest.mark.xdist_group("servers" if on_servers else item.path.parent.name))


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
    if missing := servers.missing_tools():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"Neo4j and Kafka need {' and '.join(missing)}")


@pytest.fixture(scope="session")
def neo4j_server(tmp_path_factory, request, java_and_maven):
    with servers.LocalNeo4j(tmp_path_factory.mktemp("neo4j"), version=request.config.getoption("--neo4j")) as server:
        yield server


@pytest.fixture(scope="session")
def kafka_server(tmp_path_factory, java_and_maven):
    with servers.LocalKafka(tmp_path_factory.mktemp("kafka")) as server:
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
