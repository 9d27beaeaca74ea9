"""Defines a batch of validated events, in columns, which is what ingest hands to the reducer."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from enum import IntFlag
from functools import partial
from typing import Any, Self

import msgspec
import polars as pl

TWEET = pl.Schema(
    {
        "account": pl.String,
        "id": pl.String,
        "time": pl.Int64,
        "digest": pl.Int64,  # It hashes the content, and decides between versions with the same time.
        "marks": pl.Int64,  # See Mark.
        "wording": pl.Int64,  # It hashes the words to 32 bits, and is null for a repost or without words.
        "text": pl.String,  # It is null once the tweet is deleted.
        "urls": pl.String,  # They are separated by spaces, or null if there are none.
        "names": pl.String,  # They are written as "@account #hashtag", or null if there are none.
    }
)
FOLLOW = pl.Schema(
    {"follower": pl.String, "followed": pl.String, "time": pl.Int64, "live": pl.Boolean, "key": pl.String}
)
PROFILE = pl.Schema(
    {
        "account": pl.String,
        "time": pl.Int64,
        "handle": pl.String,
        "followers": pl.Int64,
        "following": pl.Int64,
        "created": pl.Int64,
    }
)
LABEL = pl.Schema({"account": pl.String, "time": pl.Int64, "label": pl.String, "source": pl.String})
DELETE = pl.Schema({"account": pl.String, "id": pl.String})
ERASE = pl.Schema({"account": pl.String})


BACKLOG_EVENTS = 20_000
"""With this many events waiting, a writer is catching up."""

KAFKA_SOURCE_PREFIX = "kafka:"
"""The source of a reject that was a Kafka message starts with this."""


class Mark(IntFlag):
    """A mark is a flag that the content checks put on a tweet."""

    REPOST = 1
    PROMOTIONAL = 2
    ADULT = 4
    VIOLENT = 8
    BLOCKLISTED = 16


FRAUD = Mark.PROMOTIONAL | Mark.ADULT | Mark.BLOCKLISTED


class Reject(msgspec.Struct, frozen=True, omit_defaults=True):
    """A reject is an event that could not be stored, with all that is needed to replay it."""

    source: str
    """A file, or a Kafka topic and partition."""
    position: int
    """The line, or the offset."""
    reason: str
    payload: bytes
    header: str | None = None
    """The header line, if the payload is a row of a table."""
    options: str | None = None
    """The options that it was to be read with, as JSON, unless the payload needs none."""

    @property
    def location(self) -> str:
        """Return where the event came from, in words, such as "events.csv, line 7"."""
        return f"{self.source}, {'offset' if self.source.startswith(KAFKA_SOURCE_PREFIX) else 'line'} {self.position}"


def _empty_frame(schema: pl.Schema) -> Any:
    return field(default_factory=partial(pl.DataFrame, schema=schema))


@dataclass(frozen=True)
class Batch:
    """A batch holds one frame for each type of event, and the events that were rejected."""

    tweets: pl.DataFrame = _empty_frame(TWEET)  # noqa: RUF009
    follows: pl.DataFrame = _empty_frame(FOLLOW)  # noqa: RUF009
    """This holds unfollows too, whose `live` is false. An unfollow that gives only a key has no `followed`."""
    profiles: pl.DataFrame = _empty_frame(PROFILE)  # noqa: RUF009
    labels: pl.DataFrame = _empty_frame(LABEL)  # noqa: RUF009
    deletes: pl.DataFrame = _empty_frame(DELETE)  # noqa: RUF009
    erases: pl.DataFrame = _empty_frame(ERASE)  # noqa: RUF009
    rejects: list[Reject] = field(default_factory=list)

    @property
    def frames(self) -> dict[str, pl.DataFrame]:
        """Return the frame of each type of event, by the name of its field."""
        return {part.name: getattr(self, part.name) for part in fields(self) if part.name != "rejects"}

    def __len__(self) -> int:
        """Return the number of events, not counting rejects."""
        return sum(len(frame) for frame in self.frames.values())

    @property
    def size(self) -> int:
        """Return roughly how many bytes the batch takes in memory."""
        tables = sum(frame.estimated_size() for frame in self.frames.values())
        return int(tables) + sum(len(reject.payload) for reject in self.rejects)

    def slices(self, limit: int) -> Iterator[Self]:
        """Yield the batch in pieces that have at most `limit` events of each type."""
        for start in range(0, max(len(self.rejects), *map(len, self.frames.values())), limit):
            frames = {name: frame.slice(start, limit) for name, frame in self.frames.items()}
            yield type(self)(**frames, rejects=self.rejects[start : start + limit])

    @classmethod
    def concat(cls, batches: list[Self]) -> Self:
        """Join batches into one."""
        frames = {name: pl.concat(batch.frames[name] for batch in batches) for name in batches[0].frames}
        return cls(**frames, rejects=[reject for batch in batches for reject in batch.rejects])
