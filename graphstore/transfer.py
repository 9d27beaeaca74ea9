"""Copies a whole store into another, of either kind."""

from collections.abc import Iterator
from functools import partial
from operator import methodcaller

import polars as pl

from graphstore.accounts import Accounts
from graphstore.census import in_pages
from graphstore.errors import EnwalkError
from graphstore.lease import LEASES
from graphstore.progress import Stage, silent
from graphstore.store import ABOUT, Store, Transaction
from graphstore.totals import totals

_UNFINISHED = "unfinished copy"
_OWN = {(ABOUT, "format"), (ABOUT, "group"), (ABOUT, _UNFINISHED)}
"""Two stores in one consumer group would each get only some of the partitions."""
_ROWS = 50_000


def check_whole(store: Store) -> None:
    if store.read(_is_unfinished):
        raise EnwalkError("This store is a copy that did not finish: run the same enwalk copy or restore again.")


def check_room(target: Store) -> None:
    if target.read(lambda tx: not _is_unfinished(tx) and (len(tx.accounts_after("", 1)) or totals(tx)["rejected"])):
        raise EnwalkError("The target store is not empty, and a copy never overwrites.")


def copy(source: Store, target: Store, stage: Stage = silent) -> None:
    """The target must be empty, or an unfinished copy, which starts afresh. It is refused for any use until it is whole."""
    before = source.read(totals)
    check_room(target)
    if target.read(_is_unfinished):
        _empty(target)
    target.write(lambda tx: tx.records.put(ABOUT, {_UNFINISHED: ""}))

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
    target.write(lambda tx: tx.records.put(ABOUT, {_UNFINISHED: None}))


def disown(copy: Store) -> None:
    """For a copy that was made of the whole file."""
    copy.write(lambda tx: tx.records.put(ABOUT, {"group": None}))


def _is_unfinished(tx: Transaction) -> bool:
    return bool(tx.records.get(ABOUT, [_UNFINISHED]))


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
    for kind in set(store.read(lambda tx: tx.records.kinds())) - {LEASES}:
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
