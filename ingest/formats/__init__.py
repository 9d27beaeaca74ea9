"""The platforms' own JSON, one small reader for each.

    unchecked = formats.read(messages, Options(format="jetstream"), lambda index: (source, position_of(index)))

gives what `events.check`, `loader.load` and `publisher.publish` take. A reader is a module with `recognises(keys)`, which
is given the names in a message's outermost object, and `read(message, found)`.
"""

from collections.abc import Callable, Sequence
from functools import cache

import msgspec
import polars as pl

from graphstore.batch import Reject
from ingest import jsonl, private
from ingest.events import FIELDS, Unchecked
from ingest.formats import atproto, jetstream, mastodon
from ingest.formats.found import Found, Unreadable
from ingest.formats.options import Options

__all__ = ["Options", "Place", "read"]

Place = Callable[[int], tuple[str, int]]
"""The source and the position of a message, given its index."""

READERS = {"jetstream": jetstream, "atproto": atproto, "mastodon": mastodon}
_STORED = {*FIELDS, "acct", "url", "uri", "content", "payload"}


def read(messages: Sequence[bytes], options: Options, place: Place) -> Unchecked:
    """A message may give several events, or none. One that cannot be read is rejected alone.

    A wrong event is kept as one of our own, and an unreadable message as it came, but for its private addresses.
    """
    assert options.format
    found, unreadable, reader = Found(options), {}, READERS[options.format].read
    for found.message, message in enumerate(messages):
        try:
            reader(message, found)
        except Unreadable as error:
            unreadable[found.message] = str(error)
        except jsonl.UNDECODABLE as error:
            unreadable[found.message] = jsonl.why(error, message, f"in the format {options.format}")
    events = found.events()
    # The rows of the events come after those of the messages.
    events = events.with_columns(row=pl.int_range(len(messages), len(messages) + len(events)))
    written = cache(lambda: jsonl.written(events))

    def reject(row: int, reason: str) -> Reject:
        if row >= len(messages):
            return Reject(*place(events["message"][row - len(messages)]), reason, written()[row - len(messages)])
        payload = private.scrubbed_json(messages[row], _STORED)
        return Reject(*place(row), reason, payload, options=msgspec.json.encode(options, order="sorted").decode())

    return Unchecked(events.drop("message"), reject, unreadable, passed=found.passed)
