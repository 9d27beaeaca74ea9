"""Keeps the events that could not be stored, so that they can be exported and replayed."""

from collections.abc import Iterable

from xxhash import xxh3_64_hexdigest

from graphstore.batch import Reject
from graphstore.records.collection import RecordCollection, Retention
from graphstore.records.reject_accounts import accounts_named
from graphstore.store import Transaction

REJECTS = RecordCollection(
    "reject",
    Reject,
    accounts=lambda _, reject: accounts_named(reject),
    counted_as=lambda _: (),
    retention=Retention("keep_rejects_days"),
)


def reject_key(reject: Reject) -> str:
    """Return a key that sorts by the reject's place in its source, and is the same when a file is read again."""
    source = xxh3_64_hexdigest(reject.source.encode())
    return f"{source} {reject.position:016} {xxh3_64_hexdigest(reject.payload)}"


def replace(tx: Transaction, old: Iterable[Reject], new: Iterable[Reject]) -> None:
    """Delete the `old` rejects, and store those of the `new` that name no erased account."""
    REJECTS.put(tx, {**dict.fromkeys(map(reject_key, old)), **{reject_key(reject): reject for reject in new}})
