"""Work that releases the GIL, spread over threads."""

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


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Iterator[Result]:
    """Results in order, with only a few items in hand at a time."""
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def split_by_work(offsets: Array, size: int) -> list[slice]:
    """Split rows into consecutive slices that each hold about `size` units of work.

    Row i costs offsets[i + 1] - offsets[i]. A row is never split, and if there is no work at all, there is no slice.
    """
    starts = np.searchsorted(offsets, np.arange(0, offsets[-1], size))
    return [slice(*ends) for ends in pairwise(np.unique([*starts, len(offsets) - 1]).tolist())]
