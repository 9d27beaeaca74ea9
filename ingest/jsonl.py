"""Events as JSON objects, one to a line or to a message."""

import re
from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter

import msgspec
import polars as pl

from graphstore.batch import Reject
from ingest.events import FIELDS, Unchecked
from ingest.lines import MAX_LINE_BYTES, NOT_TEXT, TOO_LONG, is_text


class _Event(msgspec.Struct, gc=False):
    type: str | None = None
    account: str | int | None = None
    id: str | int | None = None
    target: str | int | None = None
    key: str | int | None = None
    handle: str | int | None = None
    source: str | int | None = None
    time: str | int | float | None = None
    created: str | int | float | None = None
    text: str | None = None
    followers: str | int | float | None = None
    following: str | int | float | None = None
    label: str | None = None
    mentions: list[str | int] | None = None
    hashtags: list[str | int] | None = None
    urls: list[str] | None = None
    repost: bool | None = None


_decode = msgspec.json.Decoder(_Event, strict=False).decode
_BINARY = re.compile(rb"Obj\x01|\xc3\x01|[^{]{0,200}?[\x00-\x08\x0e-\x1a].", re.DOTALL)
_SIGNS = {"mentions": "@", "hashtags": "#", "urls": ""}

BINARY = "Avro and Protobuf are not read; convert them to JSON"
UNDECODABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


def read(messages: Sequence[bytes], reject: Callable[[int, str], Reject]) -> Unchecked:
    events, rows, unreadable = [], [], {}
    for row, message in enumerate(messages):
        if len(message) > MAX_LINE_BYTES:
            unreadable[row] = TOO_LONG
            continue
        try:
            events.append(_decode(message))
            rows.append(row)
        except UNDECODABLE as error:
            unreadable[row] = why(error, message, "an event")
    columns = [pl.Series("row", rows, dtype=pl.Int64)]
    for name, kind in FIELDS.items():
        values = list(map(attrgetter(name), events))
        present = set(map(type, values)) - {type(None)}
        if list in present:
            values = [None if value is None else joined(value, _SIGNS[name]) for value in values]
        elif present & {int, float}:
            values = [None if value is None else str(value) for value in values]
        if present:
            columns.append(pl.Series(name, values, dtype=kind))
    return Unchecked(pl.DataFrame(columns), reject, unreadable, messages)


def written(events: pl.DataFrame) -> list[bytes]:
    """Each event as the message that `read` would take it from."""
    events = events.select(name for name in FIELDS if name in events and (name == "type" or events[name].count()))
    lists = (pl.col(name).str.extract_all("[^ ]+") for name in _SIGNS if name in events)
    return events.with_columns(lists).write_ndjson().encode().splitlines()


def why(error: Exception, message: bytes, expected: str) -> str:
    if isinstance(error, RecursionError):
        return "nested too deeply"
    if _BINARY.match(message):
        return f"not JSON: {BINARY}"
    if isinstance(error, msgspec.ValidationError):
        return f"not {expected}: {error}"
    return f"not JSON: {error}" if is_text(message) else NOT_TEXT


def joined(items: Iterable[str | int] | None, sign: str) -> str | None:
    if items is None:
        return None
    words = [str(item).strip().removeprefix(sign).replace(" ", "%20") for item in items]
    return " ".join([sign + word for word in words if word])
