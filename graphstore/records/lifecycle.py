"""Erases accounts, applies retention and builds indexes in any collection, from what it declares."""

from collections.abc import Callable, Collection, Mapping
from functools import partial

from graphstore.records import tombstones
from graphstore.records.collection import COLLECTIONS, RecordCollection, Value, account_key, in_key, in_key_prefix
from graphstore.store import Store, Transaction

Changes = Callable[[Transaction, dict[str, Value]], Mapping[str, Value | None]]
"""A function that is given some records, and returns the new values of those that are to change."""


def erase(store: Store, accounts: Collection[str]) -> None:
    """Take these accounts, which must have tombstones, out of every declared collection."""
    store.write(tombstones.wait_for_writers)
    for collection in COLLECTIONS:
        if collection.on_erase:
            store.write(collection.on_erase)
        elif collection.accounts is in_key:
            store.write(partial(collection.delete, keys=accounts))
        elif collection.accounts is in_key_prefix:
            store.write(partial(delete_by_prefix, collection=collection, accounts=accounts))
        elif collection.accounts:
            rewrite(store, collection, collection.redactions)


def delete_by_prefix(tx: Transaction, collection: RecordCollection[Value], accounts: Collection[str]) -> None:
    """Delete the records whose keys `account_key` made for these accounts."""
    if not collection.is_empty(tx):
        collection.delete(tx, [key for account in accounts for key in collection.all(tx, account_key(account))])


def expire(store: Store, cutoffs: Mapping[str, int], now: int) -> None:
    """Apply each collection's retention. `cutoffs` gives, for each setting that is set, the oldest time to keep."""
    for collection in COLLECTIONS:
        if collection.retention and (cutoff := cutoffs.get(collection.retention.setting)) is not None:
            if keep := collection.retention.keep:
                rewrite(store, collection, partial(_expired, keep=keep, cutoff=cutoff))
            else:
                _expire_undated(store, collection, cutoff, now)


def rewrite(store: Store, collection: RecordCollection[Value], changes: Changes[Value]) -> None:
    """Change some records of a collection, a page at a time. Only those that change are locked, and read again."""

    def write(tx: Transaction, keys: list[str]) -> None:
        collection.put(tx, changes(tx, collection.get(tx, keys, lock=True)))

    for page in collection.pages(store, 200):
        if changed := store.read(lambda tx: changes(tx, page)):  # noqa: B023
            store.write(partial(write, keys=list(changed)))


def build_indexes(store: Store) -> list[str]:
    """Count and index each collection that has records but no counter, as in a store of format 1. Return their kinds.

    Each is done in one transaction, so an interruption leaves it to the next call.
    """

    def build(tx: Transaction, collection: RecordCollection[Value]) -> None:
        if not collection.count(tx, lock=True):  # Another process may have built them meanwhile.
            for index in collection.indexes:
                while entries := tx.records.scan(index.kind):
                    tx.records.put(index.kind, dict.fromkeys(entries))
            after = None
            while page := collection.scan(tx, after=after):
                collection.update_indexes(tx, {}, page)
                after = next(reversed(page))

    counted = [collection for collection in COLLECTIONS if collection.counted_as]
    missing = store.read(lambda tx: [each for each in counted if not each.count(tx) and not each.is_empty(tx)])
    for collection in missing:
        store.write(partial(build, collection=collection))
    return [collection.kind for collection in missing]


def _expired(
    tx: Transaction, page: dict[str, Value], keep: Callable[[Value, int], Value | None], cutoff: int
) -> dict[str, Value | None]:
    """Return what is left of each record that holds something from before the cutoff."""
    return {key: kept for key, value in page.items() if (kept := keep(value, cutoff)) != value}


def _expire_undated(store: Store, collection: RecordCollection[Value], cutoff: int, now: int) -> None:
    """Note when each record is first seen, and delete those that were seen before the cutoff."""
    first_seen = f"{collection.kind} seen"

    def note(tx: Transaction, keys: list[str]) -> None:
        seen = tx.records.get(first_seen, keys)
        tx.records.put(first_seen, {key: str(now) for key in keys if key not in seen})
        collection.delete(tx, [key for key in keys if int(seen.get(key, now)) < cutoff])

    def prune(tx: Transaction, keys: list[str]) -> None:
        tx.records.put(first_seen, dict.fromkeys(keys - tx.records.get(collection.kind, keys).keys()))

    for kind, step in ((collection.kind, note), (first_seen, prune)):
        for page in store.record_pages(kind):
            store.write(partial(step, keys=list(page)))
