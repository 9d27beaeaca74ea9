"""Runs tasks on a Ray cluster. Ray is optional, so only `workers.open_workers` imports this module."""

import logging
import socket
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import dataclass
from functools import lru_cache
from importlib.metadata import version
from typing import Any

import ray

from graphstore.runtime.errors import EnwalkError, Unavailable, require
from graphstore.runtime.threads import Item, Result, Shared, read_ahead

_MAX_RETRIES = 10
_POLL_SECONDS = 5.0
_MAX_OUTAGE_SECONDS = 120.0
"""A cluster may be this long without a machine that can run a task."""


@dataclass
class RayWorkers:
    """These workers are the machines of a Ray cluster."""

    machines: int
    threads: int

    def map(
        self, work: Callable[[Shared, Item], Result], shared: Shared, items: Iterable[Item], threads: int = 1
    ) -> Iterator[Result]:
        """Yield `work(shared, item)` for each item, in order. A task whose worker dies is run again elsewhere."""
        task: Any = ray.remote(num_cpus=threads, max_retries=_MAX_RETRIES, scheduling_strategy="SPREAD")(_run_task)
        # Inside a list, the reference reaches the task as it is. Ray would otherwise fetch its value for each task.
        references, release = [ray.put(shared)], version("enwalk")
        started = (task.remote(release, work, references, item) for item in items)
        for reference in read_ahead(started, 2 * self.machines * self.threads // threads):
            yield _wait_for(reference, threads)


@contextmanager
def connect(address: str) -> Iterator[RayWorkers]:
    """Connect to a cluster, and report its failures as enwalk's own errors.

    If the caller's program is connected to Ray already, that connection is used and left open.
    """
    try:
        with ExitStack() as stack:
            if not ray.is_initialized():
                _check_reachable(address)
                stack.enter_context(redirect_stdout(sys.stderr))  # Ray reports a lost machine on standard output.
                stack.callback(ray.shutdown)
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
            if not (cpus := _cpus_by_machine()):
                raise EnwalkError(f"The Ray cluster at {address} has no machine with a CPU to give.")
            yield RayWorkers(len(cpus), min(cpus))
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, EnwalkError):
            raise error.cause from error
        raise EnwalkError(f"A worker at {address} failed: {_first_line(error.cause)}.") from error
    except (ray.exceptions.RayError, ConnectionError) as error:
        raise Unavailable(f"Ray at {address} failed: {_first_line(error)}.") from error


def _run_task(release: str, work: Callable[[Any, Any], Any], references: list[Any], item: Any) -> Any:
    if version("enwalk") != release:
        raise EnwalkError(f"A Ray worker has enwalk {version('enwalk')}, but this machine has {release}.")
    return work(_get_shared(references[0]), item)


@lru_cache(1)
def _get_shared(reference: Any) -> Any:
    """Fetch the shared value once for each worker. Its arrays are read in place, from each machine's one copy."""
    return ray.get(reference)


def _wait_for(reference: Any, threads: int) -> Any:
    """Return a task's result, or fail if no machine can run it. Ray itself would wait for ever for one to return."""
    outage = 0.0
    while not ray.wait([reference], timeout=_POLL_SECONDS)[0]:
        outage = 0 if max(_cpus_by_machine(), default=0) >= threads else outage + _POLL_SECONDS
        if outage > _MAX_OUTAGE_SECONDS:
            raise Unavailable("The Ray cluster has lost all of its workers.")
    return ray.get(reference)


def _cpus_by_machine() -> list[int]:
    """Return the number of CPUs of each live machine that has any."""
    nodes: list[dict[str, Any]] = ray.nodes()  # type: ignore[no-untyped-call]
    return [cpus for node in nodes if node["Alive"] and (cpus := int(node["Resources"].get("CPU", 0)))]


def _check_reachable(address: str) -> None:
    """Fail at once on a wrong address, which Ray would keep trying for a quarter of an hour."""
    host, _, port = address.rpartition(":")
    if address != "auto":
        require("/" not in host and port.isdigit() and int(port) < 2**16, "ray", 'HOST:PORT, or "auto"', address)
        try:
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        except OSError as error:
            raise ConnectionError(error.strerror or error) from error


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
