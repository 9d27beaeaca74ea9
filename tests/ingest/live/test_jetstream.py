"""These tests listen to a stand-in that follows Jetstream's lexicon and its rules for cursors."""

import json
import secrets
import signal
from contextlib import contextmanager
from datetime import UTC, datetime
from threading import Event

import pytest
from hypothesis import given, settings, strategies as st
from typer.testing import CliRunner

import enwalk
from enwalk.cli import app
from graphstore.records.totals import totals
from graphstore.runtime.errors import EnwalkError, UsageError
from ingest.formats.options import ReadOptions
from ingest.live import jetstream, listener
from tests.support.events import accounts, follows
from tests.support.stand_ins import socket_server
from tests.support.waiting import until

V1, V2 = "/subscribe", "/xrpc/network.bsky.jetstream.subscribeEvents"
START = 1_700_000_000_000_000


def at(minute):
    return START + minute * 60_000_000


def commit(minute, collection="app.bsky.feed.post", operation="create", rkey=None, **record):
    fields = {"rev": "r", "operation": operation, "collection": collection, "rkey": rkey or str(minute)}
    return at(minute), fields | ({"record": record} if record else {})


def post(minute, text="hello"):
    return commit(minute, text=text)


def framed(path, time, fields):
    if path == V1:
        return json.dumps({"did": "did:plc:ann", "time_us": time, "kind": "commit", "commit": fields})
    payload = {"$type": f"{V2[6:]}#commit", "seq": 1, "did": "did:plc:ann", **fields}
    return json.dumps(
        {"$type": "message", "payload": payload | {"time": datetime.fromtimestamp(time / 1e6, UTC).isoformat()}}
    )


@contextmanager
def server(log, floor=0, breaks=()):
    """A cursor is inclusive, and one below the floor is raised to it. With none, all of `log` happens now.

    Each of `breaks` ends one connection after so many events.
    """
    breaks = list(breaks)

    def talk(connection, request):
        cursor = int(request.query.get("cursor", [floor])[0])
        wanted = request.query["collections" if request.path == V2 else "wantedCollections"]
        if request.path == V2 and cursor < floor:
            connection.send(
                json.dumps({"$type": "message", "payload": {"$type": f"{V2[6:]}#info", "name": "OutdatedCursor"}})
            )
        limit = breaks.pop(0) if breaks else None
        for time, fields in [each for each in log if each[0] >= max(cursor, floor)][:limit]:
            if isinstance(fields, str) or fields["collection"] in wanted:
                connection.send(fields if isinstance(fields, str) else framed(request.path, time, fields))
        if limit is None:
            connection.recv()
        elif request.path == V2:
            connection.send(json.dumps({"$type": "error", "error": "ConsumerTooSlow"}))
            connection.recv()

    def refuse(request):
        return (
            404
            if request.path not in (V1, V2)
            else 400
            if request.path == V2 and "wantedCollections" in request.query
            else None
        )

    with socket_server(talk, refuse) as running:
        yield running


def cursor_time(store):
    return max((cursor.time for cursor in store.read(listener.CURSORS.all).values()), default=None)


@pytest.mark.parametrize("path", [V1, V2])
def test_a_broken_connection_loses_nothing_and_a_bad_frame_is_rejected_alone(sqlite, listen_to, path):
    log = [
        commit(0, "app.bsky.graph.follow", subject="did:plc:bob"),
        commit(1, "app.bsky.graph.follow", subject="did:plc:cat"),
        (at(1), '{"did": "did:plc:ann", "time_'),
        post(2, "buy now"),
        commit(3, "app.bsky.graph.follow", "delete", rkey="0"),
        post(4, "x" * 2**20),
        post(5),
    ]
    with server(log, breaks=[3]) as running, listen_to(sqlite, "jetstream", jetstream_url=running.url + path) as wait:
        wait(lambda: cursor_time(sqlite) == at(5))
    assert [request.query.get("cursor") for request in running.requests] == [None, [str(at(1) - 10_000_000)]]
    assert follows(sqlite) == [("did:plc:ann", "did:plc:cat")]
    assert accounts(sqlite)["did:plc:ann"]["fraud_tweets"] == 1
    assert (sqlite.read(totals)["tweets"], sqlite.read(totals)["rejected"], sqlite.read(listener.GAPS.all)) == (
        3,
        1,
        {},
    )


