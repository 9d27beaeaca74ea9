"""Files of events into Kafka."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import itemgetter

import polars as pl

from ingest.events import RawEvents
from ingest.files import jsonl
from ingest.files.lines import MAX_LINE_BYTES, TOO_LONG
from ingest.formats import CUT
from ingest.kafka.sender import Message, Sender

_IN_FLIGHT = 20_000


@dataclass
class Published:
    delivered: int = 0
    too_large: list[str] = field(default_factory=list)
    """The places of the lines that Kafka would not take."""
    unreadable: int = 0
    """How many lines gave no event. The consumer sees such a line without its file, and may give another reason."""
    first_unreadable: str | None = None
    """The place of the first, and why."""


def publish(sender: Sender, events: Iterable[RawEvents], tweets: str, follows: str, published: Published) -> None:
    """Keyed by account. A bad line is sent too, so that the consumer rejects and keeps it as an ingest would."""
    for part in events:
        messages = _messages(part, tweets, follows)
        published.unreadable += len(part.unreadable)
        if part.unreadable and not published.first_unreadable:
            first = part.reject(*min(part.unreadable.items()))
            published.first_unreadable = f"{first.place}: {first.reason}"
        for start in range(0, len(messages), _IN_FLIGHT):
            some = messages[start : start + _IN_FLIGHT]
            whole = [(row, message) for row, message in some if message]
            refused = [whole[place][0] for place in sender.send([message for _, message in whole])]
            lost = sorted(refused + [row for row, message in some if not message])
            published.delivered += len(some) - len(lost)
            published.too_large += [part.reject(row, TOO_LONG).place for row in lost]


def _messages(part: RawEvents, tweets: str, follows: str) -> list[tuple[int, Message | None]]:
    """With their rows. A line that is too long to have been read whole gives None."""
    events = part.events
    kind, account = (pl.col(name) if name in events else pl.lit(None, pl.String) for name in ("type", "account"))
    is_tweet = kind.str.strip_chars().str.to_lowercase().is_in(["tweet", "delete"])
    routes = events.select(
        "row", topic=pl.when(is_tweet).then(pl.lit(tweets)).otherwise(pl.lit(follows)), key=account.cast(pl.Binary)
    )
    values = jsonl.written(events) if part.as_json is None else [part.as_json[row] for row in events["row"]]
    sound = [
        (row, Message(topic, value, key)) for (row, topic, key), value in zip(routes.iter_rows(), values, strict=True)
    ]
    bad = [(row, Message(follows, part.reject(row, reason).payload)) for row, reason in part.unreadable.items()]
    return [
        (row, None if part.unreadable.get(row) in CUT or len(message.value) > MAX_LINE_BYTES else message)
        for row, message in sorted(sound + bad, key=itemgetter(0))
    ]
