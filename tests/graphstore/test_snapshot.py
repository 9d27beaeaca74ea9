import threading

import numpy as np

from graphstore import graph_reader
from graphstore.snapshot import Snapshot
from tests.support.events import follow, ingest, tweet


def test_every_matrix_shares_the_snapshots_follows(sqlite):
    ingest(sqlite, follow("cy", "ann"), follow("ann", "cy"), follow("ann", "bob"), tweet("dee", "1", "hello"))
    snapshot = Snapshot.read(sqlite)
    matrix = snapshot.matrix(np.array([1, 2, 3]))
    assert matrix.toarray().tolist() == [[0, 1, 2, 0], [0, 0, 0, 0], [3, 0, 0, 0], [0, 0, 0, 0]]
    assert np.shares_memory(matrix.indices, snapshot.followed)
    assert snapshot.totals() == {"accounts": 4, "follows": 3, "tweets": 1, "labels": 0}


def test_follows_are_read_on_no_more_threads_than_are_given(sqlite, monkeypatch):
    ingest(sqlite, *(follow(f"u{n}", f"u{n + 1}") for n in range(300)))
    monkeypatch.setattr(graph_reader, "split_into_pages", lambda ids, *_: [ids[n : n + 1] for n in range(len(ids))])
    readers, read = set(), sqlite.read

    def recording_read(*args, **kwargs):
        readers.add(threading.current_thread())
        return read(*args, **kwargs)

    monkeypatch.setattr(sqlite, "read", recording_read)
    assert len(Snapshot.read(sqlite, threads=1).follower) == 300
    assert len(readers - {threading.current_thread()}) == 1
