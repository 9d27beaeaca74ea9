"""Checked events in columns: what ingest hands to the reducer."""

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
        "digest": pl.Int64,  # of the content, to break ties
        "marks": pl.Int64,
        "wording": pl.Int64,  # 32-bit hash of the words, equal for duplicates; null for a repost or no words
        "text": pl.String,  # null once deleted
        "urls": pl.String,  # between spaces; null for none
        "names": pl.String,  # "@account #hashtag"; null for none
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


BACKLOG = 20_000
"""With this many events waiting, a writer is catching up."""

KAFKA = "kafka:"
"""Starts the source of a reject that was a Kafka message."""


class Mark(IntFlag):
    """What the content checks found in a tweet."""

    REPOST = 1
    PROMOTIONAL = 2
    ADULT = 4
    VIOLENT = 8
    BLOCKLISTED = 16


FRAUD = Mark.PROMOTIONAL | Mark.ADULT | Mark.BLOCKLISTED


class Reject(msgspec.Struct, frozen=True, omit_defaults=True):
    """An event that could not be stored, with all that a replay needs."""

    source: str
    """A file, or a Kafka topic and partition."""
    position: int
    """The line, or the offset."""
    reason: str
    payload: bytes
    header: str | None = None
    """The header line, if the payload is a row of a table."""
    options: str | None = None
    """How it was to be read, in JSON, unless that is plain from the payload."""

    @property
    def place(self) -> str:
        return f"{self.source}, {'offset' if self.source.startswith(KAFKA) else 'line'} {self.position}"


def _none(schema: pl.Schema) -> Any:
    return field(default_factory=partial(pl.DataFrame, schema=schema))


@dataclass(frozen=True)
class Batch:
    tweets: pl.DataFrame = _none(TWEET)  # noqa: RUF009
    follows: pl.DataFrame = _none(FOLLOW)  # noqa: RUF009
    """Unfollows too, which are not `live`. One that gives only a key has no `followed`."""
    profiles: pl.DataFrame = _none(PROFILE)  # noqa: RUF009
    labels: pl.DataFrame = _none(LABEL)  # noqa: RUF009
    deletes: pl.DataFrame = _none(DELETE)  # noqa: RUF009
    erases: pl.DataFrame = _none(ERASE)  # noqa: RUF009
    rejects: list[Reject] = field(default_factory=list)

    @property
    def frames(self) -> dict[str, pl.DataFrame]:
        return {part.name: getattr(self, part.name) for part in fields(self) if part.name != "rejects"}

    def __len__(self) -> int:
        """The number of events, rejects aside."""
        return sum(len(frame) for frame in self.frames.values())

    @property
    def size(self) -> int:
        """Roughly, in bytes."""
        tables = sum(frame.estimated_size() for frame in self.frames.values())
        return int(tables) + sum(len(reject.payload) for reject in self.rejects)

    def slices(self, most: int) -> Iterator[Self]:
        """Pieces with at most so many events of each type."""
        for start in range(0, max(len(self.rejects), *map(len, self.frames.values())), most):
            frames = {name: frame.slice(start, most) for name, frame in self.frames.items()}
            yield type(self)(**frames, rejects=self.rejects[start : start + most])

    @classmethod
    def concat(cls, batches: list[Self]) -> Self:
        frames = {name: pl.concat(batch.frames[name] for batch in batches) for name in batches[0].frames}
        return cls(**frames, rejects=[reject for batch in batches for reject in batch.rejects])
