"""Subjects straight from the store, with no snapshot, and with bounded work for each."""

import numpy as np
import polars as pl

from detector.features.account_batch import EDGE, UNSEEN, AccountBatch
from detector.model import Model
from graphstore.accounts.state import Accounts
from graphstore.columns import UNDATED, Array, offsets_of, positions
from graphstore.records.totals import totals
from graphstore.store import Transaction

MAX_EDGES = 1_000
"""In each direction. An account with more is judged by a sample of them."""


def is_sampled(accounts: Accounts) -> Array:
    return np.asarray(np.maximum(accounts.state["in_degree"], accounts.state["out_degree"]) > MAX_EDGES)


def read(tx: Transaction, model: Model, ids: pl.Series) -> tuple[AccountBatch, float]:
    """Those of these accounts that exist, and the graph's mean degree."""
    accounts = Accounts.decode(tx.accounts(ids))
    accounts = accounts.take(np.flatnonzero(~accounts.state["erased"]))
    made, received = (tx.follows_of(accounts.ids, incoming, MAX_EDGES) for incoming in (False, True))
    hubs = accounts.ids.filter(is_sampled(accounts))
    if len(hubs):
        received = _consistent(tx, hubs, made, received)
    ties = pl.concat(
        [
            made.select("time", account="follower", other="followed", outgoing=True),
            received.select("time", account="followed", other="follower", outgoing=False),
        ]
    )
    ties = ties.with_columns(row=positions(ties["account"], accounts.ids)).sort("row")
    others = ties["other"].unique()
    known = model.numbers(others)
    packed = np.empty(len(ties), EDGE)
    packed["other"] = np.where(known >= 0, known, UNSEEN + np.arange(len(others)))[positions(ties["other"], others)]
    packed["outgoing"], packed["time"] = ties["outgoing"].to_numpy(), ties["time"].fill_null(UNDATED).to_numpy()
    offsets, numbers = (
        offsets_of(np.bincount(ties["row"].to_numpy(), minlength=len(accounts))),
        model.numbers(accounts.ids),
    )
    counts = totals(tx)
    return AccountBatch(accounts, offsets, packed, numbers, numbers < 0), 2 * counts["follows"] / max(
        1, counts["linked"]
    )


def _consistent(tx: Transaction, hubs: pl.Series, made: pl.DataFrame, received: pl.DataFrame) -> pl.DataFrame:
    """Two samples seldom meet, so ask which follows are returned. A mutual one counts only if it is among `made`."""

    def returned(follows: pl.DataFrame) -> pl.DataFrame:
        return tx.follows_among(follows.select(follower="followed", followed="follower"))

    to_hub = pl.col("followed").is_in(hubs.implode())
    mutual = returned(received.filter(to_hub)).select(follower="followed", followed="follower")
    one_way = received.join(mutual, on=["follower", "followed"], how="anti")
    return pl.concat([one_way, returned(made.filter(pl.col("follower").is_in(hubs.implode())))])
