"""Who does the pieces of a large job: this machine's threads, or a cluster."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol, TypeVar

from graphstore.runtime.threads import Item, Result, cores, in_threads

Shared = TypeVar("Shared")


class Workers(Protocol):
    @property
    def machines(self) -> int: ...

    @property
    def threads(self) -> int:
        """Of each machine."""

    def map(
        self, work: Callable[[Shared, Item], Result], shared: Shared, items: Iterable[Item], threads: int = 1
    ) -> Iterator[Result]:
        """Results in order. Each piece takes so many threads, changes neither argument, and may be done twice."""


@dataclass(frozen=True)
class ThreadWorkers:
    threads: int = field(default_factory=cores)
    machines: int = 1

    def map(
        self, work: Callable[[Shared, Item], Result], shared: Shared, items: Iterable[Item], threads: int = 1
    ) -> Iterator[Result]:
        from threadpoolctl import threadpool_limits

        with threadpool_limits(1, "blas"):  # its idle threads would spin
            yield from in_threads(partial(work, shared), items, max(1, self.threads // threads))
