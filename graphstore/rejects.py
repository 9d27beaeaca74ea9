"""The events that could not be stored."""

from collections.abc import Iterator, Sequence

import msgspec
from xxhash import xxh3_64_hexdigest

from graphstore.batch import Reject
from graphstore.reject_accounts import accounts_named
from graphstore.store import Store, Transaction
from graphstore.tombstones import ERASED, hold_erased

REJECTS = "reject"


def key_of(reject: Reject) -> str:
    """Sorts by place, and is the same when a file is read again."""
    source = xxh3_64_hexdigest(reject.source.encode())
    return f"{source} {reject.position:016} {xxh3_64_hexdigest(reject.payload)}"


def keep(tx: Transaction, rejects: list[Reject]) -> int:
    """Store those that name no erased account, and say how many are new."""
    if rejects and tx.records.any(ERASED):
        erased = hold_erased(tx, list(map(accounts_named, rejects)))
        rejects = [reject for reject, names_erased in zip(rejects, erased, strict=True) if not names_erased]
    values = {key_of(reject): msgspec.json.encode(reject).decode() for reject in rejects}
    known = tx.records.lock(REJECTS, sorted(values))
    tx.records.put(REJECTS, values)
    return len(values) - len(known)


def forget(tx: Transaction, rejects: Sequence[Reject]) -> int:
    """Remove them, and say how many were there."""
    known = tx.records.lock(REJECTS, sorted(map(key_of, rejects)))
    tx.records.put(REJECTS, dict.fromkeys(map(key_of, rejects)))
    return len(known)


def pages(store: Store) -> Iterator[list[Reject]]:
    for page in store.record_pages(REJECTS):
        yield [msgspec.json.decode(value, type=Reject) for value in page.values()]
