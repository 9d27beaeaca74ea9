"""One small reader for each format, and the way from messages in JSON to events:

    unchecked = formats.read(messages, Options(format="jetstream"), lambda index: (source, position_of(index)))

gives what `events.check`, `loader.load` and `publisher.publish` take. A reader of a platform's JSON is a module with
`recognises(keys)`, which is given the names in a message's outermost object, and `read(message, found)`.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

import polars as pl

from graphstore.batch import Reject
from graphstore.runtime.errors import UsageError, require
from ingest import date_order
from ingest.events import FIELDS, TYPES, RawEvents
from ingest.files import json_repair, jsonl, scrubbing
from ingest.files.json_files import MAX_MESSAGE_BYTES, outline
from ingest.files.lines import MAX_LINE_BYTES, TOO_LONG
from ingest.formats import (
    atproto,
    field_map,
    jetstream,
    mastodon,
    table,
    twibot20,
    twitter_archive,
    twitter_v1,
    twitter_v2,
)
from ingest.formats.collector import EventCollector, Unreadable
from ingest.formats.options import ReadOptions, kept_as_event
from ingest.labels import LABELS

__all__ = ["Place", "ReadOptions", "checked", "read", "recognised"]

Place = Callable[[int], tuple[str, int]]
"""The source and the position of a message, given its index."""

READERS = {
    "jetstream": jetstream,
    "mastodon": mastodon,
    "atproto": atproto,
    "twibot20": twibot20,
    "twitter-v2": twitter_v2,
    "twitter-v1": twitter_v1,
    "twitter-archive": twitter_archive,
}
OF_MESSAGES = ("events", "mapped", *sorted(READERS))
NAMES = (*OF_MESSAGES, "table", "cresci", "twitter7", "kwak")

_TOO_LONG = "the message is over 16 MiB"
CUT = (TOO_LONG, _TOO_LONG)
"""The reasons of the rejects that keep only their start."""

_PLATFORMS_LINKS = {"url", "uri", "expanded_url"}
"""In one of our own events these are not read, and may be the address of a request, with its token."""
_STORED = {*FIELDS, "full_text", "tweet", "content", "acct", *_PLATFORMS_LINKS}


def checked(options: ReadOptions, names: Sequence[str] = NAMES) -> ReadOptions:
    """Refuses options that cannot be meant."""
    if options.format in ("avro", "protobuf", "proto"):
        raise UsageError(f"{jsonl.BINARY}.")
    require(options.format in (None, *names), "The format", f"one of {', '.join(names)}", options.format)
    for ours, theirs in options.columns.items():
        require(bool(theirs), f"The column for {ours}", "a name, a path or a number", theirs)
        require(ours in table.COLUMNS, "The left side of a mapped column", f"one of {', '.join(table.COLUMNS)}", ours)
    words = (*TYPES, *LABELS, "skip")
    for ours in options.values.values():
        require(ours in words, "The right side of a mapped value", f"one of {', '.join(words)}", ours)
    orders = ("follower,followed", "followed,follower")
    require(options.edges in (None, *orders), "edges", " or ".join(orders), options.edges)
    require(options.dates in (None, *date_order.ORDERS), "dates", " or ".join(date_order.ORDERS), options.dates)
    if sum(map(bool, (options.followers_of, options.followed_by, options.profiles_only))) > 1:
        raise UsageError("Give only one of --followers-of, --followed-by and --profiles-only.")
    if options.format == "mapped":
        field_map.shape(options)
    return options


def recognised(message: bytes) -> str | None:
    """The name of its format."""
    keys = outline(message)
    name = next((name for name, reader in READERS.items() if reader.recognises(keys.keys())), None)
    has_account = bytes(keys.get("account", b"{"))[:1] != b"{"
    kind = bytes(keys.get("type", b"")).decode(errors="replace").strip('" ').lower()
    is_ours = ("type" in keys and has_account) or (name is None and kind in TYPES)
    return "events" if is_ours else name


def read(messages: Sequence[bytes], options: ReadOptions, place: Place) -> RawEvents:
    """A message may give several events, or none. One that cannot be read is rejected alone.

    If the options name no format, each message may be in any.
    """
    stored = field_map.stored(options) if options.format == "mapped" else _STORED

    def reject(row: int, reason: str) -> Reject:
        message = messages[row][: MAX_LINE_BYTES + 1] if reason in CUT else messages[row]
        is_ours = options.format != "mapped" and recognised(message) == "events"
        kept = stored - _PLATFORMS_LINKS if is_ours else stored
        return Reject(*place(row), reason, scrubbing.scrubbed(message, kept), options=options.kept())

    if options.format == "mapped":
        return field_map.read(messages, options, reject)
    if options.format in READERS:
        return _read_platforms(messages, dict.fromkeys(range(len(messages)), options.format), options, place, reject)
    ours = _with_values(jsonl.read(messages, reject), options.values)
    if options.format:
        return ours
    untyped = ours.events.filter(pl.col("type").is_null()) if "type" in ours.events else ours.events
    names = {row: recognised(messages[row]) for row in sorted([*ours.unreadable, *untyped["row"]])}
    foreign = {row: name for row, name in names.items() if name in READERS}
    if not foreign:
        return ours
    theirs = _read_platforms(messages, foreign, options, place, reject)
    events = pl.concat([ours.events.filter(~pl.col("row").is_in(list(foreign))), theirs.events], how="diagonal")
    unreadable = {row: reason for row, reason in ours.unreadable.items() if row not in foreign}
    passed = Counter(ours.passed) + Counter(theirs.passed)
    return replace(theirs, events=events, unreadable=unreadable | theirs.unreadable, passed=passed)


def _with_values(ours: RawEvents, values: Mapping[str, str]) -> RawEvents:
    """Translate the user's words for types and labels in our own events."""
    if not values or "type" not in ours.events:
        return ours
    events, passed = table.with_values(ours.events, values)
    return replace(ours, events=events, as_json=None, passed=passed)


def _read_platforms(
    messages: Sequence[bytes],
    names: Mapping[int, str],
    options: ReadOptions,
    place: Place,
    reject_message: Callable[[int, str], Reject],
) -> RawEvents:
    """The rows of the events come after those of the messages, so that a wrong event is rejected without its page."""
    found, unreadable = EventCollector(options), {}
    for row, name in names.items():
        found.message, message = row, messages[row]
        try:
            if len(message) > MAX_MESSAGE_BYTES:
                raise Unreadable(_TOO_LONG)
            json_repair.decoded(partial(READERS[name].read, found=found), message)
        except Unreadable as error:
            unreadable[row] = str(error)
        except jsonl.UNDECODABLE as error:
            unreadable[row] = jsonl.why(error, message, f"in the format {name}")
    first, events = len(messages), found.events()
    written = cache(partial(jsonl.written, events))

    def reject(row: int, reason: str) -> Reject:
        if row < first:
            return reject_message(row, reason)
        return kept_as_event(*place(events["message"][row - first]), reason, written()[row - first])

    numbered = events.drop("message").with_columns(row=pl.int_range(first, first + len(events)))
    return RawEvents(numbered, reject, unreadable, passed=found.passed)
