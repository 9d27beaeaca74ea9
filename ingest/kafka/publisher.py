"""Files of events into Kafka."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import polars as pl

from graphstore.batch import Reject
from ingest import jsonl
from ingest.events import Unchecked
from ingest.kafka.sender import Message, Sender
from ingest.lines import MAX_LINE_BYTES

_IN_FLIGHT = 20_000


@dataclass
class Published:
    delivered: int = 0
    too_large: list[str] = field(default_factory=list)
    """The places of the lines that Kafka would not take."""


def publish(sender: Sender, events: Iterable[Unchecked], tweets: str, follows: str, published: Published) -> None:
    """Keyed by account. A bad line is sent too, so that the consumer rejects and keeps it as an ingest would."""
    for part in events:
        messages = _messages(part, tweets, follows)
        rows = sorted(messages)
        for start in range(0, len(rows), _IN_FLIGHT):
            some = rows[start : start + _IN_FLIGHT]
            whole = [row for row in some if len(messages[row].value) <= MAX_LINE_BYTES]  # a longer line may be cut
            refused = {whole[place] for place in sender.send([messages[row] for row in whole])}
            lost: list[Reject] = [part.reject(row, "") for row in sorted(refused | set(some).difference(whole))]
            published.delivered += len(some) - len(lost)
            published.too_large += [reject.place for reject in lost]


def _messages(part: Unchecked, tweets: str, follows: str) -> dict[int, Message]:
    events = part.events
    kind, account = (pl.col(name) if name in events else pl.lit(None, pl.String) for name in ("type", "account"))
    is_tweet = kind.str.strip_chars().str.to_lowercase().is_in(["tweet", "delete"])
    routes = events.select(
        "row", topic=pl.when(is_tweet).then(pl.lit(tweets)).otherwise(pl.lit(follows)), key=account.cast(pl.Binary)
    )
    values = jsonl.written(events) if part.as_json is None else [part.as_json[row] for row in events["row"]]
    messages = {
        row: Message(topic, value, key) for (row, topic, key), value in zip(routes.iter_rows(), values, strict=True)
    }
    return messages | {row: Message(follows, part.reject(row, "").payload) for row in part.unreadable}
