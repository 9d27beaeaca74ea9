"""Each day's random draw from the accounts that nothing has flagged. Verdicts on them show how many spammers are missed."""

import math
from dataclasses import dataclass
from functools import partial
from threading import Event
from typing import TYPE_CHECKING

import msgspec
import numpy as np
import polars as pl

from enwalk.alerting import alerts
from enwalk.alerting.alerts import Alert
from graphstore.accounts.state import UNLABELLED, Accounts
from graphstore.columns import DAY, UNDATED
from graphstore.records.tombstones import are_erased
from graphstore.store import Store, Transaction

if TYPE_CHECKING:
    from enwalk.review.evidence import ActiveModel

CHECKS = "spot check"
"""Under its account, each in the form of an alert."""
DRAW = "spot check draw"


class _Draw(msgspec.Struct):
    day: int = 0
    population: int = 0
    accounts: list[str] = []


@dataclass(frozen=True)
class Recall:
    checked: int
    spammers: int
    """Among those checked."""
    population: int
    """The accounts that they were drawn from."""
    estimate: float | None
    low: float | None
    high: float | None
    """The share of spammers that had an alert, and its 95% interval."""


def is_due(tx: Transaction) -> bool:
    return _last(tx).day != tx.now() // DAY


def draw(store: Store, judge: "ActiveModel", size: int, stop: Event) -> None:
    """They replace those of the last draw that nobody has judged."""
    chance, population = np.random.default_rng(), 0
    drawn = pl.DataFrame(schema={"id": pl.String, "lot": pl.Float64})
    flagged = [account for page in store.record_pages(alerts.ALERTS) for account in page]
    for page in store.account_pages(5_000):
        if stop.is_set():
            return
        accounts = Accounts.decode(page)
        free = accounts.observed & (accounts.state["label"] == UNLABELLED) & ~accounts.state["erased"]
        lots = page.select("id", lot=chance.random(len(page))).filter(free, ~pl.col("id").is_in(flagged))
        drawn, population = pl.concat([drawn, lots]).top_k(size, by="lot"), population + len(lots)
    scored = judge.scores(store, drawn["id"]) if len(drawn) else []

    def write(tx: Transaction) -> None:
        now, erased = tx.now(), are_erased(tx, (each.account for each in scored))
        checks = {
            s.account: Alert(
                "",
                s.account,
                s.handle,
                s.score,
                s.basis,
                s.kind,
                s.evidence,
                s.reasons,
                judge.name,
                now,
                False,
                UNDATED,
            )
            for s, gone in zip(scored, erased, strict=True)
            if not gone
        }
        tx.records.put(CHECKS, {check.account: None for check in waiting(tx)})
        tx.records.put(CHECKS, {account: msgspec.json.encode(check).decode() for account, check in checks.items()})
        _save(tx, _Draw(now // DAY, population, list(checks)))

    store.write(write)


def waiting(tx: Transaction) -> list[Alert]:
    checks = alerts.find(tx, _last(tx).accounts, CHECKS).values()
    return sorted(
        (check for check, status in alerts.statuses(tx, checks) if status == "queued"), key=lambda c: c.account
    )


def recall(store: Store, caught: int) -> Recall:
    """`caught` is the number of alerts that were confirmed."""
    judged = [
        status
        for page in store.record_pages(CHECKS)
        for _, status in store.read(partial(alerts.statuses, alerts=list(map(alerts.decoded, page.values()))))
        if status != "queued"
    ]
    checked, spammers, population = len(judged), judged.count("spammer"), store.read(_last).population
    if not checked or not caught:
        return Recall(checked, spammers, population, None, None, None)
    # Wilson's interval, which holds with no spammer among them too.
    centre = (spammers + 1.92) / (checked + 3.84)
    half = 1.96 * math.sqrt(spammers * (1 - spammers / checked) + 0.96) / (checked + 3.84)
    shares = spammers / checked, centre + half, max(0.0, centre - half)
    return Recall(checked, spammers, population, *(caught / (caught + share * population) for share in shares))


def forget(tx: Transaction, accounts: set[str]) -> None:
    tx.records.put(CHECKS, dict.fromkeys(accounts))
    last = _last(tx)
    _save(tx, _Draw(last.day, last.population, [account for account in last.accounts if account not in accounts]))


def _last(tx: Transaction) -> _Draw:
    return msgspec.json.decode(tx.records.get(DRAW, ["last"]).get("last", "{}"), type=_Draw)


def _save(tx: Transaction, last: _Draw) -> None:
    tx.records.put(DRAW, {"last": msgspec.json.encode(last).decode()})
