"""Copies a whole store into another, on the same back end or on the other.

A copy takes many transactions. Until the last one, the target holds a record that says that it is unfinished, and enwalk
refuses it for anything but another copy.
"""

from collections.abc import Iterator
from functools import partial

import polars as pl

from graphstore.accounts.state import Accounts, decode_states
from graphstore.graph_reader import split_into_pages
from graphstore.records import lifecycle
from graphstore.records.collection import CONSUMER_GROUP, FORMAT, METADATA, Singleton
from graphstore.records.lease import LEASES
from graphstore.records.rejects import REJECTS
from graphstore.records.totals import totals
from graphstore.runtime.errors import EnwalkError
from graphstore.runtime.progress import OnStage, ignore_stage
from graphstore.store import Store, Transaction, endpoints

_UNFINISHED = Singleton(METADATA, "unfinished copy")
_NEVER_COPIED = {(METADATA.kind, each.key) for each in (FORMAT, CONSUMER_GROUP, _UNFINISHED)}
"""These records belong to one store, as leases do."""
_CHUNK_SIZE = 50_000


def check_complete(store: Store) -> None:
    """Refuse a store that is an unfinished copy."""
    if store.read(_UNFINISHED.get) is not None:
        raise EnwalkError("This store is a copy that did not finish: run the same enwalk copy or restore again.")


def check_empty(target: Store) -> None:
    """Refuse a target that holds accounts or rejects, unless it is an unfinished copy."""
    has_data = target.read(lambda tx: len(tx.accounts_after("", 1)) or not REJECTS.is_empty(tx))
    if has_data and target.read(_UNFINISHED.get) is None:
        raise EnwalkError("The target store is not empty, and a copy never overwrites.")


def copy(source: Store, target: Store, progress: OnStage = ignore_stage) -> None:
    """Copy everything from `source` into `target`. The target must be empty, or an unfinished copy, which is redone."""
    before = source.read(totals)
    check_empty(target)
    if target.read(_UNFINISHED.get) is not None:
        _clear(target)
    target.write(lambda tx: _UNFINISHED.put(tx, ""))

    advance = progress("Copying", before["accounts"] + before["follows"] + before["tweets"])
    for rows in source.account_pages():
        target.write(partial(_put_accounts, rows=rows))
        advance(len(rows))
    for rows in _relationships_and_tweets(source):
        target.write(partial(_replace, rows=rows))
        advance(len(rows))
    for kind, page in _records(source):
        target.write(lambda tx: tx.records.put(kind, page))  # noqa: B023
    if source.read(totals) != before:
        raise EnwalkError("The store was written to during the copy: stop its consumers, and try again.")
    lifecycle.build_indexes(target)  # A source of format 1 that is opened read-only has none to copy.
    target.write(lambda tx: _UNFINISHED.put(tx, None))


def reset_consumer_group(copy: Store) -> None:
    """Take the original's Kafka consumer group out of a store that was copied as a file."""
    copy.write(lambda tx: CONSUMER_GROUP.put(tx, None))


def _relationships_and_tweets(store: Store) -> Iterator[pl.DataFrame]:
    """Yield every relationship and every tweet, in pages that hold either the one or the other."""
    for page in store.account_pages():
        state = decode_states(page)
        for ids in split_into_pages(page["id"], state["out_degree"] + state["unfollows"]):
            yield from store.read(lambda tx: tx.relationships_of(ids)).iter_slices(_CHUNK_SIZE)  # noqa: B023
        for ids in split_into_pages(page["id"], state["tweets"]):
            yield from store.read(lambda tx: tx.tweets_of(ids)).iter_slices(_CHUNK_SIZE)  # noqa: B023


def _records(store: Store) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield every record that a copy takes, in pages, each with its kind."""
    for kind in set(store.read(lambda tx: tx.records.kinds())) - {LEASES.kind}:
        for page in store.record_pages(kind):
            yield kind, {key: value for key, value in page.items() if (kind, key) not in _NEVER_COPIED}


def _put_accounts(tx: Transaction, rows: pl.DataFrame) -> None:
    tx.lock_or_create(rows["id"].sort())
    tx.put_accounts(Accounts.decode(rows).encode().with_columns(rows["state", "version", "stale_since", "sources"]))


def _remove(tx: Transaction, rows: pl.DataFrame) -> None:
    """Lock the accounts of a page of tweets or of relationships, and remove its rows."""
    if "account" in rows:
        tx.lock(rows["account"].unique().sort())
        tx.remove_tweets(rows)
    else:
        tx.lock(endpoints(rows))
        tx.remove_relationships(rows)


def _replace(tx: Transaction, rows: pl.DataFrame) -> None:
    """Write a page of tweets or relationships. Removing them first makes it safe to repeat after an unsure commit."""
    _remove(tx, rows)
    (tx.add_tweets if "account" in rows else tx.add_relationships)(rows)


def _clear(store: Store) -> None:
    """Remove all that an unfinished copy wrote."""
    for rows in _relationships_and_tweets(store):
        store.write(partial(_remove, rows=rows))
    for page in store.account_pages():
        store.write(lambda tx: tx.remove_accounts(page["id"]))  # noqa: B023
    for kind, records in _records(store):
        store.write(lambda tx: tx.records.put(kind, dict.fromkeys(records)))  # noqa: B023
