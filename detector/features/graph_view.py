"""Hands out the accounts of a snapshot in batches, since their edges are too many to lay out all at once."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from detector.features.account_batch import EDGE, AccountBatch, Matrix, renumber_neighbours, split_by_relation
from detector.features.tables import Columns
from graphstore.accounts.state import Accounts
from graphstore.columns import Array, concat_ranges, offsets_from_lengths
from graphstore.runtime.memory_maps import map_if_large
from graphstore.runtime.threads import map_in_threads, split_by_work
from graphstore.snapshot import Snapshot, square_matrix

_CHUNK_EDGES = 1_000_000
_ACCOUNT_COST = 50
"""An account costs as much work as this many edges, beside its own."""


@dataclass(frozen=True)
class GraphView:
    """A view adds an index of incoming follows to a snapshot, and numbers its accounts for one model."""

    snapshot: Snapshot
    incoming: Array
    """These are the positions of the snapshot's follows, in the order of the followed accounts."""
    incoming_offsets: Array
    graph_rows: Array
    """This is each account's row of the graph that the model was trained on, or -1."""
    mean_degree: float

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot, graph_rows: Array | None = None) -> Self:
        """Index a snapshot. Without `graph_rows`, it is itself the training graph."""
        transposed = snapshot.matrix(np.arange(len(snapshot.follower), dtype=np.uint32)).tocsc()
        graph_rows = np.arange(len(snapshot.accounts)) if graph_rows is None else graph_rows
        incoming = map_if_large(transposed.data, snapshot.folder)
        return cls(snapshot, incoming, transposed.indptr.astype(np.int64), graph_rows, snapshot.mean_degree)

    def __len__(self) -> int:
        return len(self.graph_rows)

    @property
    def accounts(self) -> Accounts:
        """Return all accounts of the snapshot."""
        return self.snapshot.accounts

    def take(self, rows: Array) -> AccountBatch:
        """Return the accounts at these rows, with all their edges."""
        snapshot, graph_rows = self.snapshot, self.graph_rows[rows]
        made, received = (each[1:][rows] - each[rows] for each in (snapshot.offsets, self.incoming_offsets))
        offsets = offsets_from_lengths(made + received)
        edges = np.zeros(offsets[-1], EDGE)
        places, follows = concat_ranges(offsets[:-1], made), concat_ranges(snapshot.offsets[rows], made)
        edges["other"][places], edges["time"][places] = snapshot.followed[follows], snapshot.time[follows]
        edges["outgoing"][places] = True
        places = concat_ranges(offsets[:-1] + made, received)
        follows = self.incoming[concat_ranges(self.incoming_offsets[rows], received)]
        edges["other"][places], edges["time"][places] = snapshot.follower[follows], snapshot.time[follows]
        edges["other"] = renumber_neighbours(edges["other"], self.graph_rows)
        return AccountBatch(self.accounts.take(rows), offsets, edges, graph_rows, graph_rows < 0, self.mean_degree)

    def map_batches(self, compute: Callable[[AccountBatch], Columns], threads: int) -> Columns:
        """Return the columns that a function of a batch gives, for all accounts."""
        work = self.snapshot.offsets + self.incoming_offsets + _ACCOUNT_COST * np.arange(len(self) + 1)
        chunks = split_by_work(work, _CHUNK_EDGES)
        results = map_in_threads(lambda rows: compute(self.take(np.arange(rows.start, rows.stop))), chunks, threads)
        columns: Columns = {}
        for rows, result in zip(chunks, results, strict=True):
            columns = columns or {name: np.empty(len(self), np.float32) for name in result}
            for name, column in result.items():
                columns[name][rows] = column
        return columns

    def relations(self) -> list[Matrix]:
        """Return what `AccountBatch.relations` does, for all accounts."""
        snapshot, ones = self.snapshot, np.ones(len(self.incoming), np.int8)
        codes = snapshot.matrix(ones) + square_matrix(2 * ones, snapshot.follower[self.incoming], self.incoming_offsets)
        relations = split_by_relation(codes)
        for relation in relations:
            relation.data = map_if_large(relation.data, snapshot.folder)
            relation.indices = map_if_large(relation.indices, snapshot.folder)
        return relations
