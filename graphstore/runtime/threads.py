"""Spreads work that releases the GIL over threads."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

import numpy as np

from graphstore.columns import Array

Item = TypeVar("Item")
Result = TypeVar("Result")
Shared = TypeVar("Shared")


def cpu_count() -> int:
    """Return the number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_in_threads(work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Iterator[Result]:
    """Yield `work(item)` for each item, in order, holding only about two items for each thread at a time."""
    with ThreadPoolExecutor(threads) as pool:
        yield from map(Future.result, read_ahead((pool.submit(work, item) for item in items), 2 * threads))


def read_ahead(items: Iterable[Item], count: int) -> Iterator[Item]:
    """Yield each item only once `count` more have been drawn, so that tasks start before their results are needed."""
    pending: deque[Item] = deque()
    for item in items:
        pending.append(item)
        if len(pending) > count:
            yield pending.popleft()
    while pending:
        yield pending.popleft()


def split_by_work(offsets: Array, size: int) -> list[slice]:
    """Split rows into consecutive slices that each hold about `size` units of work.

    Row i costs offsets[i + 1] - offsets[i]. A row is never split, and if there is no work at all, there is no slice.
    """
    starts = np.searchsorted(offsets, np.arange(0, offsets[-1], size))
    return [slice(*ends) for ends in pairwise(np.unique([*starts, len(offsets) - 1]).tolist())]
