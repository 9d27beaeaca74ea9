"""Draws some accounts each day at random from those that nothing has flagged.

Moderators' verdicts on these spot checks show how many spammers the detector misses.
"""

from dataclasses import dataclass
from threading import Event

import msgspec
import numpy as np
import polars as pl
from scipy.stats import binomtest

from enwalk.alerting import alerts
from enwalk.alerting.alerts import SPOT_CHECKS, Alert
from enwalk.review.active_model import ActiveModel
from graphstore.accounts.state import UNLABELLED, Accounts
from graphstore.columns import DAY, UNDATED
from graphstore.records.collection import RecordCollection, Singleton
from graphstore.store import Store, Transaction


class _Draw(msgspec.Struct):
    """Describes one day's draw, and the number of accounts that it was made from."""

    day: int = 0
    population: int = 0
    accounts: list[str] = []


_DRAWS = RecordCollection(
    "spot check draw",
    _Draw,
    accounts=lambda _, draw: draw.accounts,
    redact=lambda draw, erased: _Draw(draw.day, draw.population, [id for id in draw.accounts if id not in erased]),
)
_LAST_DRAW = Singleton(_DRAWS, "last")


@dataclass(frozen=True)
class Recall:
    """Holds the estimated share of spammers that had an alert, with its 95% interval from `low` to `high`."""

    checked: int
    spammers: int
    """The spammers among the accounts that were checked."""
    population: int
    """The number of accounts that they were drawn from."""
    estimate: float | None = None
    low: float | None = None
    high: float | None = None


def is_due(tx: Transaction) -> bool:
    """Return whether today's spot checks have yet to be drawn."""
    return _last(tx).day != tx.now() // DAY


def draw(store: Store, model: ActiveModel, size: int, stop: Event) -> None:
    """Draw so many accounts. They replace those of the last draw that nobody has judged."""
    rng, population = np.random.default_rng(), 0
    drawn = pl.DataFrame(schema={"id": pl.String, "draw": pl.Float64})
    flagged = [account for page in alerts.ALERTS.pages(store) for account in page]
    for page in store.account_pages(5_000):
        if stop.is_set():
            return
        accounts = Accounts.decode(page)
        unlabelled = accounts.observed & (accounts.state["label"] == UNLABELLED) & ~accounts.state["erased"]
        candidates = page.select("id", draw=rng.random(len(page))).filter(unlabelled, ~pl.col("id").is_in(flagged))
        drawn = pl.concat([drawn, candidates]).top_k(size, by="draw")
        population += len(candidates)
    scores = model.scores(store, drawn["id"])

    def write(tx: Transaction) -> None:
        now = tx.now()
        checks = [Alert("", **vars(s), model=model.name, time=now, outward=False, label_time=UNDATED) for s in scores]
        SPOT_CHECKS.delete(tx, [check.account for check in waiting(tx)])
        SPOT_CHECKS.put(tx, {check.account: check for check in checks})
        _LAST_DRAW.put(tx, _Draw(now // DAY, population, [check.account for check in checks]))

    store.write(write)


def waiting(tx: Transaction) -> list[Alert]:
    """Return the spot checks of the last draw that nobody has judged."""
    checks = alerts.with_current_status(tx, SPOT_CHECKS.get(tx, _last(tx).accounts).values())
    return sorted((check for check in checks if check.status == "queued"), key=lambda check: check.account)


def recall(tx: Transaction, caught: int) -> Recall:
    """Estimate the recall from the judged spot checks, given the number of alerts that were confirmed."""
    judged = SPOT_CHECKS.counts(tx, ("spammer", "genuine", "unknown"))
    checked, spammers, population = judged.total(), judged["spammer"], _last(tx).population
    if not checked or not caught:
        return Recall(checked, spammers, population)
    interval = binomtest(spammers, checked).proportion_ci(method="wilson")  # It also holds with no spammer among them.
    shares = spammers / checked, float(interval.high), float(interval.low)
    return Recall(checked, spammers, population, *(caught / (caught + share * population) for share in shares))


def _last(tx: Transaction) -> _Draw:
    return _LAST_DRAW.get(tx) or _Draw()
