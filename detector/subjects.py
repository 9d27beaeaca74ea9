"""Accounts as a model is asked about them: each one's own state, and its follows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from graphstore.accounts import Accounts
from graphstore.columns import DAY, UNDATED, Array, offsets_of, spans
from graphstore.snapshot import Snapshot

RELATIONS = ("followed", "followers", "mutuals")
"""A subject's neighbours: those that it only follows, those that only follow it, and those that do both."""

TIE = np.dtype([("other", "i4"), ("outgoing", "?"), ("time", "i8")])

UNSEEN = 2**30
"""Accounts that a model never saw are numbered from here."""

Matrix = Any
"""A scipy sparse array."""


@dataclass(frozen=True)
class Subjects:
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

    @classmethod
    def of_snapshot(cls, snapshot: Snapshot) -> Self:
        """Every account of a graph that is to be trained on."""
        count, rows = len(snapshot.follower), np.concatenate([snapshot.follower, snapshot.followed])
        order = sparse.csr_array(
            (np.ones(2 * count, bool), (rows, np.arange(2 * count))), shape=(len(snapshot.accounts), 2 * count)
        )
        ties = np.empty(2 * count, TIE)
        ties["other"] = np.concatenate([snapshot.followed, snapshot.follower])[order.indices]
        ties["outgoing"] = order.indices < count
        ties["time"] = np.tile(snapshot.time, 2)[order.indices]
        numbers = np.arange(len(snapshot.accounts))
        return cls(snapshot.accounts, order.indptr.astype(np.int64), ties, numbers, numbers < 0)

    def renumbered(self, numbers: Array) -> Self:
        """The same subjects for another model, in whose graph the accounts of this one have these numbers, or -1."""
        ties = self.ties.copy()
        ties["other"] = np.where(numbers >= 0, numbers, UNSEEN + np.arange(len(numbers)))[ties["other"]]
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
        sizes = np.diff(self.offsets)[rows]
        ties = self.ties[spans(self.offsets[rows], sizes)]
        return type(self)(self.accounts.take(rows), offsets_of(sizes), ties, self.numbers[rows], self.newcomer[rows])

    @cached_property
    def relations(self) -> tuple[Matrix, ...]:
        """For each of RELATIONS, a matrix of subjects by others."""
        shape = len(self), int(self.ties["other"].max(initial=0)) + 1
        codes = np.where(self.ties["outgoing"], np.int8(1), np.int8(2))
        both = sparse.csr_array((codes, self.ties["other"].copy(), self.offsets.copy()), shape=shape)
        both.sum_duplicates()
        found = []
        for code in (1, 2, 3):
            kept = both.data == code
            ones = np.ones(int(kept.sum()), np.float32)
            found.append(sparse.csr_array((ones, both.indices[kept], offsets_of(kept)[both.indptr]), shape=shape))
        return tuple(found)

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
        """The time of each one's own first dated tweet or follow. That is not when it was created."""
        tweet, follow = self.accounts.state["first_tweet"], self.accounts.state["first_follow"]
        return np.asarray(
            np.where((tweet == UNDATED) | (follow == UNDATED), np.maximum(tweet, follow), np.minimum(tweet, follow))
        )

    @property
    def end(self) -> Array:
        return np.asarray(np.maximum(self.accounts.state["last_tweet"], self.accounts.state["last_follow"]))

    @property
    def age(self) -> Array:
        """Calendar days from its first own event to its last; NaN with no dated one."""
        return np.where(self.start == UNDATED, np.nan, self.end // DAY - self.start // DAY)
