"""Read and write enwalk's own events as JSON objects, one to a line or to a message."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any

import msgspec
import polars as pl

from ingest.events import FIELDS, ID_FIELDS, LIST_PREFIXES, MakeReject, RawEvents
from ingest.files import json_repair
from ingest.files.lines import MAX_LINE_BYTES, NOT_TEXT, TOO_LONG, is_text

_JSON_TYPES: dict[str, Any] = {
    **dict.fromkeys(("type", "text"), str),
    **dict.fromkeys(ID_FIELDS, str | int),
    **dict.fromkeys(("time", "created", "followers", "following"), str | int | float),
    **dict.fromkeys(("mentions", "hashtags"), list[str | int]),
    "urls": list[str],
    "label": str | int | float | bool,
    "repost": bool,
}
_Event = msgspec.defstruct("_Event", [(name, types | None, None) for name, types in _JSON_TYPES.items()], gc=False)

_decode_leniently = msgspec.json.Decoder(_Event, strict=False).decode
_decode_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_INVALID_NAME = re.compile(r'["\\\x00-\x1f]')
"""msgspec accepts no field whose name has one of these characters."""
_MAX_IGNORED = 50
"""Past this many, the fields that are ignored are no longer named."""
_BINARY = re.compile(rb"Obj\x01|\xc3\x01|[^{]{0,200}?[\x00-\x08\x0e-\x1a].", re.DOTALL)

BINARY_ADVICE = "Avro and Protobuf are not read; convert them to JSON"


def read(messages: Sequence[bytes], reject: MakeReject) -> RawEvents:
    """Return the events in the messages, and name the fields that are not ours. A message's row is its index."""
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
                events.append(_decode_unusual(message, ignored))
                decode = _decoder(tuple(ignored))
            rows.append(row)
        except json_repair.UNDECODABLE as error:
            unreadable[row] = describe_error(error, message, "an event")
    columns = to_columns((name, list(map(attrgetter(name), events))) for name in FIELDS)
    frame = pl.DataFrame([pl.Series("row", rows, dtype=pl.Int64), *columns])
    if {"type", "label"} <= set(frame.columns):
        labelled = frame["type"].filter(frame["label"].is_not_null())
        if labelled.str.contains(r"(?i)^\s*(tweet|profile|follow)\s*$").any():
            ignored.append("label (outside events of the type label)")
    return RawEvents(frame, reject, unreadable, messages, ignored=ignored)


def to_columns(fields: Iterable[tuple[str, Sequence[Any]]]) -> Iterator[pl.Series]:
    """Yield the decoded values of each field as a column of raw events, leaving out the fields that have none."""
    for name, values in fields:
        types = set(map(type, values)) - {type(None)}
        if list in types:
            values = [None if value is None else join_list(value, LIST_PREFIXES[name]) for value in values]
        elif FIELDS[name] == pl.String and types & {int, float, bool}:
            values = [None if value is None else str(value) for value in values]
        if types:
            yield pl.Series(name, values, dtype=FIELDS[name])


def _decode_unusual(message: bytes, ignored: list[str]) -> object:
    """Decode an event that needs a repair or has new fields that are not ours, and add those to `ignored`."""
    event, repaired = json_repair.decode_with_repair(_decode_leniently, message), json_repair.repair(message)
    # Two ids could become one if they were repaired.
    if repaired != message and any(json_repair.REPLACEMENT in str(getattr(event, name)) for name in ID_FIELDS):
        _decode_leniently(message)
    new = [name for name in _decode_fields(repaired) if name not in FIELDS and name not in ignored]
    ignored += new[: _MAX_IGNORED - len(ignored)]
    return event


@lru_cache(256)
def _decoder(ignored: tuple[str, ...]) -> Callable[[bytes], object]:
    """Return a decoder that fails on any field besides ours and these, which finds new ones at no cost per event."""
    if len(ignored) == _MAX_IGNORED or any(_INVALID_NAME.search(name) for name in ignored):
        return _decode_leniently
    names = {f"ignored_{at}": name for at, name in enumerate(ignored)}
    fields = [(field, msgspec.Raw, msgspec.Raw()) for field in names]
    struct = msgspec.defstruct("_Event", fields, bases=(_Event,), rename=names, forbid_unknown_fields=True, gc=False)
    return msgspec.json.Decoder(struct, strict=False).decode


def encode_events(events: pl.DataFrame) -> list[bytes]:
    """Return each raw event as the message that `read` would take it from."""
    events = events.select(name for name in FIELDS if name in events and (name == "type" or events[name].count()))
    lists = (pl.col(name).str.extract_all("[^ ]+") for name in LIST_PREFIXES if name in events)
    return events.with_columns(lists).write_ndjson().encode().splitlines()


def describe_error(error: Exception, message: bytes, expected: str) -> str:
    """Return the reason to reject a message that failed to decode. `expected` says what it should have been."""
    if isinstance(error, RecursionError):
        return "nested too deeply"
    if _BINARY.match(message):
        return f"not JSON: {BINARY_ADVICE}"
    if isinstance(error, msgspec.ValidationError):
        advice = "; a number like this may be rounded, so write ids as text" * ("got `float`" in str(error))
        return f"not {expected}: {error}{advice}"
    return f"not JSON: {error}" if is_text(message) else NOT_TEXT


def join_list(items: Iterable[str | int] | None, prefix: str) -> str | None:
    """Return the items between spaces, each with the prefix once. A missing list stays None."""
    if items is None:
        return None
    words = [str(item).strip().removeprefix(prefix).replace(" ", "%20") for item in items]
    return " ".join([prefix + word for word in words if word])
