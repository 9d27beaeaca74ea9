"""Events as JSON objects, one to a line or to a message."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any

import msgspec
import polars as pl

from graphstore.batch import Reject
from ingest.events import FIELDS, IDS, RawEvents
from ingest.files import json_repair
from ingest.files.lines import MAX_LINE_BYTES, NOT_TEXT, TOO_LONG, is_text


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
    label: str | int | float | bool | None = None
    mentions: list[str | int] | None = None
    hashtags: list[str | int] | None = None
    urls: list[str] | None = None
    repost: bool | None = None


_lenient = msgspec.json.Decoder(_Event, strict=False).decode
_names = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_UNNAMEABLE = re.compile(r'["\\\x00-\x1f]')
"""msgspec takes no field whose name has one of these."""
_MOST_IGNORED = 50
"""Past this many, the fields that are ignored are no longer named."""
_BINARY = re.compile(rb"Obj\x01|\xc3\x01|[^{]{0,200}?[\x00-\x08\x0e-\x1a].", re.DOTALL)
_SIGNS = {"mentions": "@", "hashtags": "#", "urls": ""}

BINARY = "Avro and Protobuf are not read; convert them to JSON"
UNDECODABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


def read(messages: Sequence[bytes], reject: Callable[[int, str], Reject]) -> RawEvents:
    events, rows, unreadable = [], [], {}
    ignored: list[str] = []
    decode = _decoder(())
    for row, message in enumerate(messages):
        if len(message) > MAX_LINE_BYTES:
            unreadable[row] = TOO_LONG
            continue
        try:
            try:
                events.append(decode(message))
            except msgspec.DecodeError:
                events.append(_unusual_event(message, ignored))
                decode = _decoder(tuple(ignored))
            rows.append(row)
        except UNDECODABLE as error:
            unreadable[row] = why(error, message, "an event")
    columns = [pl.Series("row", rows, dtype=pl.Int64)]
    for name, kind in FIELDS.items():
        values = list(map(attrgetter(name), events))
        present = set(map(type, values)) - {type(None)}
        if list in present:
            values = [None if value is None else joined(value, _SIGNS[name]) for value in values]
        elif kind == pl.String and present & {int, float, bool}:
            values = [None if value is None else str(value) for value in values]
        if present:
            columns.append(pl.Series(name, values, dtype=kind))
    frame = pl.DataFrame(columns)
    if {"type", "label"} <= set(frame.columns):
        labelled = frame["type"].filter(frame["label"].is_not_null())
        if labelled.str.contains(r"(?i)^\s*(tweet|profile|follow)\s*$").any():
            ignored.append("label (outside events of the type label)")
    return RawEvents(frame, reject, unreadable, messages, ignored=ignored)


def _unusual_event(message: bytes, ignored: list[str]) -> _Event:
    """Decode an event that needs a repair or has new fields that are not ours, and add those to `ignored`."""
    event, mended = json_repair.decoded(_lenient, message), json_repair.repaired(message)
    # Two ids could become one if they were repaired.
    if mended != message and any(json_repair.REPLACEMENT in str(getattr(event, name)) for name in IDS):
        _lenient(message)
    new = [name for name in _names(mended) if name not in FIELDS and name not in ignored]
    ignored += new[: _MOST_IGNORED - len(ignored)]
    return event


@lru_cache(256)
def _decoder(ignored: tuple[str, ...]) -> Callable[[bytes], _Event]:
    """Make a decoder that fails on any field besides ours and these. So each new one is found at no cost to the rest."""
    if len(ignored) == _MOST_IGNORED or any(_UNNAMEABLE.search(name) for name in ignored):
        return _lenient
    fields = [
        (f"ignored_{at}", msgspec.Raw, msgspec.field(default=msgspec.Raw(), name=name))
        for at, name in enumerate(ignored)
    ]
    shape: Any = msgspec.defstruct("_Event", fields, bases=(_Event,), forbid_unknown_fields=True, gc=False)
    return msgspec.json.Decoder(shape, strict=False).decode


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
        advice = "; a number like this may be rounded, so write ids as text" * ("got `float`" in str(error))
        return f"not {expected}: {error}{advice}"
    return f"not JSON: {error}" if is_text(message) else NOT_TEXT


def joined(items: Iterable[str | int] | None, sign: str) -> str | None:
    if items is None:
        return None
    words = [str(item).strip().removeprefix(sign).replace(" ", "%20") for item in items]
    return " ".join([sign + word for word in words if word])
