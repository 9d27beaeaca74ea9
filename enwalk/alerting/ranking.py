"""An index of the alerts by status, kind and score, so that a page of the queue reads only its own rows."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import msgspec
from xxhash import xxh3_64_hexdigest

from graphstore.records.backend import PAGE
from graphstore.store import Store, Transaction

if TYPE_CHECKING:
    from enwalk.alerting.alerts import Alert

RANKED = "ranked alert"
STATUSES = ("open", "queued", "spammer", "genuine", "unknown")

_ANY_KIND = "*"


class Entry(msgspec.Struct, array_like=True):
    account: str
    time: int
    outward: bool


def place(alert: "Alert") -> str:
    """Sorts the highest score first, the same in every back end, and names no account."""
    return f"{round((1 - alert.score) * 999_999_999):09}{xxh3_64_hexdigest(alert.account.encode())}"


def file(tx: Transaction, alerts: list[tuple["Alert", str]]) -> None:
    """Each under this status and no other."""
    changes: dict[str, str | None] = {}
    for alert, status in alerts:
        entry = msgspec.json.encode(Entry(alert.account, alert.time, alert.outward)).decode()
        changes |= {key: entry if each == status else None for each in STATUSES for key in _keys(alert, each)}
    tx.records.put(RANKED, changes)


def remove(tx: Transaction, alerts: Iterable["Alert"]) -> None:
    tx.records.put(RANKED, {key: None for alert in alerts for status in STATUSES for key in _keys(alert, status)})


def misfiled(tx: Transaction, alerts: list[tuple["Alert", str]]) -> list[str]:
    accounts = {_keys(alert, status)[0]: alert.account for alert, status in alerts}
    filed = tx.records.get(RANKED, list(accounts))
    return [account for key, account in accounts.items() if key not in filed]


def best(tx: Transaction, statuses: Iterable[str], kind: str | None, after: str, limit: int) -> list[tuple[str, str]]:
    """The places and accounts of the highest scores past a place."""
    found = []
    for status in statuses:
        prefix = f"{status} {kind or _ANY_KIND} "
        for key, entry in tx.records.scan(RANKED, prefix, prefix + after, limit).items():
            found.append((key.removeprefix(prefix), msgspec.json.decode(entry, type=Entry).account))
    return sorted(found)[:limit]


def entries(store: Store, status: str) -> Iterator[Entry]:
    for page in store.record_pages(RANKED, PAGE, f"{status} {_ANY_KIND} "):
        yield from (msgspec.json.decode(entry, type=Entry) for entry in page.values())


def _keys(alert: "Alert", status: str) -> list[str]:
    return [f"{status} {kind} {place(alert)}" for kind in (_ANY_KIND, alert.kind)]
