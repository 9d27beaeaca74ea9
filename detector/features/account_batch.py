"""Holds some accounts in the form in which a model is asked about them: each one's own state, and its edges."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from graphstore.accounts.state import Accounts
from graphstore.columns import DAY, UNDATED, Array, concat_ranges, offsets_from_lengths

EDGE = np.dtype([("other", "i4"), ("outgoing", "?"), ("time", "i8")])

UNSEEN = 2**30
"""Neighbours that a model never saw are numbered from here."""

Matrix = Any
"""This stands for a scipy sparse array."""


@dataclass(frozen=True)
class AccountBatch:
    """Account i of the batch has the follows edges[offsets[i]:offsets[i + 1]], or for a hub a sample of them.

    An edge's `other` is a row of the graph that the model was trained on, or UNSEEN and above.
    """

    accounts: Accounts
    offsets: Array
    edges: Array
    graph_rows: Array
    """This is each account's own row of the training graph, or -1."""
    newcomer: Array
    """This says whether each account came after the training graph, or stands for one that did."""
    mean_degree: float
    """This is the mean degree of the graph as it stands now."""

    def __len__(self) -> int:
        return len(self.accounts)

    def renumber(self, graph_rows: Array) -> Self:
        """Return the batch for another model, given the row in that model's graph of each account in this one's."""
        edges, own_rows = self.edges.copy(), graph_rows[self.graph_rows]
        edges["other"] = renumber_neighbours(edges["other"], graph_rows)
        return replace(self, edges=edges, graph_rows=own_rows, newcomer=own_rows < 0)

    def take(self, rows: Array) -> Self:
        """Return the accounts at these rows of the batch."""
        sizes = self.offsets[1:][rows] - self.offsets[rows]
        edges, accounts = self.edges[concat_ranges(self.offsets[rows], sizes)], self.accounts.take(rows)
        offsets = offsets_from_lengths(sizes)
        return type(self)(accounts, offsets, edges, self.graph_rows[rows], self.newcomer[rows], self.mean_degree)

    def count(self, mask: Array) -> Array:
        """Count each account's edges that are in a mask."""
        return np.diff(offsets_from_lengths(mask)[self.offsets])

    @cached_property
    def owners(self) -> Array:
        """Return for each edge the row of the account that it belongs to."""
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.offsets))

    @cached_property
    def relations(self) -> list[Matrix]:
        """Return the matrices of accounts by neighbours that `split_by_relation` describes."""
        shape = len(self), int(self.edges["other"].max(initial=0)) + 1
        codes = np.where(self.edges["outgoing"], np.int8(1), np.int8(2))
        return split_by_relation(sparse.csr_array((codes, self.edges["other"].copy(), self.offsets.copy()), shape))

    @cached_property
    def initiated(self) -> Array:
        """Return for each edge whether it is a dated follow that the account made, and not in return for one."""
        time, outgoing = self.edges["time"], self.edges["outgoing"]
        dated = np.flatnonzero(time != UNDATED)
        pair = self.owners[dated].astype(np.int64) << 32 | self.edges["other"][dated]
        order = np.argsort(pair)
        mutual = np.flatnonzero(np.diff(pair[order]) == 0)
        one, other = dated[order[mutual]], dated[order[mutual + 1]]
        made, received = np.where(outgoing[one], one, other), np.where(outgoing[one], other, one)
        initiated: Array = outgoing & (time != UNDATED)
        initiated[made[time[made] > time[received]]] = False
        return initiated

    @property
    def start(self) -> Array:
        """Return the time of each account's first own event."""
        return first_event_time(self.accounts)

    @property
    def age(self) -> Array:
        """Return the days from each account's first own event to its last."""
        return active_age_days(self.accounts)


def first_event_time(accounts: Accounts) -> Array:
    """Return the time of each account's first dated tweet or follow. That is not when it was created."""
    tweet, follow = accounts.state["first_tweet"], accounts.state["first_follow"]
    one_is_undated = (tweet == UNDATED) | (follow == UNDATED)
    return np.asarray(np.where(one_is_undated, np.maximum(tweet, follow), np.minimum(tweet, follow)))


def last_event_time(accounts: Accounts) -> Array:
    """Return the time of each account's last dated tweet or follow."""
    return np.asarray(np.maximum(accounts.state["last_tweet"], accounts.state["last_follow"]))


def active_age_days(accounts: Accounts) -> Array:
    """Return the calendar days from each account's first own event to its last, or NaN if it has no dated one."""
    start = first_event_time(accounts)
    return np.where(start == UNDATED, np.nan, last_event_time(accounts) // DAY - start // DAY)


def renumber_neighbours(others: Array, graph_rows: Array) -> Array:
    """Return each neighbour's entry of `graph_rows`, or a distinct number from UNSEEN on where that is -1."""
    rows = graph_rows[others]
    return np.where(rows >= 0, rows, UNSEEN + others)


def split_by_relation(codes: Matrix) -> list[Matrix]:
    """Return three matrices of ones: for neighbours that are only followed, that only follow, and that do both.

    `codes` holds 1 for a follow that is made, and adds 2 for one that is received.
    """
    codes.sum_duplicates()
    relations = []
    for code in (1, 2, 3):
        mask = codes.data == code
        offsets = np.zeros(len(mask) + 1, codes.indptr.dtype)
        np.cumsum(mask, out=offsets[1:], dtype=offsets.dtype)
        ones = np.ones(offsets[-1], np.float32)
        relations.append(sparse.csr_array((ones, codes.indices[mask], offsets[codes.indptr]), shape=codes.shape))
    return relations
