from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import pytest

from enwalk import settings
from enwalk.operations import listening
from graphstore.runtime import retry
from ingest.live import listener
from tests.support.waiting import until


@pytest.fixture
def listen_to(monkeypatch):
    """Listen for the length of a with block, which gets a function that waits for a condition."""
    monkeypatch.setattr(listener, "_FLUSH_SECONDS", 0.01)
    monkeypatch.setattr(retry, "_MAX_PAUSE", 0.05)

    @contextmanager
    def listen_to(store, platform, to="store", **given):
        stop = Event()
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(listening.listen, store, settings.load(**given), platform, to, stop)
            try:
                yield lambda condition: until(lambda: running.done() or condition())
            finally:
                stop.set()
            running.result()

    return listen_to
