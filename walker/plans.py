"""The settings of walks and of skip-gram, checked."""

import math
from dataclasses import dataclass, field
from numbers import Integral, Real

from graphstore.runtime.errors import require
from graphstore.runtime.threads import cores

METHODS = ("enwalk", "node2vec", "deepwalk")
TRAINERS = ("numba", "gensim")


def _require_whole(name: str, value: object, low: int, high: int) -> None:
    require(
        isinstance(value, Integral) and low <= int(value) <= high, name, f"a whole number from {low} to {high:,}", value
    )


@dataclass(frozen=True)
class WalkPlan:
    method: str = "enwalk"
    walks: int = 10
    """From each node."""
    length: int = 80
    """In nodes."""
    weights: tuple[float, float, float, float] = (1.0, 1.0, 1.0, 1.0)
    """Of ct, sr, fr and me, for ENWalk."""
    p: float = 1.0
    q: float = 1.0
    seed: int = 0
    threads: int = field(default_factory=cores)

    def __post_init__(self) -> None:
        require(self.method in METHODS, "method", "enwalk, node2vec or deepwalk", self.method)
        _require_whole("walks", self.walks, 1, 1_000_000)
        _require_whole("length", self.length, 1, 10_000)
        _require_whole("seed", self.seed, 0, 2**63 - 1)
        _require_whole("threads", self.threads, 1, 1_024)
        sound = all(isinstance(weight, Real) and math.isfinite(weight) and weight >= 0 for weight in self.weights)
        require(sound and len(self.weights) == 4, "weights", "four finite numbers, each 0 or more", self.weights)
        for name, value in (("p", self.p), ("q", self.q)):
            require(1e-9 <= value <= 1e9, name, "above 0, from 1e-9 to 1e9", value)

    @property
    def is_second_order(self) -> bool:
        return self.method == "node2vec" and (self.p, self.q) != (1, 1)


@dataclass(frozen=True)
class SkipGramPlan:
    dimensions: int = 128
    window: int = 10
    trainer: str = "numba"

    def __post_init__(self) -> None:
        _require_whole("dimensions", self.dimensions, 1, 4_096)
        _require_whole("window", self.window, 1, 1_000)
        require(self.trainer in TRAINERS, "trainer", "numba or gensim", self.trainer)
