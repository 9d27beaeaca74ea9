from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import pytest

from enwalk import listening, settings
from graphstore import patience
from ingest import live
from tests.waiting import until


@pytest.fixture
def listener(monkeypatch):
    """Listens for the length of a with block, which gets a function that waits for a condition."""
    monkeypatch.setattr(live, "_GATHER", 0.01)
    monkeypatch.setattr(patience, "_LONGEST_PAUSE", 0.05)

    @contextmanager
    def listener(store, platform, to="store", **given):
        stop = Event()
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(listening.listen, settings.load(**given), store, platform, to, stop)
            try:
                yield lambda condition: until(lambda: running.done() or condition())
            finally:
                stop.set()
            running.result()

    return listener
