"""Accounts as a model is asked about them: each one's own state, and its follows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from graphstore.accounts.state import Accounts
from graphstore.columns import DAY, UNDATED, Array, concat_ranges, offsets_of

RELATIONS = ("followed", "followers", "mutuals")
"""A subject's neighbours: those that it only follows, those that only follow it, and those that do both."""

EDGE = np.dtype([("other", "i4"), ("outgoing", "?"), ("time", "i8")])

UNSEEN = 2**30
"""Accounts that a model never saw are numbered from here."""

Matrix = Any
"""A scipy sparse array."""


@dataclass(frozen=True)
class AccountBatch:
    """Subject i has the follows ties[offsets[i]:offsets[i + 1]], or for a hub a sample of them.

    A tie's `other` is a row of the graph that the model was trained on, or UNSEEN and above.
    """

    accounts: Accounts
    offsets: Array
    ties: Array
    numbers: Array
    """Each one's own row of that graph, or -1."""
    newcomer: Array
    """Whether each came after that graph, or stands for one that did."""

    def renumbered(self, numbers: Array) -> Self:
        """The same subjects for another model, in whose graph the accounts of this one have these numbers, or -1."""
        ties = self.ties.copy()
        ties["other"] = renumbered(ties["other"], numbers)
        return type(self)(self.accounts, self.offsets, ties, numbers[self.numbers], numbers[self.numbers] < 0)

    def __len__(self) -> int:
        return len(self.accounts)

    @cached_property
    def rows(self) -> Array:
        """The subject of each tie."""
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.offsets))

    def count(self, ties: Array) -> Array:
        """How many of each subject's ties are in a mask."""
        return np.diff(offsets_of(ties)[self.offsets])

    def take(self, rows: Array) -> Self:
        sizes = self.offsets[1:][rows] - self.offsets[rows]
        ties = self.ties[concat_ranges(self.offsets[rows], sizes)]
        return type(self)(self.accounts.take(rows), offsets_of(sizes), ties, self.numbers[rows], self.newcomer[rows])

    @cached_property
    def relations(self) -> tuple[Matrix, ...]:
        """For each of RELATIONS, a matrix of subjects by others."""
        shape = len(self), int(self.ties["other"].max(initial=0)) + 1
        codes = np.where(self.ties["outgoing"], np.int8(1), np.int8(2))
        both = sparse.csr_array((codes, self.ties["other"].copy(), self.offsets.copy()), shape=shape)
        return by_relation(both)

    @cached_property
    def approaches(self) -> Array:
        """For each tie, whether it is a dated follow that the subject made, and not in return for one."""
        time, outgoing = self.ties["time"], self.ties["outgoing"]
        dated = np.flatnonzero(time != UNDATED)
        pair = self.rows[dated].astype(np.int64) << 32 | self.ties["other"][dated]
        order = np.argsort(pair)
        mutual = np.flatnonzero(np.diff(pair[order]) == 0)
        one, other = dated[order[mutual]], dated[order[mutual + 1]]
        made, received = np.where(outgoing[one], one, other), np.where(outgoing[one], other, one)
        approaches: Array = outgoing & (time != UNDATED)
        approaches[made[time[made] > time[received]]] = False
        return approaches

    @property
    def start(self) -> Array:
        return start_of(self.accounts)

    @property
    def end(self) -> Array:
        return end_of(self.accounts)

    @property
    def age(self) -> Array:
        return age_of(self.accounts)


def start_of(accounts: Accounts) -> Array:
    """The time of each one's own first dated tweet or follow. That is not when it was created."""
    tweet, follow = accounts.state["first_tweet"], accounts.state["first_follow"]
    return np.asarray(
        np.where((tweet == UNDATED) | (follow == UNDATED), np.maximum(tweet, follow), np.minimum(tweet, follow))
    )


def end_of(accounts: Accounts) -> Array:
    return np.asarray(np.maximum(accounts.state["last_tweet"], accounts.state["last_follow"]))


def age_of(accounts: Accounts) -> Array:
    """Calendar days from its first own event to its last; NaN with no dated one."""
    start = start_of(accounts)
    return np.where(start == UNDATED, np.nan, end_of(accounts) // DAY - start // DAY)


def renumbered(others: Array, numbers: Array) -> Array:
    found = numbers[others]
    return np.where(found >= 0, found, UNSEEN + others)


def by_relation(ties: Matrix) -> tuple[Matrix, ...]:
    """From a matrix that holds 1 for a follow that is made, and adds 2 for one that is received."""
    ties.sum_duplicates()
    found = []
    for code in (1, 2, 3):
        kept = ties.data == code
        offsets = np.zeros(len(kept) + 1, ties.indptr.dtype)
        np.cumsum(kept, out=offsets[1:], dtype=offsets.dtype)
        ones = np.ones(offsets[-1], np.float32)
        found.append(sparse.csr_array((ones, ties.indices[kept], offsets[ties.indptr]), shape=ties.shape))
    return tuple(found)
