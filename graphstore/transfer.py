"""Copies a whole store into another, of either kind."""

from collections.abc import Iterator
from functools import partial
from operator import methodcaller

import polars as pl

from graphstore.accounts.state import Accounts
from graphstore.graph_reader import in_pages
from graphstore.records.collection import CONSUMER_GROUP, FORMAT, METADATA, Singleton
from graphstore.records.lease import LEASES
from graphstore.records.rejects import REJECTS
from graphstore.records.totals import totals
from graphstore.runtime.errors import EnwalkError
from graphstore.runtime.progress import OnStage, ignore_stage
from graphstore.store import Store, Transaction

_UNFINISHED = Singleton(METADATA, "unfinished copy")
_OWN = {(METADATA.kind, each.key) for each in (FORMAT, CONSUMER_GROUP, _UNFINISHED)}
"""The records that belong to one store, and are never copied."""
_ROWS = 50_000


def check_complete(store: Store) -> None:
    if store.read(_is_unfinished):
        raise EnwalkError("This store is a copy that did not finish: run the same enwalk copy or restore again.")


def check_empty(target: Store) -> None:
    if target.read(lambda tx: not _is_unfinished(tx) and (len(tx.accounts_after("", 1)) or not REJECTS.is_empty(tx))):
        raise EnwalkError("The target store is not empty, and a copy never overwrites.")


def copy(source: Store, target: Store, stage: OnStage = ignore_stage) -> None:
    """The target must be empty, or an unfinished copy, which starts afresh. It is refused for any use until it is whole."""
    before = source.read(totals)
    check_empty(target)
    if target.read(_is_unfinished):
        _empty(target)
    target.write(lambda tx: _UNFINISHED.put(tx, ""))

    advance = stage("Copying", before["accounts"] + before["follows"] + before["tweets"])
    for rows in source.account_pages(_ROWS):
        target.write(partial(_put_accounts, rows=rows))
        advance(len(rows))
    for rows in _contents(source):
        target.write(partial(_replace, rows=rows))
        advance(len(rows))
    for kind, page in _records(source):
        target.write(lambda tx: tx.records.put(kind, page))  # noqa: B023
    if source.read(totals) != before:
        raise EnwalkError("The store was written to during the copy: stop its consumers, and try again.")
    target.write(lambda tx: _UNFINISHED.put(tx, None))


def reset_consumer_group(copy: Store) -> None:
    """For a copy that was made of the whole file."""
    copy.write(lambda tx: CONSUMER_GROUP.put(tx, None))


def _is_unfinished(tx: Transaction) -> bool:
    return _UNFINISHED.get(tx) is not None


def _contents(store: Store) -> Iterator[pl.DataFrame]:
    """Every pair and every tweet, in pages."""
    for page in store.account_pages():
        accounts = Accounts.decode(page)
        sizes = {
            "pairs_of": accounts.state["out_degree"] + accounts.state["unfollows"],
            "tweets_of": accounts.state["tweets"],
        }
        for operation, size in sizes.items():
            for ids in in_pages(accounts.ids, size):
                yield from store.read(methodcaller(operation, ids)).iter_slices(_ROWS)


def _records(store: Store) -> Iterator[tuple[str, dict[str, str]]]:
    for kind in set(store.read(lambda tx: tx.records.kinds())) - {LEASES.kind}:
        for page in store.record_pages(kind):
            yield kind, {key: value for key, value in page.items() if (kind, key) not in _OWN}


def _put_accounts(tx: Transaction, rows: pl.DataFrame) -> None:
    tx.claim(rows["id"].sort())
    tx.put_accounts(Accounts.decode(rows).encode().with_columns(rows["state", "version", "stale_since", "sources"]))


def _replace(tx: Transaction, rows: pl.DataFrame, add: bool = True) -> None:
    """Pairs or tweets. Removing them first lets the transaction be run again after a commit of unknown outcome."""
    are_tweets = "account" in rows
    tx.lock((rows["account"] if are_tweets else pl.concat([rows["follower"], rows["followed"]])).unique().sort())
    if are_tweets:
        tx.remove_tweets(rows.select("account", "id"))
    else:
        tx.remove_pairs(rows.select("follower", "followed"))
    if add:
        (tx.add_tweets if are_tweets else tx.add_pairs)(rows)


def _empty(store: Store) -> None:
    for rows in _contents(store):
        store.write(partial(_replace, rows=rows, add=False))
    for page in store.account_pages(_ROWS):
        store.write(methodcaller("remove_accounts", page["id"]))
    for kind, records in _records(store):
        store.write(lambda tx: tx.records.put(kind, dict.fromkeys(records)))  # noqa: B023
