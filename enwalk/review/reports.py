"""Alerts and explanations as users read them."""

from typing import Any

import polars as pl

from enwalk.alerting.alerts import find, with_status
from graphstore.accounts.state import Accounts
from graphstore.store import Store

_ALERTS = pl.Schema(
    {
        "account": pl.String(),
        "score": pl.Float64(),
        **dict.fromkeys(("kind", "status", "handle"), pl.String()),
        "evidence": pl.Int64(),
        **dict.fromkeys(("basis", "reasons", "model", "id"), pl.String()),
        "time": pl.Datetime("us", "UTC"),
    }
)


def alerts(store: Store, reviewed: bool) -> pl.DataFrame:
    rows = [
        (a.account, a.score, a.kind, status, a.handle, a.evidence, a.basis, "; ".join(a.reasons), a.model, a.id, a.time)
        for a, status in with_status(store)
        if reviewed or status in ("open", "queued")
    ]
    return pl.DataFrame(rows, schema=_ALERTS, orient="row").sort("score", "account", descending=[True, False])


def explanation(store: Store, scored: dict[str, Any], model: str | None) -> dict[str, Any]:
    account = scored["account"]
    rows, alert = store.read(lambda tx: (tx.accounts(pl.Series([account])), find(tx, [account]).get(account)))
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
