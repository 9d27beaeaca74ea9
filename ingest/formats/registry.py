"""List the formats that enwalk reads, and check the options that name them.

A format is a module with the functions of one of the three protocols below. To add one, write the
module and enter it in the table for its kind, under the name that `--format` is to take. Recognition, the check of
`--format` and of Kafka's `topic_formats`, and the replay of rejects all follow from these tables.
"""

from collections.abc import Iterable, Iterator, Sequence, Set
from typing import Protocol

from graphstore.runtime.errors import UsageError, require
from ingest import date_order, events, labels
from ingest.files import jsonl, lines
from ingest.formats import (
    account_list,
    atproto,
    cresci,
    field_map,
    jetstream,
    kwak,
    mastodon,
    table,
    twibot20,
    twitter7,
    twitter_archive,
    twitter_v1,
    twitter_v2,
)
from ingest.formats.collector import EventCollector
from ingest.formats.options import ReadOptions


class MessageFormat(Protocol):
    """A message format is a platform's JSON, in a file, a Kafka topic or a live stream. `twibot20.py` is an example."""

    def recognise(self, keys: Set[str], /) -> bool:
        """Tell whether a message whose outermost object has these keys is in this format."""

    def read(self, message: bytes, collector: EventCollector, /) -> None:
        """Add a message's events to the collector, or raise `Unreadable`.

        A replay calls this for a rejected message.
        """


class LineFormat(Protocol):
    """A line format is text that has no header and is no JSON. `twitter7.py` is an example."""

    def recognise(self, head: bytes, options: ReadOptions, /) -> bool:
        """Tell whether a file that starts with this text is in this format."""

    def read(self, blocks: Iterable[lines.Block], source: str, /, options: ReadOptions) -> Iterator[events.RawEvents]:
        """Yield the events in the blocks. A replay calls this with the lines of one reject.

        For that, a reject must store options that name the format, as `options.to_json()` does. A line that could
        not be read must go through `scrubbing.scrub_message` before it is stored.
        """


class TableFormat(Protocol):
    """A table format is delimited text. `account_list.py` is an example."""

    def recognise(self, file: table.Preview, /) -> table.Table | None:
        """Return how the file is read if it is in this format. A replay calls this with the header line of a reject."""


# In each table, the first format that recognises an input reads it.
MESSAGE_FORMATS: dict[str, MessageFormat] = {
    "jetstream": jetstream,
    "mastodon": mastodon,
    "atproto": atproto,
    "twibot20": twibot20,
    "twitter-v2": twitter_v2,
    "twitter-v1": twitter_v1,
    "twitter-archive": twitter_archive,
}
LINE_FORMATS: dict[str, LineFormat] = {"twitter7": twitter7}
TABLE_FORMATS: dict[str, TableFormat] = {"cresci": cresci, "table": table, "mastodon": account_list, "kwak": kwak}


def message_format_names() -> list[str]:
    """Return the names of the formats in JSON, which are the ones that a Kafka topic may carry."""
    return ["events", "mapped", *sorted(MESSAGE_FORMATS)]


def check_options(options: ReadOptions, formats: Sequence[str] = ()) -> ReadOptions:
    """Return the options, or raise a UsageError if one has no meaning.

    `formats` narrows the formats that are allowed.
    """
    if options.format in ("avro", "protobuf", "proto"):
        raise UsageError(f"{jsonl.BINARY_ADVICE}.")
    # The general `table` is named before the special ones, although `cresci` has to be tried before it.
    formats = formats or [*dict.fromkeys([*message_format_names(), "table", "cresci", *LINE_FORMATS, *TABLE_FORMATS])]
    require(options.format in (None, *formats), "The format", f"one of {', '.join(formats)}", options.format)
    for name, title in options.columns.items():
        require(bool(title), f"The column for {name}", "a name, a path or a number", title)
        require(name in table.COLUMNS, "The left side of a mapped column", f"one of {', '.join(table.COLUMNS)}", name)
    words = (*events.TYPES, *labels.LABELS, "skip")
    for word in options.values.values():
        require(word in words, "The right side of a mapped value", f"one of {', '.join(words)}", word)
    orders = ("follower,followed", "followed,follower")
    require(options.edges in (None, *orders), "edges", " or ".join(orders), options.edges)
    require(options.dates in (None, *date_order.ORDERS), "dates", " or ".join(date_order.ORDERS), options.dates)
    if sum(map(bool, (options.followers_of, options.followed_by, options.profiles_only))) > 1:
        raise UsageError("Give only one of --followers-of, --followed-by and --profiles-only.")
    if options.format == "mapped":
        field_map.find_shape(options)
    return options
