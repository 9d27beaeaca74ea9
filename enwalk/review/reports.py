"""Builds the table of alerts and the explanation of one account, for the command line and for Python."""

from functools import partial
from typing import Any

import polars as pl
from msgspec.structs import asdict

from enwalk.alerting import alerts
from graphstore.accounts.state import Accounts
from graphstore.columns import as_ids
from graphstore.store import Store

_ALERT_COLUMNS = {
    "account": pl.String(),
    "score": pl.Float64(),
    **dict.fromkeys(("kind", "status", "handle"), pl.String()),
    "evidence": pl.Int64(),
    **dict.fromkeys(("basis", "reasons", "model", "id"), pl.String()),
    "time": pl.Datetime("us", "UTC"),
}


def alert_table(store: Store, reviewed: bool) -> pl.DataFrame:
    """Return every alert that waits, and with `reviewed` the others too, most suspicious first."""
    rows = [
        asdict(alert) | {"status": alert.status, "reasons": "; ".join(alert.reasons)}
        for page in alerts.ALERTS.pages(store)
        for alert in store.read(partial(alerts.with_current_status, alerts=page.values()))
        if reviewed or alert.status in alerts.WAITING
    ]
    return pl.DataFrame(rows, schema=_ALERT_COLUMNS).sort("score", "account", descending=[True, False])


def explanation(store: Store, scored: dict[str, Any], model: str | None) -> dict[str, Any]:
    """Return an account's row of scores, together with its counts and the id of its alert."""
    account = scored["account"]
    rows, alert = store.read(lambda tx: (tx.accounts(as_ids(account)), alerts.ALERTS.one(tx, account)))
    known = Accounts.decode(rows)
    return {
        **scored,
        "reasons": scored["reasons"].split("; ") if scored["reasons"] else [],
        "followers": int(known.followers[0]),
        "following": int(known.following[0]),
        "tweets": int(known.state["tweets"][0]),
        "fraudulence": round(float(known.fraudulence[0]), 3),
        "active_days": int(known.days.sizes[0]),
        "model": model,
        "alert": alert and alert.id,
    }
