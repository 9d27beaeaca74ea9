"""Records the labels that users give: verdicts on named accounts, with their audit trail and undo, and lists of ids.

Each verdict is a label source of its own. So undoing it withdraws just that source, and what stood before stands again.
"""

import os
import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import msgspec
import polars as pl

from enwalk.alerting import alerts, outbox
from enwalk.output.files import FilePath
from enwalk.review import times
from enwalk.review.accounts import events_about, resolve
from graphstore import reducer
from graphstore.accounts.state import Accounts
from graphstore.batch import Batch
from graphstore.columns import as_ids
from graphstore.records.collection import RecordCollection
from graphstore.reducer.profiles import MODERATOR, Sources
from graphstore.runtime.errors import NotFound, UsageError, require
from graphstore.store import Store, Transaction
from ingest.edge_lists import read_ids
from ingest.labels import LABELS
from ingest.loader import store_batches

MAX_ACCOUNTS = 10_000
"""The most accounts that one verdict may name."""

_SOURCE_PREFIX = f"{MODERATOR}:verdict-"
_CONFIRMED = {"account": pl.String(), "handle": pl.String(), "time": pl.Datetime("us", "UTC"), "by": pl.String()}


@dataclass(frozen=True)
class LabelResult:
    """Says what `Enwalk.label` did."""

    labelled: int
    matched: int
    """The accounts of which the store knew more than a label."""
    overruled: int
    """The accounts that keep another label, because a moderator gave it, or that are erased."""
    unknown: list[str]
    """The ids that were named, not listed in a file, and that no event but a label has named. They may be mistyped."""


@dataclass
class Verdict:
    """Describes an entry of the audit trail: who gave which label to which accounts, and who undid that."""

    id: str
    label: str
    accounts: list[str]
    by: str
    time: datetime
    undone_by: str | None = None
    undone: datetime | None = None


@dataclass
class GivenVerdict(Verdict):
    """Describes a verdict that has just been given."""

    unknown: list[str] = field(default_factory=list)
    """The ids that no event but a label has named. They may be mistyped, but the verdict holds if they appear."""


VERDICTS = RecordCollection(
    "verdict",
    Verdict,
    accounts=lambda _, verdict: verdict.accounts,
    redact=lambda verdict, erased: replace(verdict, accounts=[id for id in verdict.accounts if id not in erased]),
)
"""The audit trail, newest first. After an erasure, it still says who judged and when."""


def label_accounts(store: Store, label: str, accounts: Iterable[str], file: FilePath | None) -> LabelResult:
    """Give the named accounts a verdict, and those in the file the label of a feed, which any verdict outranks."""
    label = label.strip().lower()
    require(label in LABELS, "The label", "spammer, genuine or unknown", label)
    named = as_ids(accounts)
    listed = named.clear() if file is None else read_ids(Path(file), label)
    ids = resolve(store, pl.concat([named, listed.alias(named.name)]))
    if ids.is_empty():
        raise UsageError("There is no account to label: name some, or give a file of ids with --from.")
    batch = _label_events(ids, label, "list", datetime.now(UTC))
    store_batches(store, Batch(labels=batch.labels[len(named) :]).slices(store.batch_events))
    by, unknown = f"{os.environ.get('USER', 'someone')} at the server", []
    for start in range(0, len(named), MAX_ACCOUNTS):
        unknown += judge(store, label, ids[: len(named)][start : start + MAX_ACCOUNTS], by).unknown
    ids = ids.unique()
    after = Accounts.decode(store.read(lambda tx: tx.accounts(ids)))
    agreeing = int((after.labels.fill_null("unknown") == label).sum())
    return LabelResult(len(ids), int(after.observed.sum()), len(ids) - agreeing, unknown)


def judge(store: Store, label: str, accounts: Iterable[str], by: str) -> GivenVerdict:
    """Write a verdict's labels and its entry in the trail together. "unknown" withdraws the verdicts that stand."""
    now, ids = times.now(), as_ids(accounts).unique(maintain_order=True)
    id, time = f"{2**56 - now:014x}{secrets.token_hex(3)}", times.to_datetime(now)
    labels = _label_events(ids, label, _SOURCE_PREFIX + id, time)

    def write(tx: Transaction) -> GivenVerdict:
        reducer.apply(tx, _withdrawals(tx, ids, time) if label == "unknown" else labels)
        verdict = _record(tx, Verdict(id, label, ids.to_list(), by, time))
        stored = Accounts.decode(tx.accounts(ids))
        seen = stored.ids.filter(stored.observed).implode()
        return GivenVerdict(**vars(verdict), unknown=ids.filter(~ids.is_in(seen)).to_list())

    return store.write(write)


