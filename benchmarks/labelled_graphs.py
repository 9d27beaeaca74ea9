"""A folder's follows.csv.gz and labels.csv, and splits of its labels."""

import numpy as np
import polars as pl
from scipy import sparse

from graphstore.columns import positions
from graphstore.snapshot import Snapshot


def read(folder):
    """The graph, with no label in it, and whether each of its accounts is a spammer."""
    labels = pl.read_csv(folder / "labels.csv", infer_schema=False).sort("account")
    follows = pl.read_csv(folder / "follows.csv.gz", infer_schema=False)
    ends = (positions(follows[end], labels["account"]) for end in ("follower", "followed"))
    return Snapshot.of_follows(labels["account"], *ends), (labels["label"] == "spammer").to_numpy()


def matrix(snapshot):
    ones, size = np.ones(len(snapshot.follower), np.float32), len(snapshot.accounts)
    return sparse.csr_array((ones, (snapshot.follower, snapshot.followed)), shape=(size, size))


def split(spammer, share, seed):
    """A mask over that share of each class."""
    chance, chosen = np.random.default_rng(seed), np.zeros(len(spammer), bool)
    for rows in (np.flatnonzero(spammer), np.flatnonzero(~spammer)):
        chosen[chance.choice(rows, round(share * len(rows)), replace=False)] = True
    return chosen
