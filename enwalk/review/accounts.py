"""Finds accounts as moderators name them, and describes them as they are listed."""

from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from graphstore.accounts.state import Accounts
from graphstore.batch import Batch, Reject
from graphstore.columns import as_ids
from graphstore.runtime.errors import EnwalkError
from graphstore.store import Store, Transaction
from ingest.content.checks import Lists
from ingest.events import RawEvents, check_events

_ADDRESS = r"^@?[^@\s]+@[^@\s]+$"
_MAX_MATCHES = 50


@dataclass(frozen=True)
class Identity:
    """Holds an account's id, with its handle and its label."""

    account: str
    handle: str | None
    label: str | None


def identities(tx: Transaction, ids: Iterable[str]) -> dict[str, Identity]:
    """Return the identity of each of these accounts that exists and is not erased, by its id."""
    found = Accounts.decode(tx.accounts(as_ids(ids)))
    rows = zip(found.ids, found.handles, found.labels, found.state["erased"], strict=True)
    return {account: Identity(account, handle, label) for account, handle, label, erased in rows if not erased}


def resolve(store: Store, typed: Iterable[str], unseen_too: bool = False) -> pl.Series:
    """Return the stored ids of accounts as a person typed them.

    The store keeps an address such as Ann@Example.social in lower case, so one that names an account only in that
    form is changed to it. With `unseen_too`, an address is also changed if it names no account in either form.
    """
    ids = typed if isinstance(typed, pl.Series) else as_ids(typed)
    lower = ids.str.strip_prefix("@").str.to_lowercase()
    ambiguous = ids.str.contains(_ADDRESS) & (lower != ids)
    if not ambiguous.any():
        return ids
    spellings = pl.concat([ids.filter(ambiguous), lower.filter(ambiguous)]).unique()
    known = store.read(lambda tx: tx.accounts(spellings))["id"].implode()
    return lower.zip_with(ambiguous & ~ids.is_in(known) & (lower.is_in(known) | unseen_too), ids)


def search(store: Store, text: str) -> list[Identity]:
    """Return the account with this id, and those with this handle, with or without its @."""
    bare = text.strip().removeprefix("@")
    by_handle = store.read(lambda tx: tx.ids_with_handle([bare, f"@{bare}"], _MAX_MATCHES))
    ids = resolve(store, [text, text.strip(), *by_handle]).unique(maintain_order=True)
    return list(store.read(lambda tx: identities(tx, ids)).values())


def events_about(ids: pl.Series, action: str, **fields: str | pl.Series) -> Batch:
    """Return an event with these fields for each account, checked like any other. `action` names it in an error."""
    events = ids.to_frame("account").with_row_index("row")
    events = events.with_columns(**{name: pl.lit(value) for name, value in fields.items()})
    batch = check_events(RawEvents(events, lambda row, reason: Reject("", row, reason, b"")), Lists())
    for reject in batch.rejects:
        raise EnwalkError(f"Nothing was {action}, because id number {reject.position + 1} is wrong: {reject.reason}.")
    return batch
