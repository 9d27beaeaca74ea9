"""A Mastodon server's public stream. It has no replay, so what was missed is fetched from the public timeline."""

import logging
from collections.abc import Generator, Iterator
from contextlib import suppress
from threading import Event
from typing import Any

from msgspec import Raw, Struct, json

from graphstore.runtime.errors import EnwalkError, RateLimited
from ingest.files import json_repair, jsonl
from ingest.http_client import HttpClient, Shape
from ingest.live import sockets
from ingest.live.listener import Cursor, Gap, Heard, now

log = logging.getLogger("enwalk.live")

_TIMELINES = {"public": {}, "public:local": {"local": "true"}, "public:remote": {"remote": "true"}}
_PAGE = 40
_CLOSED = (401, 403, 404, 422)


class _Frame(Struct, gc=False):
    event: str | None = None
    payload: str | int | None = None
    error: str | None = None


class _Status(Struct, gc=False):
    id: str


def api(url: str, token: str) -> HttpClient:
    url = url if "://" in url else f"https://{url}"
    host = url.partition("://")[2].partition("/")[0].rpartition("@")[2]
    return HttpClient(f"Mastodon at {host}", url, {"authorization": f"Bearer {token.strip()}"})


class Mastodon:
    def __init__(self, server: HttpClient, stream: str = "public") -> None:
        self._api, self._stream, self.name = server, stream, f"{server.name} ({stream})"

    def saved(self, cursors: dict[str, Cursor]) -> Cursor | None:
        """Each server numbers a post in its own way, so one that two had seen would count twice."""
        for name in cursors:
            if name.startswith("Mastodon at ") and not name.lower().startswith(f"{self._api.name} (".lower()):
                raise EnwalkError(f"This store holds the posts of {name}: give another server a home of its own.")
        return cursors.get(self.name)

    def listen(self, cursor: Cursor | None, done: Event) -> Iterator[Heard]:
        """The timeline is read before connecting, which may take long, and again after, so that nothing falls between."""
        address, began = self._address(), now()
        if cursor:
            cursor, _ = yield from self._missed(cursor, done)
        with sockets.opened(self.name, address, done, self._api.headers) as messages:
            log.info("Listening to %s.", self.name)
            if cursor:
                cursor, whole = yield from self._missed(cursor, done)
                missing = "edits and deletes" if whole else "posts, edits and deletes"
                yield Heard(cursor, gap=Gap(self.name, cursor.time, now(), f"{missing} could not be fetched"))
            else:
                # An id starts with the milliseconds of its post, so this is a cursor even before the first is heard.
                yield Heard(cursor := Cursor(began, str(began // 1000 << 16)))
            for message in messages:
                frame = _decoded(message, _Frame) or _Frame()
                if frame.error:
                    raise EnwalkError(f"{self.name} refuses the stream: {frame.error[:100]}.")
                id = _id(str(frame.payload).encode()) if frame.event == "update" else ""
                yield Heard(cursor := Cursor(now(), _newer(cursor.status, id)), message, _position(id))

    def _missed(self, cursor: Cursor, done: Event) -> Generator[Heard, None, tuple[Cursor, bool]]:
        """Returns the cursor after the posts, and whether the timeline gives them. A disabled one is merely empty."""
        while page := self._page(done, min_id=cursor.status, limit=_PAGE):
            before = cursor
            for status in map(bytes, reversed(page)):
                id = _id(status)
                yield Heard(cursor := Cursor(cursor.time, _newer(cursor.status, id)), status, _position(id))
            if len(page) < _PAGE or cursor == before:
                return cursor, True
        return cursor, bool(self._page(done, limit=1))

    def _page(self, done: Event, **wanted: object) -> list[Raw]:
        while not done.is_set():
            try:
                answer = self._api.call(
                    "GET", "/api/v1/timelines/public", _CLOSED, params=_TIMELINES[self._stream] | wanted
                )
                return self._api.decode(answer, list[Raw]) if answer.is_success else []
            except RateLimited as busy:
                log.warning("%s Going on in %.0f s.", busy, busy.seconds)
                done.wait(busy.seconds)
        raise EnwalkError(f"{self.name} was stopped while its timeline was being read.")

    def _address(self) -> str:
        """The stream may be on another host, which the server names."""
        answer, host = self._api.call("GET", "/api/v2/instance", _CLOSED), None
        if answer.is_success:
            with suppress(KeyError, TypeError):
                host = self._api.decode(answer, dict[str, Any])["configuration"]["urls"]["streaming"]
        host = host if isinstance(host, str) and host else self._api.url
        host = "ws" + host.removeprefix("http") if host.startswith("http") else host
        if self._api.url.startswith("https") and not host.startswith("wss://"):
            raise EnwalkError(f"{self.name} names a stream without TLS, which would expose the token.")
        return f"{host.rstrip('/')}/api/v1/streaming?stream={self._stream}"


def _decoded(message: bytes, shape: type[Shape]) -> Shape | None:
    """A message that is not of the protocol is its reader's to reject."""
    with suppress(*jsonl.UNDECODABLE):
        return json_repair.decoded(json.Decoder(shape).decode, message)
    return None


def _id(status: bytes) -> str:
    return found.id if (found := _decoded(status, _Status)) and len(found.id) <= 64 else ""


def _newer(*ids: str) -> str:
    return max(ids, key=lambda id: (len(id), id))


def _position(id: str) -> int:
    return int(id) if id.isascii() and id.isdigit() and len(id) < 19 else 0
