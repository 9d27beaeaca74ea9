"""Takes readers' events into a store, in large batches, checking the next while the last is written."""

from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial

from graphstore import reducer
from graphstore.batch import Batch, Reject
from graphstore.errors import EnwalkError, TooLarge
from graphstore.store import Store
from ingest.content import Lists
from ingest.events import Unchecked, check

BATCH_BYTES = 2**26
_EXAMPLES = 5


@dataclass
class Summary:
    stored: int = 0
    """Events that the graph now reflects, repeats among them."""
    rejected: int = 0
    dropped: int = 0
    """Events that named an erased account."""
    first_rejects: list[Reject] = field(default_factory=list)

    def add(self, other: "Summary") -> None:
        self.stored += other.stored
        self.rejected += other.rejected
        self.dropped += other.dropped
        self.first_rejects = (self.first_rejects + other.first_rejects[:_EXAMPLES])[:_EXAMPLES]

    @classmethod
    def of(cls, batch: Batch, dropped: int) -> "Summary":
        return cls(len(batch) - dropped, len(batch.rejects), dropped, batch.rejects)


def load(store: Store, events: Iterable[Unchecked], lists: Lists) -> Summary:
    """If reading fails part way, what came before is stored, and then the failure is raised."""
    with closing(_ahead(_gathered((check(part, lists) for part in events), store))) as batches:
        return store_batches(store, batches)


def store_batches(store: Store, batches: Iterable[Batch]) -> Summary:
    summary = Summary()
    for batch in batches:
        try:
            summary.add(Summary.of(batch, store.write(partial(reducer.apply, batch=batch))))
        except TooLarge as refusal:
            store.take_less_than(len(batch), refusal)
            summary.add(store_batches(store, batch.slices(store.batch_events // 2)))
    return summary


def _gathered(parts: Iterator[Batch], store: Store) -> Iterator[Batch]:
    waiting: list[Batch] = []
    try:
        for part in parts:
            for piece in part.slices(store.batch_events):
                if waiting and not fits([*waiting, piece], store.batch_events):
                    yield Batch.concat(waiting)
                    waiting = []
                waiting.append(piece)
    except EnwalkError:
        if waiting:
            yield Batch.concat(waiting)
        raise
    if waiting:
        yield Batch.concat(waiting)


def fits(parts: list[Batch], most: int) -> bool:
    """Whether these may be one transaction."""
    return (
        sum(len(part) + len(part.rejects) for part in parts) <= most and sum(part.size for part in parts) <= BATCH_BYTES
    )


def _ahead(batches: Iterator[Batch]) -> Generator[Batch, None, None]:
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = reader.submit(next, batches, None)
            yield batch
