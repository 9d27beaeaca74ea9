"""Listen to Bluesky's Jetstream, at either of its endpoints.

The cursor is a time. Both endpoints take one, and it holds on any server, which a sequence number does not.
"""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from threading import Event
from urllib.parse import parse_qs, urlencode, urlsplit

from msgspec import Struct, field, json
from xxhash import xxh3_64_hexdigest

from graphstore.runtime.errors import Unavailable, UsageError
from ingest.files.json_repair import decode_or_none
from ingest.formats.jetstream import COLLECTIONS
from ingest.live import sockets
from ingest.live.listener import Cursor, Gap, StreamItem, now

_REWIND = 10_000_000
"""A replay starts so many microseconds early, since events are not quite in order and servers' times differ."""
_MAX_CLOCK_SKEW = 600_000_000
"""A time so far past our own clock does not move the cursor."""
_MIN_CURSOR = 10**15
"""A smaller cursor would be taken for a sequence number."""
_SCHEMES = {"ws": "ws", "wss": "wss", "http": "ws", "https": "wss"}


class _Envelope(Struct, gc=False):
    """These fields of a message concern the connection. The newer endpoint nests them in a `payload`."""

    type: str = field(name="$type", default="")
    time_us: int | None = None
    time: datetime | None = None
    payload: "_Envelope | None" = None
    name: str | None = None
    error: str | None = None


_decode_envelope = json.Decoder(_Envelope).decode


class Jetstream:
    """Listens to a Jetstream server. Filters in its address are passed on, and get a cursor of their own."""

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

    def start_cursor(self, cursors: dict[str, Cursor]) -> Cursor | None:
        """Return this server's cursor or, on a new server, the latest of any other that had the same filters."""
        jetstreams = [name for name in cursors if name.startswith("Jetstream at ")]
        others = [cursors[name] for name in jetstreams if name.partition(" (")[2] == self._filters[2:]]
        return cursors.get(self.name) or max(others, default=None)

    def listen(self, cursor: Cursor | None, done: Event) -> Iterator[StreamItem]:
        """Yield the messages of one connection, starting a little before the cursor.

        The replay should begin with an event that has been received already. If it begins later, there is a gap.
        """
        resumed_from, outdated = cursor, False
        with sockets.open_stream(self.name, self._url(cursor), done) as messages:
            for message in messages:
                envelope, time = _read_envelope(message)
                if envelope.type == "error":
                    raise Unavailable(f"{self.name} ended the stream: {str(envelope.error)[:100]}.")
                outdated |= envelope.name == "OutdatedCursor"
                gap = None
                if time and resumed_from:
                    if time > resumed_from.time + (0 if outdated else _REWIND):
                        gap = Gap(self.name, resumed_from.time, time, "the server no longer has these events")
                    resumed_from = None  # Only the first event can show a gap.
                if time > (cursor.time if cursor else 0):
                    cursor = Cursor(time)
                yield StreamItem(cursor, message, time, gap)

    def _url(self, cursor: Cursor | None) -> str:
        """Return the address that asks for the collections that enwalk reads, from this cursor on."""
        parameter = "collections" if "/xrpc/" in self._parts.path else "wantedCollections"
        query = {parameter: COLLECTIONS, "maxMessageSizeBytes": [sockets.MAX_FRAME_BYTES], **self._query}
        resume = {"cursor": [cursor.time - _REWIND]} if cursor else {}
        return self._parts._replace(query=urlencode(query | resume, doseq=True)).geturl()


def _read_envelope(message: bytes) -> tuple[_Envelope, int]:
    """Return a message's envelope and its time, which is 0 if it has none that could serve as a cursor."""
    envelope = decode_or_none(_decode_envelope, message) or _Envelope()
    envelope = envelope.payload or envelope
    with suppress(OverflowError, ValueError):
        time = envelope.time_us or (round(envelope.time.timestamp() * 1e6) if envelope.time else 0)
        return envelope, time if _MIN_CURSOR + _REWIND < time < now() + _MAX_CLOCK_SKEW else 0
    return envelope, 0
