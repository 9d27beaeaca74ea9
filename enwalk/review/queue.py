"""The review queue, page by page, and the search for an account."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from enwalk.alerting import alerts, ranking
from enwalk.alerting.alerts import Alert
from enwalk.review import addresses, campaigns, spot_checks, times
from graphstore.accounts.state import Accounts
from graphstore.columns import as_ids
from graphstore.store import Transaction

View = Literal["waiting", "open", "queued", "spammer", "genuine", "all"]
Kind = Literal["follow-flood", "vigilant"]

MOST_COUNTED = 1_000
SPOT_CHECK = "spot check"

_STATUSES = {"waiting": ("open", "queued"), "all": ranking.STATUSES}
_CHECK_EVERY = 10
_MOST_MATCHES = 50


@dataclass(frozen=True)
class Item:
    account: str
    handle: str | None
    score: float
    """When it was flagged."""
    basis: str
    kind: str
    status: str
    """open, queued, spot check, or the label that it was reviewed as."""
    reasons: list[str]
    time: datetime
    campaign: str | None


@dataclass(frozen=True)
class Page:
    items: list[Item]
    next: str | None
    """Give it as `after` for the next page."""


@dataclass(frozen=True)
class Match:
    account: str
    handle: str | None
    label: str | None


def page(tx: Transaction, view: View, kind: Kind | None, campaign: str | None, after: str, limit: int) -> Page:
    """Highest score first. The spot checks are spread over the first page of all that waits."""
    wanted = _STATUSES.get(view, (view,))
    if campaign:
        found = alerts.statuses(tx, alerts.find(tx, campaigns.members(tx, campaign)).values())
        found = [each for each in found if each[1] in wanted and kind in (None, each[0].kind)]
        places = sorted(place for alert, _ in found if (place := ranking.place(alert)) > after)[: limit + 1]
    else:
        best = ranking.best(tx, wanted, kind, after, limit + 1)
        found = alerts.statuses(tx, alerts.find(tx, [account for _, account in best]).values())
        places = [place for place, _ in best]
    # A label that came as an event is refiled a little later, so the index is not taken at its word.
    at = {ranking.place(alert): (alert, status) for alert, status in found if status in wanted}
    rows = [at[place] for place in places[:limit] if place in at]
    if view == "waiting" and not (kind or campaign or after):
        for number, check in enumerate(_unflagged_checks(tx), 1):
            rows.insert(number * _CHECK_EVERY - 1, (check, SPOT_CHECK))
    within = campaigns.of_accounts(tx, [alert.account for alert, _ in rows])
    items = [
        Item(
            a.account,
            a.handle,
            a.score,
            a.basis,
            a.kind,
            status,
            a.reasons,
            times.moment(a.time),
            within.get(a.account),
        )
        for a, status in rows
    ]
    return Page(items, places[limit - 1] if len(places) > limit else None)


def waiting(tx: Transaction) -> int:
    """Counted up to MOST_COUNTED."""
    flagged = ranking.best(tx, _STATUSES["waiting"], None, "", MOST_COUNTED)
    return min(MOST_COUNTED, len(flagged) + len(_unflagged_checks(tx)))


def search(tx: Transaction, text: str) -> list[Match]:
    """The account with this id, and those with this handle, with or without its @."""
    bare = text.strip().removeprefix("@")
    named = as_ids([text, text.strip(), *tx.ids_named([bare, f"@{bare}"], _MOST_MATCHES)])
    ids = addresses.resolve(tx, named).unique(maintain_order=True)
    found = Accounts.decode(tx.accounts(ids))
    rows = zip(found.ids, found.handles, found.labels, found.state["erased"], strict=True)
    return [Match(account, handle, label) for account, handle, label, erased in rows if not erased]


def _unflagged_checks(tx: Transaction) -> list[Alert]:
    checks = spot_checks.waiting(tx)
    flagged = alerts.find(tx, [check.account for check in checks])
    return [check for check in checks if check.account not in flagged]
