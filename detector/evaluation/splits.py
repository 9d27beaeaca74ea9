"""Divides accounts into those that a model trains on and those that it is tested on."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from graphstore.accounts.state import GENUINE, SPAMMER, UNLABELLED
from graphstore.columns import Array, positions
from graphstore.runtime.errors import EnwalkError

MIN_PER_CLASS = 10
"""Each side of a split needs this many accounts of each class."""


@dataclass(frozen=True)
class Split:
    """A split holds three masks over the accounts. No account is in both `train` and `test`."""

    spammer: Array
    train: Array
    test: Array
    published: bool = False
    """Whether the split came with the data set. Otherwise it was drawn at random."""

    def __post_init__(self) -> None:
        for side, mask in (("training", self.train), ("test", self.test)):
            spammers, genuine = int((mask & self.spammer).sum()), int((mask & ~self.spammer).sum())
            if min(spammers, genuine) < MIN_PER_CLASS:
                raise EnwalkError(
                    f"The {side} accounts are {spammers:,} labelled spammer and {genuine:,} genuine, "
                    f"and a study needs at least {MIN_PER_CLASS} of each."
                )

    @property
    def labels(self) -> Array:
        """Return the labels that a model may see, in which only the training accounts are labelled."""
        return np.where(self.train, np.where(self.spammer, SPAMMER, GENUINE), UNLABELLED).astype(np.uint8)


def lacks_genuine(labels: Array) -> bool:
    """Return whether the genuine labels are too few to stand for ordinary accounts, as on a platform that only bans."""
    spammers, genuine, unlabelled = ((labels == label).sum() for label in (SPAMMER, GENUINE, UNLABELLED))
    return bool(genuine < max(2 * MIN_PER_CLASS, spammers / 5) and genuine < unlabelled)


def in_parts(ids: pl.Series, published: pl.DataFrame, *parts: str) -> Array:
    """Return a mask of the ids that a published table of `account` and `split` puts in any of these parts."""
    return positions(ids, published.filter(pl.col("split").is_in(parts))["account"]) >= 0


def stratified_sample(spammer: Array, share: float, seed: int) -> Array:
    """Return a mask of a random `share` of the spammers, and of the same share of the other accounts."""
    # scikit-learn's stratified split would draw other accounts from a seed, and so change every published figure.
    rng, chosen = np.random.default_rng(seed), np.zeros(len(spammer), bool)
    for rows in (np.flatnonzero(spammer), np.flatnonzero(~spammer)):
        chosen[rng.choice(rows, round(share * len(rows)), replace=False)] = True
    return chosen
