import sys

import pytest

import graphstore.runtime
from graphstore.runtime.errors import EnwalkError
from graphstore.runtime.workers import open_workers


def test_without_an_address_the_workers_are_threads():
    with open_workers(None, 3) as workers:
        assert (workers.machines, workers.threads) == (1, 3)
        assert list(workers.map(pow, 2, range(4))) == [1, 2, 4, 8]


def test_without_ray_the_error_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    monkeypatch.delitem(sys.modules, "graphstore.runtime.ray_cluster", raising=False)
    monkeypatch.delattr(graphstore.runtime, "ray_cluster", raising=False)
    with pytest.raises(EnwalkError, match="Ray is not installed"):
        open_workers("127.0.0.1:1")
