"""Every account of a snapshot, ready to be taken as subjects. Their ties are too many to lay out all at once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from detector.features.account_batch import EDGE, AccountBatch, Matrix, by_relation, renumbered, start_of
from graphstore.accounts.state import Accounts
from graphstore.columns import Array, concat_ranges, offsets_of
from graphstore.runtime.memory_maps import mapped
from graphstore.runtime.threads import in_threads
from graphstore.snapshot import Snapshot

_TIES_AT_ONCE = 1_000_000
_TIES_PER_SUBJECT = 50
"""What a subject costs beside its ties."""


@dataclass(frozen=True)
class GraphView:
    snapshot: Snapshot
    made_at: Array
    """Where each account's own follows start among the snapshot's."""
    received_at: Array
    received: Array
    """The snapshot's follows, in the order of the followed."""
    numbers: Array
    """Each one's row of the graph that a model was trained on, or -1."""

    @classmethod
    def of(cls, snapshot: Snapshot) -> Self:
        """Numbered as a graph that is to be trained on."""
        made = snapshot.matrix(np.arange(len(snapshot.follower), dtype=np.uint32))
        received = made.tocsc()
        offsets = (each.indptr.astype(np.int64) for each in (made, received))
        numbers = np.arange(len(snapshot.accounts))
        return cls(snapshot, next(offsets), next(offsets), mapped(received.data, snapshot.folder), numbers)

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def accounts(self) -> Accounts:
        return self.snapshot.accounts

    @property
    def start(self) -> Array:
        return start_of(self.accounts)

    def renumbered(self, numbers: Array) -> Self:
        return replace(self, numbers=numbers)

    def take(self, rows: Array) -> AccountBatch:
        snapshot = self.snapshot
        made, received = (at[1:][rows] - at[rows] for at in (self.made_at, self.received_at))
        offsets = offsets_of(made + received)
        ties = np.zeros(offsets[-1], EDGE)
        places, follows = concat_ranges(offsets[:-1], made), concat_ranges(self.made_at[rows], made)
        ties["other"][places], ties["time"][places] = snapshot.followed[follows], snapshot.time[follows]
        ties["outgoing"][places] = True
        places, follows = (
            concat_ranges(offsets[:-1] + made, received),
            self.received[concat_ranges(self.received_at[rows], received)],
        )
        ties["other"][places], ties["time"][places] = snapshot.follower[follows], snapshot.time[follows]
        ties["other"] = renumbered(ties["other"], self.numbers)
        return AccountBatch(self.accounts.take(rows), offsets, ties, self.numbers[rows], self.numbers[rows] < 0)

    def parts(self) -> Iterator[Array]:
        """All the rows, in runs of bounded work."""
        work = self.made_at + self.received_at + _TIES_PER_SUBJECT * np.arange(len(self) + 1)
        bounds = np.unique([*np.searchsorted(work, np.arange(0, work[-1], _TIES_AT_ONCE)), len(self)])
        return (np.arange(*ends) for ends in pairwise(bounds))

    def described(self, describe: Callable[[AccountBatch], dict[str, Array]]) -> dict[str, Array]:
        """Columns for all, from a function of some."""
        columns: dict[str, Array] = {}
        parts = list(self.parts())
        for rows, some in zip(parts, in_threads(lambda rows: describe(self.take(rows)), parts, 2), strict=True):
            columns = columns or {name: np.empty(len(self), np.float32) for name in some}
            for name, column in some.items():
                columns[name][rows[0] : rows[-1] + 1] = column
        return columns

    def relations(self) -> tuple[Matrix, ...]:
        made = self.snapshot.matrix(np.ones(len(self.snapshot.follower), np.int8))
        relations = by_relation(made + 2 * made.T)
        for relation in relations:
            relation.data, relation.indices = (
                mapped(each, self.snapshot.folder) for each in (relation.data, relation.indices)
            )
        return relations
