"""Labels that users give: verdicts on named accounts, and lists of ids."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path

import polars as pl

from enwalk.outputs import Place
from graphstore.accounts import Accounts
from graphstore.batch import Reject
from graphstore.columns import as_ids
from graphstore.errors import EnwalkError, WrongCall, require
from graphstore.reducer.profiles import MODERATOR
from graphstore.store import Store
from ingest.content import Lists
from ingest.edge_lists import read_ids
from ingest.events import LABELS, Unchecked, check
from ingest.loader import store_batches


@dataclass(frozen=True)
class Labelled:
    labelled: int
    matched: int
    """Those of which the store knew more than a label."""
    overruled: int
    """Those that keep another label, because a moderator gave it, or that are erased."""


def give(store: Store, label: str, accounts: Iterable[str], file: Place | None) -> Labelled:
    label = label.strip().lower()
    require(label in LABELS, "The label", "spammer, genuine or unknown", label)
    named = pl.DataFrame({"account": as_ids(accounts)}).with_columns(source=pl.lit(MODERATOR))
    if file is not None:
        named = pl.concat([named, read_ids(Path(file), label).to_frame().with_columns(source=pl.lit("list"))])
    if named.is_empty():
        raise WrongCall("There is no account to label: name some, or give a file of ids with --from.")
    events = named.with_columns(type=pl.lit("label"), label=pl.lit(label), time=pl.lit(datetime.now(UTC).isoformat()))
    batches = [
        check(Unchecked(part, lambda row, reason: Reject("", row, reason, b"")), Lists())
        for part in events.with_row_index("row").iter_slices(store.batch_events)
    ]
    for reject in chain.from_iterable(batch.rejects for batch in batches):
        raise EnwalkError(f"Nothing was labelled, because id number {reject.position + 1} is wrong: {reject.reason}.")
    store_batches(store, batches)
    ids = named["account"].unique()
    after = Accounts.decode(store.read(lambda tx: tx.accounts(ids)))
    agreeing = int((after.labels.fill_null("unknown") == label).sum())
    return Labelled(len(ids), int(after.observed.sum()), len(ids) - agreeing)
