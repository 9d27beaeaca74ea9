"""Listen to a Mastodon server's public stream.

The stream has no replay, so missed posts come from the timeline.
"""

import logging
from collections.abc import Generator, Iterator
from contextlib import suppress
from threading import Event
from typing import Any

from msgspec import Raw, Struct, json
from tenacity import Retrying, retry_if_exception_type

from graphstore.runtime.errors import EnwalkError, RateLimited
from ingest.files.json_repair import decode_or_none
from ingest.http_client import HttpClient
from ingest.live import sockets
from ingest.live.listener import Cursor, Gap, StreamItem, now

log = logging.getLogger("enwalk.live")

_TIMELINES = {"public": {}, "public:local": {"local": "true"}, "public:remote": {"remote": "true"}}
_PAGE_SIZE = 40
_NOT_OFFERED = (401, 403, 404, 422)
"""A server answers with one of these statuses if it does not offer an endpoint to this user."""


class _Frame(Struct, gc=False):
    """Holds one message of the stream. The payload of an "update" is a post, as JSON in a string."""

    event: str | None = None
    payload: str | int | None = None
    error: str | None = None


class _Status(Struct, gc=False):
    """Mastodon calls a post a status. Only its id is needed here."""

    id: str


def api_client(url: str, token: str) -> HttpClient:
    """Return a client for a Mastodon server's REST API, which logs in with a user's token."""
    url = url if "://" in url else f"https://{url}"
    host = url.partition("://")[2].partition("/")[0].rpartition("@")[2]
    return HttpClient(f"Mastodon at {host}", url, {"authorization": f"Bearer {token.strip()}"})


class Mastodon:
    """Listens to one of a Mastodon server's public streams."""

    def __init__(self, server: HttpClient, stream: str) -> None:
        self._api, self._stream, self.name = server, stream, f"{server.name} ({stream})"

    def start_cursor(self, cursors: dict[str, Cursor]) -> Cursor | None:
        """Return this stream's cursor, and refuse a store that has listened to another server.

        Each server numbers a post in its own way, so one that two had seen would count twice.
        """
        for name in cursors:
            if name.startswith("Mastodon at ") and not name.lower().startswith(f"{self._api.name} (".lower()):
                raise EnwalkError(f"This store holds the posts of {name}: give another server a home of its own.")
        return cursors.get(self.name)

    def listen(self, cursor: Cursor | None, done: Event) -> Iterator[StreamItem]:
        """Yield the posts that were missed since the cursor, and then the messages of one connection.

        The timeline is read before connecting, since that may take long, and again after, so that no post is missed.
        """
        url, began = self._stream_url(), now()
        if cursor:
            cursor, _ = yield from self._backfill(cursor, done)
        with sockets.open_stream(self.name, url, done, self._api.headers) as messages:
            if cursor:
                cursor, has_posts = yield from self._backfill(cursor, done)
                missing = "edits and deletes" if has_posts else "posts, edits and deletes"
                yield StreamItem(cursor, gap=Gap(self.name, cursor.time, now(), f"{missing} could not be fetched"))
            else:
                # An id starts with the milliseconds of its post, so this is a cursor even before the first arrives.
                yield StreamItem(cursor := Cursor(began, str(began // 1000 << 16)))
            for message in messages:
                frame = decode_or_none(json.Decoder(_Frame).decode, message) or _Frame()
                if frame.error:
                    raise EnwalkError(f"{self.name} refuses the stream: {frame.error[:100]}.")
                id = _status_id(str(frame.payload).encode()) if frame.event == "update" else ""
                yield StreamItem(cursor := Cursor(now(), _newest(cursor.status, id)), message, _position(id))

    def _backfill(self, cursor: Cursor, done: Event) -> Generator[StreamItem, None, tuple[Cursor, bool]]:
        """Yield the timeline's posts past the cursor. Return the new cursor, and whether the timeline is open.

        A disabled timeline is merely empty, so it is told from a quiet one by asking for any post.
        """
        while page := self._read_page(done, min_id=cursor.status, limit=_PAGE_SIZE):
            before = cursor
            for status in map(bytes, reversed(page)):
                id = _status_id(status)
                yield StreamItem(cursor := Cursor(cursor.time, _newest(cursor.status, id)), status, _position(id))
            if len(page) < _PAGE_SIZE or cursor == before:
                return cursor, True
        return cursor, bool(self._read_page(done, limit=1))

    def _read_page(self, done: Event, **query: object) -> list[Raw]:
        """Return a page of the timeline, newest first, which is empty if it is closed. A rate limit is waited out."""
        query |= _TIMELINES[self._stream]
        for attempt in Retrying(retry=retry_if_exception_type(RateLimited), wait=_requested_pause, sleep=done.wait):  # type: ignore[arg-type]
            if done.is_set():
                raise EnwalkError(f"{self.name} was stopped while its timeline was being read.")
            with attempt:
                response = self._api.call("GET", "/api/v1/timelines/public", _NOT_OFFERED, params=query)
        return self._api.decode(response, list[Raw]) if response.is_success else []

    def _stream_url(self) -> str:
        """Return the address of the stream, which may be on another host that the server names."""
        response, host = self._api.call("GET", "/api/v2/instance", _NOT_OFFERED), None
        if response.is_success:
            with suppress(KeyError, TypeError):
                host = self._api.decode(response, dict[str, Any])["configuration"]["urls"]["streaming"]
        host = host if isinstance(host, str) and host else self._api.url
        host = "ws" + host.removeprefix("http") if host.startswith("http") else host
        if self._api.url.startswith("https") and not host.startswith("wss://"):
            raise EnwalkError(f"{self.name} names a stream without TLS, which would expose the token.")
        return f"{host.rstrip('/')}/api/v1/streaming?stream={self._stream}"


def _requested_pause(state: Any) -> float:
    """Log a rate limit, and return the seconds that the server has asked to wait."""
    error: RateLimited = state.outcome.exception()
    log.warning("%s Going on in %.0f s.", error, error.seconds)
    return error.seconds


def _status_id(status: bytes) -> str:
    """Return the id of a post, or "" if it has none that can be used."""
    found = decode_or_none(json.Decoder(_Status).decode, status)
    return found.id if found and len(found.id) <= 64 else ""


def _newest(*ids: str) -> str:
    """Return the newest id. Mastodon's ids sort by their length, and then as text."""
    return max(ids, key=lambda id: (len(id), id))


def _position(id: str) -> int:
    """Return an id as a number that the store can hold, or 0."""
    return int(id) if id.isascii() and id.isdigit() and len(id) < 19 else 0
