"""Labels that users give: verdicts on named accounts, with their audit trail and undo, and lists of ids.

Each verdict is a label source of its own. So undoing it withdraws just that source, and what stood before stands again.
"""

import os
import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import chain
from pathlib import Path

import msgspec
import polars as pl

from enwalk.alerting import alerts, outbox
from enwalk.output.files import FilePath
from enwalk.review import addresses, events, times
from enwalk.review.errors import NotFound
from graphstore import reducer
from graphstore.accounts.state import Accounts
from graphstore.batch import Batch
from graphstore.columns import as_ids
from graphstore.records.tombstones import are_erased
from graphstore.reducer.profiles import MODERATOR, Sources
from graphstore.runtime.errors import UsageError, require
from graphstore.store import Store, Transaction
from ingest.edge_lists import read_ids
from ingest.labels import LABELS
from ingest.loader import store_batches

VERDICTS = "verdict"
"""The audit trail, newest first."""
MOST_AT_ONCE = 10_000

_OWN = f"{MODERATOR}:verdict-"
_CONFIRMED = pl.Schema(
    {"account": pl.String(), "handle": pl.String(), "time": pl.Datetime("us", "UTC"), "by": pl.String()}
)


@dataclass(frozen=True)
class LabelResult:
    labelled: int
    matched: int
    """Those of which the store knew more than a label."""
    overruled: int
    """Those that keep another label, because a moderator gave it, or that are erased."""
    unknown: list[str]
    """The ids that were named, not listed in a file, and that no event but a label has named. They may be mistyped."""


@dataclass
class Verdict:
    id: str
    label: str
    accounts: list[str]
    by: str
    time: datetime
    undone_by: str | None = None
    undone: datetime | None = None


@dataclass
class GivenVerdict(Verdict):
    unknown: list[str] = field(default_factory=list)
    """The ids that no event but a label has named. They may be mistyped, but the verdict holds if they appear."""


def give(store: Store, label: str, accounts: Iterable[str], file: FilePath | None) -> LabelResult:
    label = label.strip().lower()
    require(label in LABELS, "The label", "spammer, genuine or unknown", label)
    named = as_ids(accounts)
    listed = named.clear() if file is None else read_ids(Path(file), label)
    ids = store.read(partial(addresses.resolve, ids=pl.concat([named, listed.alias(named.name)])))
    if ids.is_empty():
        raise UsageError("There is no account to label: name some, or give a file of ids with --from.")
    batch = _labels(ids, label, "list", datetime.now(UTC))
    store_batches(store, Batch(labels=batch.labels[len(named) :]).slices(store.batch_events))
    by, unknown = f"{os.environ.get('USER', 'someone')} at the server", []
    for start in range(0, len(named), MOST_AT_ONCE):
        unknown += judge(store, label, named[start : start + MOST_AT_ONCE], by).unknown
    ids = ids.unique()
    after = Accounts.decode(store.read(lambda tx: tx.accounts(ids)))
    agreeing = int((after.labels.fill_null("unknown") == label).sum())
    return LabelResult(len(ids), int(after.observed.sum()), len(ids) - agreeing, unknown)


def judge(store: Store, label: str, accounts: Iterable[str], by: str) -> GivenVerdict:
    """The labels and their entry in the trail are one write. "unknown" withdraws the verdicts that stand."""
    now, ids = times.now(), store.read(partial(addresses.resolve, ids=as_ids(accounts))).unique(maintain_order=True)
    id, time = f"{2**56 - now:014x}{secrets.token_hex(3)}", times.moment(now)
    given = _labels(ids, label, _OWN + id, time)

    def write(tx: Transaction) -> GivenVerdict:
        reducer.apply(tx, _withdrawals(tx, ids, time) if label == "unknown" else given)
        verdict, stored = _record(tx, Verdict(id, label, ids.to_list(), by, time)), Accounts.decode(tx.accounts(ids))
        seen = stored.ids.filter(stored.observed).implode()
        return GivenVerdict(**vars(verdict), unknown=ids.filter(~ids.is_in(seen)).to_list())

    return store.write(write)


def undo(store: Store, id: str, by: str) -> Verdict:
    """Undoing it again changes nothing."""

    def write(tx: Transaction) -> Verdict:
        if not (verdict := _found(tx, [id]).get(id)):
            raise NotFound("There is no such verdict.")
        if verdict.label == "unknown":
            raise UsageError("A withdrawal cannot be undone: give the verdict again.")
        if verdict.undone:
            return verdict
        verdict.undone_by, verdict.undone = by, max(datetime.now(UTC), verdict.time + timedelta(microseconds=1))
        reducer.apply(tx, _labels(as_ids(verdict.accounts), "unknown", _OWN + id, verdict.undone))
        return _record(tx, verdict)

    return store.write(write)


