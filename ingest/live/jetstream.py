"""Bluesky's Jetstream, at either of its endpoints.

The cursor is a time. Both endpoints take one, and it holds on any server, which a sequence number does not.
"""

import logging
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from threading import Event
from urllib.parse import parse_qs, urlencode, urlsplit

from msgspec import Struct, field, json
from xxhash import xxh3_64_hexdigest

from graphstore.runtime.errors import Unavailable, UsageError
from ingest.files import json_repair, jsonl
from ingest.formats.jetstream import COLLECTIONS
from ingest.live import sockets
from ingest.live.listener import Cursor, Gap, Heard, now

log = logging.getLogger("enwalk.live")

_REWIND = 10_000_000
"""Events are not quite in order, and two servers do not see one at quite the same time."""
_AHEAD = 600_000_000
"""A time so far past our own clock does not move the cursor."""
_LEAST = 10**15
"""A smaller cursor would be taken for a sequence number."""
_SCHEMES = {"ws": "ws", "wss": "wss", "http": "ws", "https": "wss"}


class _Envelope(Struct, gc=False):
    type: str = field(name="$type", default="")
    time_us: int | None = None
    time: datetime | None = None
    payload: "_Envelope | None" = None
    name: str | None = None
    error: str | None = None


_envelope = json.Decoder(_Envelope).decode


class Jetstream:
    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url if "://" in url else f"wss://{url}")
            self._parts = parts._replace(scheme=_SCHEMES[parts.scheme], path=parts.path.rstrip("/") or "/subscribe")
        except (KeyError, ValueError):
            raise UsageError("Jetstream's address must be like wss://jetstream.example/subscribe.") from None
        self._query = parse_qs(parts.query)
        if not self._query.keys().isdisjoint(("compress", "zstdDictionary", "requireHello")):
            raise UsageError("Jetstream's address cannot ask for compress, zstdDictionary or requireHello.")
        filters = sorted(each for each in self._query.items() if each[0] != "cursor")
        self._filters = f" ({xxh3_64_hexdigest(repr(filters).encode())[:8]})" if filters else ""
        self.name = f"Jetstream at {parts.netloc.rpartition('@')[2]}{self._filters}"

    def saved(self, cursors: dict[str, Cursor]) -> Cursor | None:
        """On a new server, it goes on from where it was on the last."""
        others = [
            cursor
            for name, cursor in cursors.items()
            if name.startswith("Jetstream at ") and name.partition(" (")[2] == self._filters[2:]
        ]
        return cursors.get(self.name) or max(others, default=None)

    def listen(self, cursor: Cursor | None, done: Event) -> Iterator[Heard]:
        """A replay must begin with an event that has been heard already. If it begins later, there is a gap."""
        resumed, outdated = cursor, False
        with sockets.opened(self.name, self._address(cursor), done) as messages:
            log.info("Listening to %s.", self.name)
            for message in messages:
                (envelope, time), gap = _opened(message), None
                if envelope.type == "error":
                    raise Unavailable(f"{self.name} ended the stream: {str(envelope.error)[:100]}.")
                outdated |= envelope.name == "OutdatedCursor"
                if time:
                    if resumed and time > resumed.time + (0 if outdated else _REWIND):
                        gap = Gap(self.name, resumed.time, time, "the server no longer has these events")
                    resumed, cursor = None, cursor if cursor and cursor.time >= time else Cursor(time)
                yield Heard(cursor, message, time, gap)

    def _address(self, cursor: Cursor | None) -> str:
        wanted = "collections" if "/xrpc/" in self._parts.path else "wantedCollections"
        query = {wanted: COLLECTIONS, "maxMessageSizeBytes": [sockets.MAX_MESSAGE_BYTES], **self._query}
        resume = {"cursor": [cursor.time - _REWIND]} if cursor else {}
        return self._parts._replace(query=urlencode(query | resume, doseq=True)).geturl()


def _opened(message: bytes) -> tuple[_Envelope, int]:
    """With its time, or 0 if it has none to go by. A message that is not of the protocol is its reader's to reject."""
    with suppress(*jsonl.UNDECODABLE, OverflowError, ValueError):
        envelope = json_repair.decoded(_envelope, message)
        envelope = envelope.payload or envelope
        time = envelope.time_us or (round(envelope.time.timestamp() * 1e6) if envelope.time else 0)
        return envelope, time if _LEAST + _REWIND < time < now() + _AHEAD else 0
    return _Envelope(), 0
