"""A figure over several seeds."""

from collections.abc import Iterable
from statistics import fmean, stdev
from typing import Self

import msgspec


class Spread(msgspec.Struct, frozen=True):
    mean: float
    deviation: float | None
    """The sample's standard deviation; None with one seed."""
    seeds: list[float]

    @classmethod
    def of(cls, values: Iterable[float]) -> Self:
        seeds = [float(value) for value in values]
        return cls(fmean(seeds), stdev(seeds) if len(seeds) > 1 else None, seeds)

    def __sub__(self, other: Self) -> Self:
        """Seed by seed, so that what a seed does to both cancels."""
        return self.of(mine - theirs for mine, theirs in zip(self.seeds, other.seeds, strict=True))
