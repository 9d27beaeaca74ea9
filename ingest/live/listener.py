"""Listen to a platform's stream, and deliver its events in batches.

A *cursor* says where to go on after a break. It is saved after its events, so a crash repeats some and loses none.
A *gap* is a span of time whose events could not be fetched. All times are microseconds since 1970.
"""

import logging
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from threading import Condition, Event
from typing import NamedTuple, Protocol

import msgspec

from graphstore.batch import BACKLOG_EVENTS
from graphstore.records.collection import RecordCollection
from graphstore.runtime.background import in_background
from graphstore.runtime.retry import retry_unavailable
from graphstore.store import Store, Transaction
from ingest.events import RawEvents
from ingest.formats.messages import read_messages
from ingest.formats.options import ReadOptions

log = logging.getLogger("enwalk.live")

_FLUSH_SECONDS = 0.25
_MAX_BUFFER_BYTES = 2**25


class Cursor(msgspec.Struct, frozen=True, order=True):
    """A cursor is the place in a stream from which to go on."""

    time: int
    """The time up to which the stream has been received."""
    status: str = ""
    """The id of the newest post, for Mastodon only."""


class Gap(msgspec.Struct, frozen=True):
    """A gap is a span of a stream that was missed. `missing` says in words what was lost."""

    source: str
    since: int
    until: int
    missing: str

    def __str__(self) -> str:
        return f"{self.source} from {format_time(self.since)} to {format_time(self.until)}: {self.missing}"


CURSORS = RecordCollection("cursor", Cursor, accounts=None)
"""Each source's cursor, under its name. Filters that name accounts are in that name only as a hash."""
GAPS = RecordCollection("gap", Gap, accounts=None)
"""The gaps of all sources, under keys that put the oldest first."""


class StreamItem(NamedTuple):
    """A source yields one of these for each message, and for a gap or a new cursor that comes without one."""

    cursor: Cursor | None
    """The place from which to go on, once this item is stored."""
    message: bytes | None = None
    position: int = 0
    """The message's position in the stream, by which it is named if it is rejected."""
    gap: Gap | None = None


class LiveSource(Protocol):
    """A source is one platform's stream."""

    name: str
    """The name in messages and records, which holds no secret. Each name has a cursor of its own."""

    def start_cursor(self, cursors: dict[str, Cursor]) -> Cursor | None:
        """Return the cursor to start from, given the saved cursors of all sources."""

    def listen(self, cursor: Cursor | None, done: Event) -> Iterator[StreamItem]:
        """Yield the items of one connection until `done` is set. Raise `Unavailable` if connecting again may help."""


def listen(
    store: Store, source: LiveSource, options: ReadOptions, deliver: Callable[[RawEvents], None], stop: Event
) -> None:
    """Deliver the source's events until `stop` is set. An outage of the platform or the destination is waited out."""
    buffer, cursor = _Buffer(), source.start_cursor(retry_unavailable(partial(store.read, CURSORS.all), stop))

    def receive(done: Event) -> None:
        nonlocal cursor
        for item in source.listen(cursor, done):
            buffer.put(item, done)
            cursor = item.cursor

    def flush(items: list[StreamItem]) -> None:
        if received := [item for item in items if item.message is not None]:
            messages = [item.message or b"" for item in received]
            deliver(read_messages(messages, options, lambda index: (source.name, received[index].position)))
        new_gaps = [item.gap for item in items if item.gap]
        store.write(partial(_save, name=source.name, cursor=items[-1].cursor, gaps=new_gaps))
        for gap in new_gaps:
            log.warning("There is a gap in %s.", gap)

    with in_background(stop, lambda done: retry_unavailable(partial(receive, done), done)):
        stopping, due = False, 0.0
        while not stopping:
            stopping = stop.wait(max(0, due - time.monotonic()))
            due = time.monotonic() + _FLUSH_SECONDS
            if items := buffer.take():
                retry_unavailable(partial(flush, items), stop)


def format_time(time: int) -> str:
    """Return a time in ISO 8601, to the second."""
    return datetime.fromtimestamp(time // 10**6, UTC).isoformat().replace("+00:00", "Z")


def now() -> int:
    """Return the time by this machine's clock."""
    return time.time_ns() // 1000


def _save(tx: Transaction, name: str, cursor: Cursor | None, gaps: list[Gap]) -> None:
    """Save a source's cursor and gaps.

    Breaks with no message between them have one start, and so make one growing gap.
    """
    if cursor:
        CURSORS.put(tx, {name: cursor})
    GAPS.put(tx, {f"{gap.since:020} {name}": gap for gap in gaps})


class _Buffer:
    """Holds the items that have been received and not yet delivered.

    It has room for more than `BACKLOG_EVENTS`, so that a catch-up is stored as a backlog and raises no outward alerts.
    """

    def __init__(self) -> None:
        self._items: list[StreamItem] = []
        self._bytes = 0
        self._has_room = Condition()

    def put(self, item: StreamItem, done: Event) -> None:
        """Add an item, after waiting while the buffer is full."""
        with self._has_room:
            while (len(self._items) >= 2 * BACKLOG_EVENTS or self._bytes >= _MAX_BUFFER_BYTES) and not done.is_set():
                self._has_room.wait(_FLUSH_SECONDS)
            self._items.append(item)
            self._bytes += len(item.message or b"")

    def take(self) -> list[StreamItem]:
        """Remove and return all the items."""
        with self._has_room:
            taken, self._items, self._bytes = self._items, [], 0
            self._has_room.notify()
        return taken
