"""Publish events to Kafka: tweets and their deletes to one topic, and all others to a second."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import itemgetter

import polars as pl

from ingest.events import RawEvents
from ingest.files import jsonl
from ingest.files.lines import MAX_LINE_BYTES, TOO_LONG
from ingest.formats.messages import TRUNCATED
from ingest.kafka.sender import Message, Sender

_MAX_IN_FLIGHT = 20_000


@dataclass
class PublishSummary:
    """Counts what `publish` has delivered, and names what it could not."""

    delivered: int = 0
    too_large: list[str] = field(default_factory=list)
    """The places of the lines that Kafka would not take."""
    unreadable: int = 0
    """The number of lines that gave no event.

    The consumer sees such a line without its file, and may give another reason.
    """
    first_unreadable: str | None = None
    """The place of the first of those lines, and the reason."""


def publish(sender: Sender, events: Iterable[RawEvents], tweets: str, follows: str, summary: PublishSummary) -> None:
    """Send the events to the topics `tweets` and `follows`, keyed by account, and add the outcome to `summary`.

    A bad line is sent too, so that the consumer rejects and keeps it as an ingest would.
    """
    for part in events:
        messages = _messages(part, tweets, follows)
        summary.unreadable += len(part.unreadable)
        if part.unreadable and not summary.first_unreadable:
            first = part.reject(*min(part.unreadable.items()))
            summary.first_unreadable = f"{first.location}: {first.reason}"
        for start in range(0, len(messages), _MAX_IN_FLIGHT):
            chunk = messages[start : start + _MAX_IN_FLIGHT]
            sendable = [(row, message) for row, message in chunk if message]
            refused = [sendable[index][0] for index in sender.send([message for _, message in sendable])]
            lost = sorted(refused + [row for row, message in chunk if not message])
            summary.delivered += len(chunk) - len(lost)
            summary.too_large += [part.reject(row, TOO_LONG).location for row in lost]


def _messages(part: RawEvents, tweets: str, follows: str) -> list[tuple[int, Message | None]]:
    """Return each message with its row, in the order of the rows. A line that is too long to read gives None."""
    events = part.events
    kind, account = (pl.col(name) if name in events else pl.lit(None, pl.String) for name in ("type", "account"))
    is_tweet = kind.str.strip_chars().str.to_lowercase().is_in(["tweet", "delete"])
    destination = pl.when(is_tweet).then(pl.lit(tweets)).otherwise(pl.lit(follows))
    routes = events.select("row", topic=destination, key=account.cast(pl.Binary)).iter_rows()
    values = jsonl.encode_events(events) if part.as_json is None else [part.as_json[row] for row in events["row"]]
    readable = [(row, Message(topic, value, key)) for (row, topic, key), value in zip(routes, values, strict=True)]
    unreadable = [(row, Message(follows, part.reject(row, reason).payload)) for row, reason in part.unreadable.items()]
    return [
        (row, None if part.unreadable.get(row) in TRUNCATED or len(message.value) > MAX_LINE_BYTES else message)
        for row, message in sorted(readable + unreadable, key=itemgetter(0))
    ]
