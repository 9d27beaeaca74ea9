"""Holds and checks the parameters of walks and of skip-gram."""

import math
from dataclasses import dataclass, field, replace
from numbers import Integral, Real

from graphstore.runtime.errors import require
from graphstore.runtime.threads import cpu_count

MIN_STEPS = 16
"""A training takes at least so many steps from each node, however little time it has."""


def _require_integer(name: str, value: object, low: int, high: int) -> None:
    valid = isinstance(value, Integral) and low <= int(value) <= high
    require(valid, name, f"a whole number from {low} to {high:,}", value)


@dataclass(frozen=True)
class WalkPlan:
    """A plan says which random walks to take."""

    method: str = "enwalk"
    walks: int = 10
    """So many walks start from each node."""
    length: int = 80
    """A walk has so many nodes."""
    weights: tuple[float, float, float, float] = (1.0, 1.0, 1.0, 1.0)
    """ENWalk weighs the dynamics ct, sr, fr and me by these."""
    p: float = 1.0
    """node2vec weighs a step back by 1/p, and a step away from the previous node by 1/q."""
    q: float = 1.0
    seed: int = 0
    threads: int = field(default_factory=cpu_count)

    def __post_init__(self) -> None:
        require(
            self.method in ("enwalk", "node2vec", "deepwalk"), "method", "enwalk, node2vec or deepwalk", self.method
        )
        _require_integer("walks", self.walks, 1, 1_000_000)
        _require_integer("length", self.length, 1, 10_000)
        _require_integer("seed", self.seed, 0, 2**63 - 1)
        _require_integer("threads", self.threads, 1, 1_024)
        valid = all(isinstance(weight, Real) and math.isfinite(weight) and weight >= 0 for weight in self.weights)
        require(valid and len(self.weights) == 4, "weights", "four finite numbers, each 0 or more", self.weights)
        for name, value in (("p", self.p), ("q", self.q)):
            require(1e-9 <= value <= 1e9, name, "above 0, from 1e-9 to 1e9", value)

    @property
    def steps(self) -> int:
        """This is the number of steps from each node, over all its walks."""
        return self.walks * self.length

    @property
    def is_second_order(self) -> bool:
        """This says whether a step needs node2vec's bias. With p = q = 1, node2vec is DeepWalk."""
        return self.method == "node2vec" and (self.p, self.q) != (1, 1)

    def limited_to(self, steps: float) -> "WalkPlan":
        """Return a plan of about so many steps from each node, with fewer and shorter walks, unless this has fewer."""
        if steps >= self.steps:
            return self
        steps = max(steps, MIN_STEPS)
        walks = max(1, round(self.walks * math.sqrt(steps / self.steps)))
        return replace(self, walks=walks, length=min(self.length, max(MIN_STEPS, int(steps / walks))))


@dataclass(frozen=True)
class SkipGramPlan:
    """A plan says how to train vectors on walks."""

    dimensions: int = 128
    window: int = 10
    """So many nodes on either side of a node count as its context."""
    trainer: str = "numba"

    def __post_init__(self) -> None:
        _require_integer("dimensions", self.dimensions, 1, 4_096)
        _require_integer("window", self.window, 1, 1_000)
        require(self.trainer in ("numba", "gensim"), "trainer", "numba or gensim", self.trainer)