def undo(store: Store, id: str, by: str) -> Verdict:
    """Withdraw a verdict's labels. Undoing it again changes nothing."""

    def write(tx: Transaction) -> Verdict:
        if not (verdict := VERDICTS.one(tx, id)):
            raise NotFound("There is no such verdict.")
        if verdict.label == "unknown":
            raise UsageError("A withdrawal cannot be undone: give the verdict again.")
        if verdict.undone:
            return verdict
        verdict.undone_by, verdict.undone = by, max(datetime.now(UTC), verdict.time + timedelta(microseconds=1))
        reducer.apply(tx, _label_events(as_ids(verdict.accounts), "unknown", _SOURCE_PREFIX + id, verdict.undone))
        return _record(tx, verdict)

    return store.write(write)


def accounts_judged(store: Store, since: datetime | None = None) -> set[str]:
    """Return the accounts that have had a verdict that was not undone, ever or since a time."""
    judged: set[str] = set()
    for verdict in (verdict for page in VERDICTS.pages(store) for verdict in page.values()):
        if since and verdict.time < since:
            break
        judged.update(() if verdict.undone else verdict.accounts)
    return judged


def suspects_judged(store: Store) -> set[str]:
    """Return the accounts that got a verdict for being suspects, which is all but the spot checks."""
    return accounts_judged(store) - {account for page in alerts.SPOT_CHECKS.pages(store) for account in page}


def on_account(tx: Transaction, account: str, sources: str | None) -> list[Verdict]:
    """Return the verdicts on an account with these stored `sources`, newest first, without their other accounts."""
    ids = [source.removeprefix(_SOURCE_PREFIX) for source in _decode(sources) if source.startswith(_SOURCE_PREFIX)]
    found = sorted(VERDICTS.get(tx, ids).items())
    return [replace(verdict, accounts=[account]) for _, verdict in found if account in verdict.accounts]


def confirmed_spammers(store: Store) -> Iterator[pl.DataFrame]:
    """Yield, in pages, the accounts that a moderator has labelled spammer, with who did so and when."""

    def page(tx: Transaction, ids: pl.Series) -> pl.DataFrame:
        rows = []
        for account, handle, sources in tx.accounts(ids)["id", "handle", "sources"].iter_rows():
            confirmations = [
                (time, source)
                for source, (time, label) in _decode(sources).items()
                if label == "spammer" and source.partition(":")[0] == MODERATOR
            ]
            rows += [(account, handle, *max(confirmations))] if confirmations else []
        found = VERDICTS.get(tx, {source.removeprefix(_SOURCE_PREFIX) for *_, source in rows})
        names = {_SOURCE_PREFIX + id: verdict.by for id, verdict in found.items()}
        named = [(account, handle, max(0, time) or None, names.get(by, by)) for account, handle, time, by in rows]
        return pl.DataFrame(named, schema=_CONFIRMED, orient="row")

    spammers = as_ids(sorted(store.read(lambda tx: tx.ids_with_label("spammer"))))
    for start in range(0, max(1, len(spammers)), MAX_ACCOUNTS):
        yield store.read(partial(page, ids=spammers[start : start + MAX_ACCOUNTS]))


def _label_events(ids: pl.Series, label: str, source: str | pl.Series, time: datetime) -> Batch:
    return events_about(ids, "labelled", type="label", label=label, source=source, time=time.isoformat())


def _withdrawals(tx: Transaction, ids: pl.Series, time: datetime) -> Batch:
    """Return the events that withdraw every moderator's label from these accounts."""
    pairs = [(account, MODERATOR) for account in ids]
    for account, stored in tx.accounts(ids)["id", "sources"].iter_rows():
        pairs += [(account, source) for source in _decode(stored) if source.startswith(_SOURCE_PREFIX)]
    accounts, sources = zip(*pairs, strict=True)
    return _label_events(pl.Series(accounts), "unknown", pl.Series(sources), time)


def _record(tx: Transaction, verdict: Verdict) -> Verdict:
    """Write a verdict to the trail and update its accounts' alerts. Return it as stored, without erased accounts."""
    VERDICTS.put(tx, {verdict.id: verdict})
    verdict = VERDICTS.get(tx, [verdict.id])[verdict.id]
    alerts.update_statuses(tx, verdict.accounts)
    if verdict.undone or verdict.label != "genuine":
        outbox.release(tx, verdict.accounts)
    return verdict


def _decode(sources: str | None) -> Sources:
    return msgspec.json.decode(sources or "{}", type=Sources)
