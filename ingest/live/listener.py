"""Listens to a platform's stream. The cursor is saved after its events, so a crash repeats some and loses none."""

import logging
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from threading import Condition, Event
from typing import NamedTuple, Protocol

import msgspec

from graphstore.batch import BACKLOG
from graphstore.records.collection import RecordCollection
from graphstore.runtime.background import in_background
from graphstore.runtime.retry import retry_unavailable
from graphstore.store import Store, Transaction
from ingest import formats
from ingest.events import RawEvents
from ingest.formats import ReadOptions

log = logging.getLogger("enwalk.live")

_GATHER = 0.25
_WAITING_BYTES = 2**25


class Cursor(msgspec.Struct, frozen=True, order=True):
    time: int
    """Up to when the stream has been heard."""
    status: str = ""
    """Mastodon's newest id."""


class Gap(msgspec.Struct, frozen=True):
    source: str
    since: int
    until: int
    missing: str

    def __str__(self) -> str:
        return f"{self.source} from {written(self.since)} to {written(self.until)}: {self.missing}"


CURSORS = RecordCollection("cursor", Cursor, accounts=None)
GAPS = RecordCollection("gap", Gap, accounts=None)


class Heard(NamedTuple):
    cursor: Cursor | None
    """Where to go on from, once this is stored."""
    message: bytes | None = None
    position: int = 0
    """Of the message, for its reject."""
    gap: Gap | None = None


class Source(Protocol):
    name: str
    """Holds no secret. Each name has a cursor of its own."""

    def saved(self, cursors: dict[str, Cursor]) -> Cursor | None:
        """The cursor to start from."""

    def listen(self, cursor: Cursor | None, done: Event) -> Iterator[Heard]:
        """One connection. Raises Unavailable if another may do better."""


def listen(
    store: Store, source: Source, options: ReadOptions, deliver: Callable[[RawEvents], None], stop: Event
) -> None:
    """Until `stop` is set. While the platform or the destination is down, it waits."""
    waiting, cursor = _Waiting(), source.saved(retry_unavailable(partial(store.read, cursors), stop))

    def hear(done: Event) -> None:
        nonlocal cursor
        for heard in source.listen(cursor, done):
            waiting.put(heard, done)
            cursor = heard.cursor

    def pass_on(heard: list[Heard]) -> None:
        if some := [each for each in heard if each.message is not None]:
            messages = [each.message or b"" for each in some]
            deliver(formats.read(messages, options, lambda index: (source.name, some[index].position)))
        found = [each.gap for each in heard if each.gap]
        store.write(partial(_save, name=source.name, cursor=heard[-1].cursor, gaps=found))
        for gap in found:
            log.warning("There is a gap in %s.", gap)

    with in_background(stop, lambda done: retry_unavailable(partial(hear, done), done)):
        stopping, due = False, 0.0
        while not stopping:
            stopping = stop.wait(max(0, due - time.monotonic()))
            due = time.monotonic() + _GATHER
            if heard := waiting.take():
                retry_unavailable(partial(pass_on, heard), stop)


def cursors(tx: Transaction) -> dict[str, Cursor]:
    return CURSORS.all(tx)


def gaps(tx: Transaction) -> list[Gap]:
    """The oldest first."""
    return list(GAPS.all(tx).values())


def written(time: int) -> str:
    return datetime.fromtimestamp(time // 10**6, UTC).isoformat().replace("+00:00", "Z")


def now() -> int:
    return time.time_ns() // 1000


def _save(tx: Transaction, name: str, cursor: Cursor | None, gaps: list[Gap]) -> None:
    """Connections that heard nothing in between make one gap, which grows."""
    if cursor:
        CURSORS.put(tx, {name: cursor})
    GAPS.put(tx, {f"{gap.since:020} {name}": gap for gap in gaps})


class _Waiting:
    """What has been heard and not yet stored. It can hold a backlog, so that a catch-up is stored as one."""

    def __init__(self) -> None:
        self._heard: list[Heard] = []
        self._bytes = 0
        self._room = Condition()

    def put(self, heard: Heard, done: Event) -> None:
        with self._room:
            while (len(self._heard) >= 2 * BACKLOG or self._bytes >= _WAITING_BYTES) and not done.is_set():
                self._room.wait(_GATHER)
            self._heard.append(heard)
            self._bytes += len(heard.message or b"")

    def take(self) -> list[Heard]:
        with self._room:
            taken, self._heard, self._bytes = self._heard, [], 0
            self._room.notify()
        return taken
