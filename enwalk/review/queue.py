"""Reads the review queue a page at a time, from the alerts' ranking."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from enwalk.alerting import alerts
from enwalk.alerting.alerts import Alert
from enwalk.review import campaigns, spot_checks, times
from graphstore.store import Transaction

View = Literal["waiting", "open", "queued", "spammer", "genuine", "all"]
Kind = Literal["follow-flood", "vigilant"]

_STATUSES = {"waiting": alerts.WAITING, "all": alerts.STATUSES}
_SPOT_CHECK_EVERY = 10


@dataclass(frozen=True)
class Item:
    """Describes a row of the queue."""

    account: str
    handle: str | None
    score: float
    """The score when the account was flagged."""
    basis: str
    kind: str
    status: str
    """open, queued, spot check, or the label that it was reviewed as."""
    reasons: list[str]
    time: datetime
    campaign: str | None


@dataclass(frozen=True)
class Page:
    """Describes a page of the queue."""

    items: list[Item]
    next: str | None
    """Give this as `after` for the next page."""


def page(tx: Transaction, view: View, kind: Kind | None, campaign: str | None, after: str, limit: int) -> Page:
    """Return a page of alerts, highest score first. The spot checks are spread over the first page of all that waits."""
    statuses = _STATUSES.get(view, (view,))
    if campaign:
        found = alerts.find(tx, campaigns.members(tx, campaign))
        ranks = sorted(a.rank for a in found if a.status in statuses and kind in (None, a.kind) and a.rank > after)
    else:
        pages = [alerts.BY_RANK.scan(tx, f"{status} {kind or '*'} ", after, limit + 1) for status in statuses]
        accounts = {rank: account for each in pages for rank, account in each.items()}
        ranks = sorted(accounts)
        found = alerts.find(tx, [accounts[rank] for rank in ranks[:limit]])
    # The ranking may lag behind a label that came as an event, so each status is checked again.
    by_rank = {alert.rank: alert for alert in found if alert.status in statuses}
    rows = [(by_rank[rank], by_rank[rank].status) for rank in ranks[:limit] if rank in by_rank]
    if view == "waiting" and not (kind or campaign or after):
        for number, check in enumerate(_unflagged_checks(tx), 1):
            rows.insert(number * _SPOT_CHECK_EVERY - 1, (check, "spot check"))
    campaign_of = campaigns.BY_MEMBER.get(tx, [alert.account for alert, _ in rows])
    items = [_item(alert, status, campaign_of.get(alert.account)) for alert, status in rows]
    return Page(items, ranks[limit - 1] if len(ranks) > limit else None)


def count_waiting(tx: Transaction) -> int:
    """Return the number of alerts and spot checks that nobody has reviewed."""
    return alerts.ALERTS.counts(tx, alerts.WAITING).total() + len(_unflagged_checks(tx))


def _item(a: Alert, status: str, campaign: str | None) -> Item:
    return Item(a.account, a.handle, a.score, a.basis, a.kind, status, a.reasons, times.to_datetime(a.time), campaign)


def _unflagged_checks(tx: Transaction) -> list[Alert]:
    checks = spot_checks.waiting(tx)
    flagged = alerts.ALERTS.get(tx, [check.account for check in checks])
    return [check for check in checks if check.account not in flagged]
