"""A folder's follows.csv.gz and labels.csv."""

import argparse
from pathlib import Path

import polars as pl

from graphstore.columns import positions
from graphstore.snapshot import Snapshot


def arguments(description, splits):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="a folder with GRAPH/follows.csv.gz and GRAPH/labels.csv")
    parser.add_argument("--graphs", nargs="+", default=["1ks-10kn", "twitter-sh"])
    parser.add_argument("--splits", type=int, default=splits)
    return parser.parse_args()


def read(folder):
    """The graph, with no label in it, and whether each of its accounts is a spammer."""
    labels = pl.read_csv(folder / "labels.csv", infer_schema=False).sort("account")
    follows = pl.read_csv(folder / "follows.csv.gz", infer_schema=False)
    ends = (positions(follows[end], labels["account"]) for end in ("follower", "followed"))
    return Snapshot.from_follows(labels["account"], *ends), (labels["label"] == "spammer").to_numpy()
