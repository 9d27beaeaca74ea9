"""Reads a batch of accounts straight from the store, with no snapshot, and with bounded work for each account."""

import numpy as np
import polars as pl

from detector.features.account_batch import EDGE, AccountBatch, renumber_neighbours
from detector.model import Model
from graphstore.accounts.state import Accounts
from graphstore.columns import UNDATED, Array, offsets_from_lengths, positions
from graphstore.records.totals import totals
from graphstore.store import Transaction

MAX_EDGES = 1_000
"""A hub is an account with more edges than this in either direction. It is scored by a sample of them."""


def is_hub(accounts: Accounts) -> Array:
    """Return whether each account has so many edges that only a sample of them is read."""
    return np.asarray(np.maximum(accounts.state["in_degree"], accounts.state["out_degree"]) > MAX_EDGES)


def read_account_batch(tx: Transaction, model: Model, ids: pl.Series) -> AccountBatch:
    """Return those of these accounts that exist, numbered for a model."""
    accounts = Accounts.decode(tx.accounts(ids))
    accounts = accounts.take(np.flatnonzero(~accounts.state["erased"]))
    made, received = (tx.follows_of(accounts.ids, incoming, MAX_EDGES) for incoming in (False, True))
    hubs = accounts.ids.filter(is_hub(accounts))
    if len(hubs):
        received = _match_samples(tx, hubs, made, received)
    outgoing = made.select("time", account="follower", other="followed", outgoing=True)
    incoming = received.select("time", account="followed", other="follower", outgoing=False)
    follows = pl.concat([outgoing, incoming])
    follows = follows.with_columns(row=positions(follows["account"], accounts.ids)).sort("row")
    others, edges = follows["other"].unique(), np.empty(len(follows), EDGE)
    edges["other"] = renumber_neighbours(positions(follows["other"], others), model.graph_rows(others))
    edges["outgoing"], edges["time"] = follows["outgoing"].to_numpy(), follows["time"].fill_null(UNDATED).to_numpy()
    offsets = offsets_from_lengths(np.bincount(follows["row"].to_numpy(), minlength=len(accounts)))
    graph_rows, counts = model.graph_rows(accounts.ids), totals(tx)
    mean_degree = 2 * counts["follows"] / max(1, counts["linked"])
    return AccountBatch(accounts, offsets, edges, graph_rows, graph_rows < 0, mean_degree)


def _match_samples(tx: Transaction, hubs: pl.Series, made: pl.DataFrame, received: pl.DataFrame) -> pl.DataFrame:
    """Return the received follows, changed so that a hub has a mutual one exactly if its twin is among `made`.

    The samples of a hub's two directions seldom overlap, so the store is asked which follows are returned.
    """

    def returned(follows: pl.DataFrame) -> pl.DataFrame:
        return tx.follows_among(follows.select(follower="followed", followed="follower"))

    to_hub = pl.col("followed").is_in(hubs.implode())
    mutual = returned(received.filter(to_hub)).select(follower="followed", followed="follower")
    one_way = received.join(mutual, on=["follower", "followed"], how="anti")
    return pl.concat([one_way, returned(made.filter(pl.col("follower").is_in(hubs.implode())))])
