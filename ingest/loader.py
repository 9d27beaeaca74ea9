"""Takes readers' events into a store, in large batches, checking the next while the last is written."""

import logging
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from graphstore import reducer
from graphstore.batch import Batch, Reject
from graphstore.records.totals import totals
from graphstore.runtime.errors import EnwalkError, TransactionTooLarge
from graphstore.store import Store
from ingest.content.checks import Lists
from ingest.events import RawEvents, check
from ingest.files import jsonl

log = logging.getLogger("enwalk.loader")

BATCH_BYTES = 2**26
_EVENTS_PER_ACCOUNT = 4
_EXAMPLES = 5


@dataclass
class FileSummary:
    """What one file was found to hold."""

    name: str
    format: str
    columns: dict[str, str]
    """For each of our fields, the column or path that it was read from."""
    events: Counter[str] = field(default_factory=Counter)
    """The sound ones, by type."""
    passed: Counter[str] = field(default_factory=Counter)
    """What is no event, such as likes, by kind."""
    rejected: int = 0
    first_reject: Reject | None = None
    examples: dict[str, str] = field(default_factory=dict)
    """The first event of each type, in our own JSON."""
    ignored: list[str] = field(default_factory=list)
    """The columns or fields that were not read."""

    def add(self, part: RawEvents, batch: Batch) -> None:
        follows = int(batch.follows["live"].sum())
        sizes = {name.removesuffix("s"): len(frame) for name, frame in batch.frames.items()}
        self.events += Counter(sizes | {"follow": follows, "unfollow": len(batch.follows) - follows})
        self.passed.update(part.passed)
        self.rejected += len(batch.rejects)
        self.first_reject = self.first_reject or next(iter(batch.rejects), None)
        for kind in sorted(self.events.keys() - self.examples.keys()):
            first = part.events.filter(pl.col("type").str.strip_chars().str.to_lowercase() == kind).head(1)
            self.examples[kind] = jsonl.written(first)[0].decode()


@dataclass
class IngestSummary:
    stored: int = 0
    """Events that the graph now reflects, repeats among them."""
    rejected: int = 0
    dropped: int = 0
    """Events that named an erased account."""
    first_rejects: list[Reject] = field(default_factory=list)
    files: list[FileSummary] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Such as which files were passed over, and how well an edge list matched the tweets."""

    def add(self, other: "IngestSummary") -> None:
        self.stored += other.stored
        self.rejected += other.rejected
        self.dropped += other.dropped
        self.first_rejects = (self.first_rejects + other.first_rejects[:_EXAMPLES])[:_EXAMPLES]

    @classmethod
    def of(cls, batch: Batch, dropped: int) -> "IngestSummary":
        return cls(len(batch) - dropped, len(batch.rejects), dropped, batch.rejects)


def load(store: Store, events: Iterable[RawEvents], lists: Lists) -> IngestSummary:
    return load_batches(store, (check(part, lists) for part in events))


def load_batches(store: Store, parts: Iterator[Batch]) -> IngestSummary:
    """If reading fails part way, what came before is stored, and then the failure is raised."""
    with closing(_ahead(_gathered(parts, store))) as batches:
        return store_batches(store, batches)


def store_batches(store: Store, batches: Iterable[Batch]) -> IngestSummary:
    summary = IngestSummary()
    for batch in batches:
        try:
            summary.add(IngestSummary.of(batch, store.write(partial(reducer.apply, batch=batch))))
            log.debug("Stored %d events.", len(batch))
        except TransactionTooLarge as refusal:
            store.take_less_than(len(batch), refusal)
            summary.add(store_batches(store, batch.slices(store.batch_events // 2)))
    return summary


def _gathered(parts: Iterator[Batch], store: Store) -> Iterator[Batch]:
    """A batch writes each account that it names once, so in a large store only a large batch is efficient."""
    waiting: list[Batch] = []
    events, size, growth = 0, 0, _growth(store)
    try:
        for part in parts:
            for piece in part.slices(store.batch_events):
                events, size = events + len(piece) + len(piece.rejects), size + piece.size
                if waiting and (events > growth * store.batch_events or size > growth * BATCH_BYTES):
                    yield Batch.concat(waiting)
                    waiting, events, size = [], len(piece) + len(piece.rejects), piece.size
                    growth = _growth(store)
                waiting.append(piece)
    except EnwalkError:
        if waiting:
            yield Batch.concat(waiting)
        raise
    if waiting:
        yield Batch.concat(waiting)


def _growth(store: Store) -> float:
    if store.most_events <= store.batch_events:
        return 1
    return max(1, min(store.most_events, _EVENTS_PER_ACCOUNT * store.read(totals)["accounts"]) / store.batch_events)


def _ahead(batches: Iterator[Batch]) -> Generator[Batch, None, None]:
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = reader.submit(next, batches, None)
            yield batch