def trail(tx: Transaction, after: str | None, limit: int) -> list[Verdict]:
    return list(map(_decoded, tx.records.scan(VERDICTS, after=after, limit=limit).values()))


def accounts_judged(store: Store, since: datetime | None = None) -> set[str]:
    """Return the accounts that have had a verdict that was not undone, ever or since a time."""
    judged: set[str] = set()
    for verdict in (_decoded(value) for page in store.record_pages(VERDICTS) for value in page.values()):
        if since and verdict.time < since:
            break
        judged.update(() if verdict.undone else verdict.accounts)
    return judged


def on_account(tx: Transaction, account: str, sources: str | None) -> list[Verdict]:
    """Given the account's stored `sources`. Newest first, and each without the other accounts that it names."""
    ids = [source.removeprefix(_OWN) for source in _sources(sources) if source.startswith(_OWN)]
    found = [verdict for _, verdict in sorted(_found(tx, ids).items()) if account in verdict.accounts]
    for verdict in found:
        verdict.accounts = [account]
    return found


def confirmed(store: Store) -> Iterator[pl.DataFrame]:
    """The accounts that are spammers by a moderator's word, in pages."""

    def page(tx: Transaction, ids: pl.Series) -> pl.DataFrame:
        rows = []
        for account, handle, sources in tx.accounts(ids)["id", "handle", "sources"].iter_rows():
            said = [
                (time, source)
                for source, (time, label) in _sources(sources).items()
                if label == "spammer" and source.partition(":")[0] == MODERATOR
            ]
            rows += [(account, handle, *max(said))] if said else []
        given = _found(tx, list({source.removeprefix(_OWN) for *_, source in rows}))
        names = {_OWN + id: verdict.by for id, verdict in given.items()}
        told = [(account, handle, max(0, time) or None, names.get(by, by)) for account, handle, time, by in rows]
        return pl.DataFrame(told, schema=_CONFIRMED, orient="row")

    yield pl.DataFrame(schema=_CONFIRMED)
    spammers = as_ids(sorted(store.read(lambda tx: tx.ids_labelled("spammer"))))
    for start in range(0, len(spammers), MOST_AT_ONCE):
        yield store.read(partial(page, ids=spammers[start : start + MOST_AT_ONCE]))


def forget(store: Store, accounts: set[str]) -> None:
    """Who judged, and when, stays."""

    def strike(tx: Transaction, ids: list[str]) -> None:
        for verdict in map(_decoded, tx.records.lock(VERDICTS, ids).values()):
            _record(tx, verdict)

    for page in store.record_pages(VERDICTS):
        if ids := [id for id, value in page.items() if not accounts.isdisjoint(_decoded(value).accounts)]:
            store.write(partial(strike, ids=ids))


def _labels(ids: pl.Series, label: str, source: str | pl.Series, time: datetime) -> Batch:
    return events.about(ids, "labelled", type="label", label=label, source=source, time=time.isoformat())


def _withdrawals(tx: Transaction, ids: pl.Series, time: datetime) -> Batch:
    stored = tx.accounts(ids)["id", "sources"].iter_rows()
    own = ((account, source) for account, sources in stored for source in _sources(sources) if source.startswith(_OWN))
    accounts, sources = zip(*chain(((account, MODERATOR) for account in ids), own), strict=True)
    return _labels(pl.Series(accounts), "unknown", pl.Series(sources), time)


def _record(tx: Transaction, verdict: Verdict) -> Verdict:
    erased = are_erased(tx, verdict.accounts)
    verdict.accounts = [account for account, gone in zip(verdict.accounts, erased, strict=True) if not gone]
    tx.records.put(VERDICTS, {verdict.id: msgspec.json.encode(verdict).decode()})
    alerts.refile(tx, verdict.accounts)
    if verdict.undone or verdict.label != "genuine":
        outbox.release(tx, verdict.accounts)
    return verdict


def _found(tx: Transaction, ids: list[str]) -> dict[str, Verdict]:
    return {id: _decoded(value) for id, value in tx.records.get(VERDICTS, ids).items()}


def _decoded(value: str) -> Verdict:
    return msgspec.json.decode(value, type=Verdict)


def _sources(stored: str | None) -> Sources:
    return msgspec.json.decode(stored or "{}", type=Sources)
