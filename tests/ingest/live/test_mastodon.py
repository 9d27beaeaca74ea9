"""These tests listen to a stand-in that follows Mastodon's documented streaming and REST APIs."""

import json
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from graphstore.records.totals import totals
from graphstore.runtime.errors import EnwalkError
from ingest.live import listener
from tests.support.events import texts
from tests.support.stand_ins import http_server, socket_server

FIRST = (listener.now() // 1000 + 3_600_000) << 16
"""This id is newer than any test's start."""


def status(number, text="hello"):
    account = {"id": "1", "acct": "Ann", "url": "https://social.test/@Ann", "followers_count": 3, "following_count": 4}
    return {
        "id": str(FIRST + number),
        "created_at": "2024-01-01T00:00:00.000Z",
        "content": f"<p>{text}</p>",
        "account": account,
    }


def frame(event, payload):
    return {"stream": ["public"], "event": event, "payload": payload if event == "delete" else json.dumps(payload)}


@contextmanager
def server(*connections, timeline=(), failures=()):
    """Each connection gets its frames, and all but the last are then dropped. The stream has a host of its own."""
    connections, failures = list(connections), list(failures)

    def talk(connection, _):
        for each in connections.pop(0):
            connection.send(json.dumps(each))
        if not connections:
            connection.recv()

    def refuse(request):
        assert request.path == "/api/v1/streaming"
        return None if request.headers["authorization"] == "Bearer token" else 401

    def answer(request):
        if request.path == "/api/v2/instance":
            return 200, {"configuration": {"urls": {"streaming": stream.url}}}
        assert (request.path, request.headers["authorization"]) == ("/api/v1/timelines/public", "Bearer token")
        if failures:
            return failures.pop(0)
        newer = [each for each in timeline if int(each["id"]) > int(request.query.get("min_id", [0])[0])]
        return 200, newer[: min(40, int(request.query["limit"][0]))][::-1]

    with socket_server(talk, refuse) as stream, http_server(answer) as rest:
        yield SimpleNamespace(stream=stream, rest=rest, settings={"mastodon_url": rest.url, "mastodon_token": "token"})


def test_posts_that_were_missed_come_from_the_timeline_and_the_gap_is_reported(sqlite, listen_to):
    before = [frame("update", status(0)), frame("update", status(1)), frame("delete", str(FIRST))]
    after = [
        frame("status.update", status(1, "edited") | {"edited_at": "2024-01-02T00:00:00Z"}),
        frame("update", status(100)),
    ]
    busy = (429, {}, {"x-ratelimit-reset": "2024-01-01T00:00:00.000000Z"})
    with (
        server(before, after, timeline=list(map(status, range(1, 100))), failures=[busy]) as running,
        listen_to(sqlite, "mastodon", mastodon_stream="public:local", **running.settings) as wait,
    ):
        wait(lambda: sqlite.read(totals)["tweets"] == 101)
    assert [texts(sqlite)["ann@social.test", str(FIRST + n)] for n in range(3)] == [None, "edited", "hello"]
    assert [gap.missing for gap in sqlite.read(listener.GAPS.all).values()] == [
        "edits and deletes could not be fetched"
    ]
    assert [cursor.status for cursor in sqlite.read(listener.CURSORS.all).values()] == [str(FIRST + 100)]
    assert running.stream.requests[0].query == {"stream": ["public:local"]}
    assert all(request.query["local"] == ["true"] for request in running.rest.requests if request.query)


@pytest.mark.parametrize("closed", [(422, {"error": "closed"}), (200, [])], ids=["refused", "disabled"])
def test_after_a_restart_a_closed_timeline_is_a_gap_in_the_posts(sqlite, listen_to, closed):
    with server([], [frame("update", status(5))], failures=[closed] * 4) as running:
        with listen_to(sqlite, "mastodon", **running.settings) as wait:
            wait(lambda: sqlite.read(listener.CURSORS.all))
        with listen_to(sqlite, "mastodon", **running.settings) as wait:
            wait(lambda: sqlite.read(totals)["tweets"])
    assert [gap.missing for gap in sqlite.read(listener.GAPS.all).values()] == [
        "posts, edits and deletes could not be fetched"
    ]


@pytest.mark.parametrize(
    ("token", "cause"),
    [
        (None, "ENWALK_MASTODON_TOKEN"),
        ("s3cret", "401: check its credentials"),
        ("s3cret\né", "line break"),
        ("token", "scopes"),
    ],
)
def test_a_refusal_ends_it_and_shows_no_token(sqlite, listen_to, token, cause):
    with (
        server([{"error": "Access token does not have the required scopes", "status": 401}]) as running,
        pytest.raises(EnwalkError, match=cause) as failure,
        listen_to(sqlite, "mastodon", **running.settings | {"mastodon_token": token}) as wait,
    ):
        wait(lambda: False)
    assert "s3cret" not in str(failure.value)


def test_a_second_server_is_refused_for_the_same_store(sqlite, listen_to):
    with server([]) as first, server([]) as second:
        with listen_to(sqlite, "mastodon", **first.settings) as wait:
            wait(lambda: sqlite.read(listener.CURSORS.all))
        with (
            pytest.raises(EnwalkError, match="a home of its own"),
            listen_to(sqlite, "mastodon", **second.settings) as wait,
        ):
            wait(lambda: False)
