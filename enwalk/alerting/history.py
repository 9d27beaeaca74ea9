"""How a suspect's score has moved: the last score of each day on which it was noteworthy."""

from functools import partial

import msgspec
import polars as pl

from graphstore.columns import DAY, Array
from graphstore.records.tombstones import are_erased
from graphstore.store import Store, Transaction

SCORES = "score history"

Points = list[tuple[int, float]]

_KEPT = 100
_MOVE = 0.05
"""Within a day, a smaller one is not worth a write."""


def note(tx: Transaction, ids: pl.Series, scores: Array, noteworthy: float, now: int) -> None:
    high = scores >= noteworthy
    latest = dict(zip(ids.filter(high), scores[high].round(4).tolist(), strict=True))
    before, histories = _found(tx, list(latest)), {}
    for account, score in latest.items():
        points = before.get(account, [])
        earlier = [point for point in points if point[0] // DAY != now // DAY]
        if earlier == points or abs(score - points[-1][1]) >= _MOVE:
            histories[account] = [*earlier, (now, score)][-_KEPT:]
    erased = are_erased(tx, pl.Series(list(histories), dtype=pl.String))
    _save(tx, {account: points for (account, points), gone in zip(histories.items(), erased, strict=True) if not gone})


def of(tx: Transaction, account: str) -> Points:
    return _found(tx, [account]).get(account, [])


def age_out(store: Store, before: int) -> None:
    def cut(tx: Transaction, accounts: list[str]) -> None:
        found = _found(tx, accounts).items()
        _save(tx, {account: [point for point in points if point[0] >= before] for account, points in found})

    for page in store.record_pages(SCORES):
        if old := [account for account, value in page.items() if msgspec.json.decode(value)[0][0] < before]:
            store.write(partial(cut, accounts=old))


def forget(tx: Transaction, accounts: set[str]) -> None:
    tx.records.put(SCORES, dict.fromkeys(accounts))


def _found(tx: Transaction, accounts: list[str]) -> dict[str, Points]:
    return {
        account: msgspec.json.decode(value, type=Points) for account, value in tx.records.get(SCORES, accounts).items()
    }


def _save(tx: Transaction, histories: dict[str, Points]) -> None:
    values = {
        account: msgspec.json.encode(points).decode() if points else None for account, points in histories.items()
    }
    tx.records.put(SCORES, values)
