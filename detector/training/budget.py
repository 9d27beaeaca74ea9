"""What a training will cost, and the walks that keep it within its limits.

The costs are those measured by benchmarks/scale.py, on the two cores that docs/sizing.md describes.
"""

import math
import os
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from detector.training.labels import most_examples
from graphstore.runtime.errors import EnwalkError
from walker.plans import WalkPlan

GIB = 2**30
FEWEST_STEPS = 16
"""From each account."""

_DIMENSIONS = (128, 64, 32)


@dataclass(frozen=True)
class GraphSize:
    accounts: int
    follows: int
    tweets: int
    labels: int
    remote: bool = False
    """Whether the graph is read from a server."""

    @classmethod
    def from_totals(cls, totals: dict[str, int], remote: bool = False) -> "GraphSize":
        """Return the size that a store's totals, or a snapshot's, describe."""
        return cls(totals["accounts"], totals["follows"], totals["tweets"], totals["labels"], remote)

    @property
    def entries(self) -> int:
        """In the accounts' bags, about."""
        return min(2 * self.tweets, 1_000 * self.accounts)

    @property
    def examples(self) -> int:
        return most_examples(self.accounts, self.labels)

    def seconds_to_read(self) -> float:
        return (4 if self.remote else 1) * 1e-6 * (5 * self.accounts + 2.2 * self.follows + 0.02 * self.entries)

    def seconds_to_lay_out(self) -> float:
        return 0.5 + 1e-6 * (3 * self.accounts + 0.5 * self.follows)

    def seconds_to_learn(self, threads: int) -> float:
        tables = 1e-6 * (13 * self.accounts + 0.8 * self.follows + 0.3 * self.entries)
        return 3 + tables + 1e-3 * self.examples * (0.2 + 1.7 / threads)

    def steps_per_second(self, threads: int) -> float:
        return threads * (900_000 if self.accounts < 30_000 else 700_000)

    def memory(self, dimensions: int) -> float:
        """The peak, in bytes: of embedding or of learning, whichever is higher."""
        always = 0.5 * GIB + 150 * self.accounts + 16 * self.entries
        embedding = 8 * dimensions * self.accounts + 50 * self.follows
        learning = (4 * dimensions + 300) * self.accounts + 20 * self.follows + 100 * self.entries
        examples = self.examples * (13_000 + 300 * self.follows / max(1, self.accounts))
        timelines = 600 * min(self.tweets, 500_000)  # a page of the examples' tweets
        return always + max(embedding, learning + examples + timelines)


@dataclass(frozen=True)
class Budget:
    seconds: float | None = None
    """For the whole training."""
    memory: int | None = None
    """In bytes. By default, the machine's."""
    embedding: float = 1_800
    """The most seconds for the embedding, where there is no limit on the whole."""
    began: float = field(default_factory=time.monotonic)

    def check(self, size: GraphSize, threads: int) -> None:
        """Refuse, before any work, what cannot fit."""
        graph = f"{size.accounts:,} accounts and {size.follows:,} follows"
        # With no limit given, the system may page mapped files out, which is slow but works.
        memory = self.memory or _machine_memory()
        if (least := size.memory(_DIMENSIONS[-1])) > (memory if self.memory else 2 * memory):
            raise EnwalkError(
                f"Training on {graph} needs about {math.ceil(10 * least / GIB) / 10} GiB of memory, "
                f"but {'the limit is' if self.memory else 'this machine has'} {memory / GIB:.3g} GiB."
            )
        walking = FEWEST_STEPS * size.accounts / size.steps_per_second(threads)
        least = size.seconds_to_read() + size.seconds_to_lay_out() + walking + size.seconds_to_learn(threads)
        if self.seconds is not None and least > self.seconds:
            raise EnwalkError(
                f"Training on {graph} needs about {math.ceil(least):,} s, but the limit is {self.seconds:,g} s."
            )

    def dimensions(self, size: GraphSize) -> int:
        memory = self.memory or _machine_memory()
        return next((each for each in _DIMENSIONS if size.memory(each) <= memory), _DIMENSIONS[-1])

    def seconds_to_embed(self, size: GraphSize, threads: int) -> float:
        """Of the time that is left now."""
        if self.seconds is None:
            return self.embedding
        return self.seconds - (time.monotonic() - self.began) - 1.15 * size.seconds_to_learn(threads)


def fitted(plan: WalkPlan, steps: float) -> WalkPlan:
    """With about so many steps from each account, or its own if those are fewer. Walks get both fewer and shorter."""
    if steps >= plan.walks * plan.length:
        return plan
    steps = max(steps, FEWEST_STEPS)
    walks = max(1, round(plan.walks * math.sqrt(steps / (plan.walks * plan.length))))
    return replace(plan, walks=walks, length=min(plan.length, max(FEWEST_STEPS, int(steps / walks))))


def _machine_memory() -> float:
    """Or its container's."""
    group = Path("/sys/fs/cgroup/memory.max")
    limit = group.read_text().strip() if group.exists() else "max"
    whole = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min(whole, int(limit) if limit.isdigit() else math.inf)
