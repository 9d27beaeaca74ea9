"""Which accounts a model learns from, and which it is judged on. No account is both."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from graphstore.accounts.state import GENUINE, SPAMMER, UNLABELLED
from graphstore.columns import Array, positions
from graphstore.runtime.errors import EnwalkError

FEWEST = 10
"""Of each class, on each side."""


@dataclass(frozen=True)
class Split:
    """Masks over the accounts."""

    spammer: Array
    train: Array
    test: Array

    def __post_init__(self) -> None:
        for side, mask in (("training", self.train), ("test", self.test)):
            spammers, genuine = int((mask & self.spammer).sum()), int((mask & ~self.spammer).sum())
            if min(spammers, genuine) < FEWEST:
                raise EnwalkError(
                    f"The {side} accounts are {spammers:,} labelled spammer and {genuine:,} genuine, "
                    f"and a study needs at least {FEWEST} of each."
                )

    @classmethod
    def at_random(cls, spammer: Array, judged: Array, share: float, seed: int) -> Self:
        train = np.zeros(len(spammer), bool)
        train[judged] = share_of_each_class(spammer[judged], share, seed)
        return cls(spammer, train, judged & ~train)

    @classmethod
    def published(cls, spammer: Array, judged: Array, ids: pl.Series, parts: pl.DataFrame) -> Self:
        return cls(spammer, *(judged & in_parts(ids, parts, part) for part in ("train", "test")))

    @property
    def labels(self) -> Array:
        """All that a model is told."""
        return np.where(self.train, np.where(self.spammer, SPAMMER, GENUINE), UNLABELLED).astype(np.uint8)


def lacks_genuine(labels: Array) -> bool:
    """Whether the genuine labels are too few to stand for ordinary accounts, as on a platform that only bans."""
    spammers, genuine, unlabelled = ((labels == label).sum() for label in (SPAMMER, GENUINE, UNLABELLED))
    return bool(genuine < max(2 * FEWEST, spammers / 5) and genuine < unlabelled)


def in_parts(ids: pl.Series, parts: pl.DataFrame, *names: str) -> Array:
    """A mask of the ids that a published split puts in any of these parts."""
    return positions(ids, parts.filter(pl.col("split").is_in(names))["account"]) >= 0


def share_of_each_class(spammer: Array, share: float, seed: int) -> Array:
    chance, chosen = np.random.default_rng(seed), np.zeros(len(spammer), bool)
    for rows in (np.flatnonzero(spammer), np.flatnonzero(~spammer)):
        chosen[chance.choice(rows, round(share * len(rows)), replace=False)] = True
    return chosen
