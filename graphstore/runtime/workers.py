"""Runs the tasks of a large job, either on this machine's threads or on a Ray cluster."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

from threadpoolctl import threadpool_limits

from graphstore.runtime.errors import EnwalkError
from graphstore.runtime.threads import Item, Result, Shared, cpu_count, map_in_threads


class Workers(Protocol):
    """Workers run tasks on one or more machines."""

    machines: int
    threads: int
    """Each machine has so many threads."""

    def map(
        self, work: Callable[[Shared, Item], Result], shared: Shared, items: Iterable[Item], threads: int = 1
    ) -> Iterator[Result]:
        """Yield `work(shared, item)` for each item, in order.

        Each task uses `threads` threads. It must change neither argument, and it may be run twice.
        """


@dataclass
class ThreadWorkers:
    """These workers are threads of this process."""

    threads: int = field(default_factory=cpu_count)
    machines: int = 1

    def map(
        self, work: Callable[[Shared, Item], Result], shared: Shared, items: Iterable[Item], threads: int = 1
    ) -> Iterator[Result]:
        """Yield `work(shared, item)` for each item, in order."""
        with threadpool_limits(1, "blas"):  # Idle BLAS threads would spin.
            yield from map_in_threads(partial(work, shared), items, max(1, self.threads // threads))


def open_workers(ray_address: str | None, threads: int = 1) -> AbstractContextManager[Workers]:
    """Connect to the Ray cluster at an address or, if there is none, use so many threads of this process."""
    if not ray_address:
        return nullcontext(ThreadWorkers(threads))
    # Under `uv run`, Ray would upload the working directory, and with it the store. Ray reads this as it is imported.
    os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
    try:
        from graphstore.runtime import ray_cluster  # noqa: PLC0415 (Ray is optional.)
    except ImportError:
        raise EnwalkError('Ray is not installed: in a clone of enwalk, run pip install ".[ray]".') from None
    return ray_cluster.connect(ray_address)
