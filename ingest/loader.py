"""Write events to a store in large batches, and read the next batch while the last one is written."""

import logging
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial

from graphstore import reducer
from graphstore.batch import Batch, Reject
from graphstore.records.totals import totals
from graphstore.runtime.errors import EnwalkError, TransactionTooLarge
from graphstore.store import Store
from ingest.content.checks import Lists
from ingest.events import EVENT_TYPE, RawEvents, check_events
from ingest.files import jsonl

log = logging.getLogger("enwalk.loader")

BATCH_BYTES = 2**26
"""A batch is written once it holds this much, even if it has few events."""
_EVENTS_PER_ACCOUNT = 4
_MAX_FIRST_REJECTS = 5


@dataclass
class FileSummary:
    """Describes what one file was found to hold."""

    name: str
    format: str
    columns: dict[str, str]
    """For each of our fields, the column or path that it was read from."""
    events: Counter[str] = field(default_factory=Counter)
    """The number of valid events of each type."""
    passed: Counter[str] = field(default_factory=Counter)
    """How many things of each kind, such as likes, were understood but are no events."""
    rejected: int = 0
    first_reject: Reject | None = None
    examples: dict[str, str] = field(default_factory=dict)
    """The first event of each type, in our own JSON."""
    ignored: list[str] = field(default_factory=list)
    """The columns or fields that were not read."""

    def add(self, part: RawEvents, batch: Batch) -> None:
        """Count a part of the file, given the batch that checking it gave."""
        follows = int(batch.follows["live"].sum())
        sizes = {name.removesuffix("s"): len(frame) for name, frame in batch.frames.items()}
        self.events += Counter(sizes | {"follow": follows, "unfollow": len(batch.follows) - follows})
        self.passed.update(part.non_events)
        self.rejected += len(batch.rejects)
        self.first_reject = self.first_reject or next(iter(batch.rejects), None)
        for kind in sorted(self.events.keys() - self.examples.keys()):
            self.examples[kind] = jsonl.encode_events(part.events.filter(kind == EVENT_TYPE).head(1))[0].decode()


@dataclass
class IngestSummary:
    """Counts the events that an ingest stored, rejected and dropped."""

    stored: int = 0
    """The number of events that the graph now reflects, including repeats."""
    rejected: int = 0
    dropped: int = 0
    """The number of events that named an erased account."""
    first_rejects: list[Reject] = field(default_factory=list)
    files: list[FileSummary] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Remarks for the user, such as which files were skipped and how well an edge list matched the tweets."""

    def add(self, other: "IngestSummary") -> None:
        """Add the counts of another summary, and keep the first few rejects."""
        self.stored += other.stored
        self.rejected += other.rejected
        self.dropped += other.dropped
        self.first_rejects = (self.first_rejects + other.first_rejects[:_MAX_FIRST_REJECTS])[:_MAX_FIRST_REJECTS]

    @classmethod
    def from_batch(cls, batch: Batch, dropped: int) -> "IngestSummary":
        """Return the summary of one batch, of whose events `dropped` named an erased account."""
        return cls(len(batch) - dropped, len(batch.rejects), dropped, batch.rejects)


def load(store: Store, events: Iterable[RawEvents], lists: Lists) -> IngestSummary:
    """Check raw events and store them."""
    return load_batches(store, (check_events(part, lists) for part in events))


def load_batches(store: Store, parts: Iterator[Batch]) -> IngestSummary:
    """Merge the parts into large batches and store them. If reading fails, store what came before, and then raise."""
    with closing(_prefetch(_merge_parts(parts, store))) as batches:
        return store_batches(store, batches)


def store_batches(store: Store, batches: Iterable[Batch]) -> IngestSummary:
    """Store each batch in one transaction, or in several smaller ones if the store finds it too large."""
    summary = IngestSummary()
    for batch in batches:
        try:
            summary.add(IngestSummary.from_batch(batch, store.write(partial(reducer.apply, batch=batch))))
            log.debug("Stored %d events.", len(batch))
        except TransactionTooLarge as error:
            store.shrink_batches(len(batch), error)
            summary.add(store_batches(store, batch.slices(store.batch_events // 2)))
    return summary


def _merge_parts(parts: Iterator[Batch], store: Store) -> Iterator[Batch]:
    """Cut and merge the parts into batches of the size that the store wants."""
    waiting: list[Batch] = []
    events, size, growth = 0, 0, _batch_growth(store)
    try:
        for part in parts:
            for piece in part.slices(store.batch_events):
                events, size = events + len(piece) + len(piece.rejects), size + piece.size
                if waiting and (events > growth * store.batch_events or size > growth * BATCH_BYTES):
                    yield Batch.concat(waiting)
                    waiting, events, size = [], len(piece) + len(piece.rejects), piece.size
                    growth = _batch_growth(store)
                waiting.append(piece)
    except EnwalkError:
        if waiting:
            yield Batch.concat(waiting)
        raise
    if waiting:
        yield Batch.concat(waiting)


def _batch_growth(store: Store) -> float:
    """Return how many times its usual size a batch may be.

    A batch writes each account that it names once, so in a large store only a large batch is efficient.
    """
    if store.max_batch_events <= store.batch_events:
        return 1
    events = min(store.max_batch_events, _EVENTS_PER_ACCOUNT * store.read(totals)["accounts"])
    return max(1, events / store.batch_events)


def _prefetch(batches: Iterator[Batch]) -> Generator[Batch, None, None]:
    """Yield the batches, while a thread reads the next one."""
    with ThreadPoolExecutor(1) as reader:
        future = reader.submit(next, batches, None)
        while (batch := future.result()) is not None:
            future = reader.submit(next, batches, None)
            yield batch
