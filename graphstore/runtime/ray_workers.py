"""Workers on a Ray cluster."""

import logging
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import dataclass
from functools import lru_cache
from importlib.metadata import version
from typing import Any

from graphstore.runtime.errors import EnwalkError, Unavailable, require
from graphstore.runtime.threads import Item, Result
from graphstore.runtime.workers import Shared

_TRIES_AGAIN = 10
_LOOK_EVERY = 5.0
_PATIENCE = 120.0
"""Seconds for which a cluster may be without a machine that can do a piece."""


@contextmanager
def connected(address: str) -> Iterator["RayWorkers"]:
    """A connection that the caller's program has made already is used, and left open."""
    # Under `uv run`, Ray would upload the working directory, and with it the store.
    os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
    try:
        import ray
    except ImportError:
        raise EnwalkError('Ray is not installed: in a clone of enwalk, run pip install ".[ray]".') from None
    try:
        with ExitStack() as stack:
            if not ray.is_initialized():
                _reach(address)
                stack.enter_context(redirect_stdout(sys.stderr))  # where Ray would tell of a lost machine
                stack.callback(ray.shutdown)
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
            if not (sizes := _sizes()):
                raise EnwalkError(f"The Ray cluster at {address} has no machine with a CPU to give.")
            yield RayWorkers(len(sizes), min(sizes))
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, EnwalkError):
            raise error.cause from error
        raise EnwalkError(f"A worker at {address} failed: {_gist(error.cause)}.") from error
    except (ray.exceptions.RayError, ConnectionError) as error:
        raise Unavailable(f"Ray at {address} failed: {_gist(error)}.") from error


@dataclass(frozen=True)
class RayWorkers:
    machines: int
    threads: int

    def map(
        self, work: Callable[[Shared, Item], Result], shared: Shared, items: Iterable[Item], threads: int = 1
    ) -> Iterator[Result]:
        """A piece whose worker dies is done again elsewhere."""
        import ray

        task: Any = ray.remote(num_cpus=threads, max_retries=_TRIES_AGAIN, scheduling_strategy="SPREAD")(_piece)
        held, release = [ray.put(shared)], version("enwalk")
        running: deque[Any] = deque()
        for item in items:
            running.append(task.remote(release, work, held, item))
            if len(running) > 2 * self.machines * self.threads // threads:
                yield _outcome(running.popleft(), threads)
        while running:
            yield _outcome(running.popleft(), threads)


def _piece(release: str, work: Callable[[Any, Any], Any], held: list[Any], item: Any) -> Any:
    if version("enwalk") != release:
        raise EnwalkError(f"A Ray worker has enwalk {version('enwalk')}, but this machine has {release}.")
    return work(_fetched(held[0]), item)


@lru_cache(1)
def _fetched(reference: Any) -> Any:
    """Once for each worker. Its arrays are read in place, from the one copy that each machine holds."""
    import ray

    return ray.get(reference)


def _outcome(reference: Any, threads: int) -> Any:
    """Ray itself would wait for ever for a machine to come back."""
    import ray

    waited = 0.0
    while not ray.wait([reference], timeout=_LOOK_EVERY)[0]:
        waited = 0 if max(_sizes(), default=0) >= threads else waited + _LOOK_EVERY
        if waited > _PATIENCE:
            raise Unavailable("The Ray cluster has lost all of its workers.")
    return ray.get(reference)


def _sizes() -> list[int]:
    import ray

    nodes: list[dict[str, Any]] = ray.nodes()  # type: ignore[no-untyped-call]
    return [size for node in nodes if node["Alive"] and (size := int(node["Resources"].get("CPU", 0)))]


def _reach(address: str) -> None:
    """Ray tries a wrong address for a quarter of an hour."""
    import socket

    host, _, port = address.rpartition(":")
    if address != "auto":
        require("/" not in host and port.isdigit() and int(port) < 2**16, "ray", 'HOST:PORT, or "auto"', address)
        try:
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        except OSError as error:
            raise ConnectionError(error.strerror or error) from error


def _gist(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