@pytest.mark.parametrize("path", [V1, V2])
def test_it_goes_on_from_its_cursor_on_another_server_and_reports_what_that_has_lost(sqlite, listen_to, path, caplog):
    log = list(map(post, range(9)))
    for last, floor in ((2, 0), (4, 1), (8, 7)):
        with (
            server(log[: last + 1], at(floor)) as running,
            listen_to(sqlite, "jetstream", jetstream_url=running.url + path) as wait,
        ):
            wait(lambda: cursor_time(sqlite) == at(last))  # noqa: B023
    assert sqlite.read(totals)["tweets"] == 7
    assert [(gap.since, gap.until) for gap in sqlite.read(listener.GAPS.all).values()] == [(at(4), at(7))]
    assert "from 2023-11-14T22:17:20Z to 2023-11-14T22:20:20Z" in caplog.text


def test_the_cursor_does_not_pass_what_could_not_be_delivered(sqlite):
    def deliver(_):
        raise EnwalkError("The disk is full.")

    with server([post(0)]) as running, pytest.raises(EnwalkError, match="disk is full"):
        listener.listen(sqlite, jetstream.Jetstream(running.url), ReadOptions(format="jetstream"), deliver, Event())
    assert cursor_time(sqlite) is None


def test_a_time_in_the_future_does_not_move_the_cursor(sqlite, listen_to):
    log = [post(0), post(50_000_000), post(1)]
    with server(log) as running, listen_to(sqlite, "jetstream", jetstream_url=running.url) as wait:
        wait(lambda: sqlite.read(totals)["tweets"] == 2)
    assert cursor_time(sqlite) == at(1)


def test_a_wrong_address_is_named_at_once(sqlite, listen_to):
    with server([]) as running:
        for url, cause in [
            (None, "No Jetstream"),
            ("ftp://127.0.0.1", "must be like"),
            (f"{running.url}/x", "answered 404"),
        ]:
            with pytest.raises(EnwalkError, match=cause), listen_to(sqlite, "jetstream", jetstream_url=url) as wait:
                wait(lambda: False)
    with pytest.raises(UsageError, match="cannot ask for compress"):
        jetstream.Jetstream("ws://127.0.0.1/subscribe?compress=true")


def test_into_kafka_and_from_there_into_the_store(topics, listen_to):
    log = [post(0, "buy now"), commit(1, "app.bsky.graph.follow", subject="did:plc:bob")]
    with enwalk.Enwalk() as project, server(log) as running:
        with listen_to(project.store, "jetstream", "kafka", jetstream_url=running.url) as wait:
            wait(lambda: cursor_time(project.store) == at(1))
        assert project.status()["accounts"] == 0
        project.consume(until_idle=True)
        assert project.export("accounts")["fraud_tweets", "following"].rows() == [(1, 1), (0, 0)]


def test_a_message_that_is_too_large_for_kafka_is_not_lost(topics, listen_to):
    topics.create("tweets", **{"max.message.bytes": "2000"})
    with enwalk.Enwalk() as project, server([post(0, secrets.token_hex(9_000))]) as running:
        with listen_to(project.store, "jetstream", "kafka", jetstream_url=running.url) as wait:
            wait(lambda: cursor_time(project.store) == at(0))
        assert project.status()["tweets"] == 1


def test_the_command_stops_cleanly_and_says_how_far_it_came(start):
    with enwalk.Enwalk() as project, server([post(0), post(1)]) as running:
        process = start("listen", "jetstream", running.url)
        until(lambda: process.poll() is not None or cursor_time(project.store) == at(1))
        process.send_signal(signal.SIGTERM)
        assert (process.communicate(timeout=60)[0], process.returncode) == ("Stored 2 events; 0 rejected.\n", 0)
    report = json.loads(CliRunner().invoke(app, ["gaps", "--json"]).stdout)
    assert report == {"heard_until": {f"Jetstream at {running.url[5:]}": "2023-11-14T22:14:20Z"}, "gaps": []}


TIMES = st.sampled_from(["0001-01-01T00:00:00", "9999-12-31T23:59:59-23:00", "2024-01-01T00:00:00Z", "x"])
FRAMES = st.recursive(
    st.none() | st.integers() | TIMES,
    lambda inner: st.dictionaries(st.sampled_from(["$type", "time", "time_us", "payload", "name", "error"]), inner),
    max_leaves=5,
)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(FRAMES.map(lambda frame: json.dumps(frame).encode()) | st.binary())
def test_any_frame_gives_a_time_that_can_be_a_cursor_or_none(message):
    time = jetstream._read_envelope(message)[1]
    assert time == 0 or "2001" < listener.format_time(time) < "2200"
