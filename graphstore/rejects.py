"""The events that could not be stored."""

from collections.abc import Iterator

import msgspec
from xxhash import xxh3_64_hexdigest

from graphstore.batch import Reject
from graphstore.store import Store, Transaction

REJECTS = "reject"


def key_of(reject: Reject) -> str:
    """Sorts by place, and is the same when a file is read again."""
    source = xxh3_64_hexdigest(reject.source.encode())
    return f"{source} {reject.position:016} {xxh3_64_hexdigest(reject.payload)}"


def keep(tx: Transaction, rejects: list[Reject]) -> int:
    """Store them, and say how many are new."""
    values = {key_of(reject): msgspec.json.encode(reject).decode() for reject in rejects}
    known = tx.records.lock(REJECTS, sorted(values))
    tx.records.put(REJECTS, values)
    return len(values) - len(known)


def pages(store: Store, size: int = 1_000) -> Iterator[list[Reject]]:
    after = None
    while page := store.read(lambda tx: tx.records.scan(REJECTS, after=after, limit=size)):  # noqa: B023
        yield [msgspec.json.decode(value, type=Reject) for value in page.values()]
        after = next(reversed(page))
