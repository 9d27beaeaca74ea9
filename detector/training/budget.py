"""Estimates the time and the memory that a training will need, and checks them against its limits.

The costs are those measured by benchmarks/scale.py, on the two cores that docs/sizing.md describes.
"""

import math
import os
import time
from dataclasses import dataclass, field
from pathlib import Path

from detector.training.examples import max_examples
from graphstore.runtime.errors import EnwalkError
from walker.plans import MIN_STEPS

GIB = 2**30
_DIMENSIONS = (128, 64, 32)


@dataclass(frozen=True)
class GraphSize:
    """These counts determine what it costs to train on a graph."""

    accounts: int
    follows: int
    tweets: int
    labels: int
    remote: bool = False
    """This says whether the graph is read from a server."""

    @classmethod
    def from_totals(cls, totals: dict[str, int], remote: bool = False) -> "GraphSize":
        """Return the size that a store's totals, or a snapshot's, describe."""
        return cls(totals["accounts"], totals["follows"], totals["tweets"], totals["labels"], remote)

    @property
    def bag_entries(self) -> int:
        """This estimates the number of entries in all the accounts' bags."""
        return min(2 * self.tweets, 1_000 * self.accounts)

    @property
    def examples(self) -> int:
        """This is the largest number of examples that the classifier may learn from."""
        return max_examples(self.accounts, self.labels)

    def seconds_to_read(self) -> float:
        """Estimate the time to read a snapshot."""
        return (4 if self.remote else 1) * 1e-6 * (5 * self.accounts + 2.2 * self.follows + 0.02 * self.bag_entries)

    def seconds_to_build_tables(self) -> float:
        """Estimate the time to build the graph and its walk tables."""
        return 0.5 + 1e-6 * (3 * self.accounts + 0.5 * self.follows)

    def seconds_to_learn(self, threads: int) -> float:
        """Estimate the time to compute the features and fit the classifier."""
        tables = 1e-6 * (13 * self.accounts + 0.8 * self.follows + 0.3 * self.bag_entries)
        return 3 + tables + 1e-3 * self.examples * (0.2 + 1.7 / threads)

    def steps_per_second(self, threads: int) -> float:
        """Estimate how many steps of walks the embedding trains on in a second."""
        return threads * (900_000 if self.accounts < 30_000 else 700_000)

    def memory(self, dimensions: int) -> float:
        """Estimate the peak memory in bytes, which is that of embedding or of learning, whichever is higher."""
        base = 0.5 * GIB + 150 * self.accounts + 16 * self.bag_entries
        embedding = 8 * dimensions * self.accounts + 50 * self.follows
        learning = (4 * dimensions + 300) * self.accounts + 20 * self.follows + 100 * self.bag_entries
        examples = self.examples * (13_000 + 300 * self.follows / max(1, self.accounts))
        timelines = 600 * min(self.tweets, 500_000)  # One page of the examples' tweets is held at a time.
        return base + max(embedding, learning + examples + timelines)


@dataclass(frozen=True)
class Budget:
    """A budget limits the time and the memory of one training."""

    seconds: float | None = None
    """This limits the whole training."""
    memory: int | None = None
    """This limit is in bytes. By default, it is the machine's memory."""
    embedding_seconds: float = 1_800
    """This limits the embedding, in seconds, if there is no limit on the whole training."""
    started_at: float = field(default_factory=time.monotonic)
    """The training started at this time, on the monotonic clock."""

    def check(self, size: GraphSize, threads: int) -> None:
        """Raise an error, before any work is done, if a training on a graph of this size cannot fit the budget."""
        graph = f"{size.accounts:,} accounts and {size.follows:,} follows"
        # With no limit given, the system may page mapped files out, which is slow but works.
        memory = self.memory or _machine_memory()
        if (needed := size.memory(_DIMENSIONS[-1])) > (memory if self.memory else 2 * memory):
            raise EnwalkError(
                f"Training on {graph} needs about {math.ceil(10 * needed / GIB) / 10} GiB of memory, "
                f"but {'the limit is' if self.memory else 'this machine has'} {memory / GIB:.3g} GiB."
            )
        walking = MIN_STEPS * size.accounts / size.steps_per_second(threads)
        needed = size.seconds_to_read() + size.seconds_to_build_tables() + walking + size.seconds_to_learn(threads)
        if self.seconds is not None and needed > self.seconds:
            raise EnwalkError(
                f"Training on {graph} needs about {math.ceil(needed):,} s, but the limit is {self.seconds:,g} s."
            )

    def dimensions(self, size: GraphSize) -> int:
        """Return the largest number of dimensions with which a training fits in memory."""
        memory = self.memory or _machine_memory()
        return next((each for each in _DIMENSIONS if size.memory(each) <= memory), _DIMENSIONS[-1])

    def seconds_to_embed(self, size: GraphSize, threads: int) -> float:
        """Return the time that the embedding may take from now on, after setting time aside for the classifier."""
        if self.seconds is None:
            return self.embedding_seconds
        return self.seconds - (time.monotonic() - self.started_at) - 1.15 * size.seconds_to_learn(threads)


def _machine_memory() -> float:
    """Return the memory available to this process, in bytes, respecting a container's limit."""
    cgroup = Path("/sys/fs/cgroup/memory.max")
    limit = cgroup.read_text().strip() if cgroup.exists() else "max"
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min(physical, int(limit) if limit.isdigit() else math.inf)
