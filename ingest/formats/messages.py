"""Read JSON messages into events, whether they come from a file, a Kafka topic, a live stream or an HTTP request."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

import polars as pl

from graphstore.batch import Reject
from ingest.events import FIELDS, TYPES, MakeReject, RawEvents
from ingest.files import json_repair, jsonl, scrubbing
from ingest.files.json_files import MAX_MESSAGE_BYTES, top_level_fields
from ingest.files.lines import MAX_LINE_BYTES, TOO_LONG
from ingest.formats import field_map, table
from ingest.formats.collector import EventCollector, Unreadable
from ingest.formats.options import ReadOptions, event_reject
from ingest.formats.registry import MESSAGE_FORMATS

Locate = Callable[[int], tuple[str, int]]
"""Returns the source and the position of the message with a given index."""

_MESSAGE_TOO_LONG = "the message is over 16 MiB"
TRUNCATED = (TOO_LONG, _MESSAGE_TOO_LONG)
"""A reject with one of these reasons holds only the start of its line or message."""

_EVENT_FIELDS = {*FIELDS, "full_text", "tweet", "content", "acct"}
"""These fields are not scrubbed from a reject, since a replay stores them."""
_PLATFORM_FIELDS = {*_EVENT_FIELDS, "url", "uri", "expanded_url"}
"""A platform's links are stored too. In one of our own events they are not read, and may hold a request's token."""


def recognise(message: bytes) -> str | None:
    """Return the name of the format that a message is in, or None if it is in none."""
    fields = top_level_fields(message)
    name = next((name for name, format in MESSAGE_FORMATS.items() if format.recognise(fields.keys())), None)
    has_account_id = bytes(fields.get("account", b"{"))[:1] != b"{"
    event_type = bytes(fields.get("type", b"")).decode(errors="replace").strip('" ').lower()
    is_event = ("type" in fields and has_account_id) or (name is None and event_type in TYPES)
    return "events" if is_event else name


def read_messages(messages: Sequence[bytes], options: ReadOptions, locate: Locate) -> RawEvents:
    """Return the events in the messages. A message may give several or none, and an unreadable one is rejected alone.

    If the options name no format, each message is recognised by itself.
    """

    def reject(row: int, reason: str) -> Reject:
        message = messages[row][: MAX_LINE_BYTES + 1] if reason in TRUNCATED else messages[row]
        if options.format == "mapped":
            stored = {path.rpartition(".")[2] for path in options.columns.values()}
        else:
            stored = _EVENT_FIELDS if recognise(message) == "events" else _PLATFORM_FIELDS
        return Reject(*locate(row), reason, scrubbing.scrub_message(message, stored), options=options.to_json())

    if options.format == "mapped":
        return field_map.read(messages, options, reject)
    if options.format in MESSAGE_FORMATS:
        return _read_platforms(messages, dict.fromkeys(range(len(messages)), options.format), options, locate, reject)
    own = jsonl.read(messages, reject)
    if options.values and "type" in own.events:
        events, skipped = table.translate_values(own.events, options.values)
        own = replace(own, events=events, as_json=None, non_events=skipped)
    if options.format:
        return own
    untyped = own.events.filter(pl.col("type").is_null()) if "type" in own.events else own.events
    names = {row: recognise(messages[row]) for row in sorted([*own.unreadable, *untyped["row"]])}
    formats = {row: name for row, name in names.items() if name in MESSAGE_FORMATS}
    if not formats:
        return own
    others = _read_platforms(messages, formats, options, locate, reject)
    events = pl.concat([own.events.filter(~pl.col("row").is_in(list(formats))), others.events], how="diagonal")
    unreadable = {row: reason for row, reason in own.unreadable.items() if row not in formats} | others.unreadable
    return RawEvents(events, others.reject, unreadable, non_events=Counter(own.non_events) + Counter(others.non_events))


def _read_platforms(
    messages: Sequence[bytes], formats: Mapping[int, str], options: ReadOptions, locate: Locate, reject: MakeReject
) -> RawEvents:
    """Read each message that `formats` lists in the format that it gives.

    The rows of the events are numbered after those of the messages, so that a wrong event is rejected without its page.
    """
    collector, unreadable = EventCollector(options), {}
    for row, name in formats.items():
        collector.message, message = row, messages[row]
        try:
            if len(message) > MAX_MESSAGE_BYTES:
                raise Unreadable(_MESSAGE_TOO_LONG)
            json_repair.decode_with_repair(MESSAGE_FORMATS[name].read, message, collector)
        except Unreadable as error:
            unreadable[row] = str(error)
        except json_repair.UNDECODABLE as error:
            unreadable[row] = jsonl.describe_error(error, message, f"in the format {name}")
    first, events = len(messages), collector.events()
    as_json = cache(partial(jsonl.encode_events, events))

    def reject_message_or_event(row: int, reason: str) -> Reject:
        if row < first:
            return reject(row, reason)
        return event_reject(*locate(events["message"][row - first]), reason, as_json()[row - first])

    numbered = events.drop("message").with_columns(row=pl.int_range(first, first + len(events)))
    return RawEvents(numbered, reject_message_or_event, unreadable, non_events=collector.non_events)
