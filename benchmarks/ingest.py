"""`enwalk ingest` into SQLite against a row-at-a-time loader, and, given a data folder, each command on the real sets."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import row_loader, streams
from benchmarks.harness import enwalk, heading, row, timed
from enwalk import Enwalk


def against_the_row_loader(scratch, count):
    events, home = streams.write(scratch / f"{count}.jsonl", count=count, accounts=count // 6), scratch / str(count)
    ours = enwalk("ingest", events, home=home)
    theirs, db = timed(row_loader.load, events, scratch / f"{count}.db")
    with Enwalk(home) as project:
        stored = project.export("follows").select("ct", "sr", "fr", "me").to_numpy()
    expected = db.execute("SELECT ct, sr, fr, me FROM follows ORDER BY follower, followed").fetchall()
    difference = np.abs(stored - expected).max(axis=1)
    row(
        f"{count:,}",
        f"{count / theirs:,.0f}",
        f"{count / ours:,.0f}",
        f"{theirs / ours:.1f}×",
        f"{np.mean(difference < 0.0011):.2%}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="a folder that holds a folder of tables for each set")
    parser.add_argument("--sets", nargs="+", default=["cresci-2015", "1ks-10kn", "twitter-sh"])
    parser.add_argument("--events", type=int, nargs="*", default=[30_000, 300_000])
    given = parser.parse_args()

    with TemporaryDirectory() as folder:
        scratch = Path(folder)
        enwalk("demo")  # compiles the kernels, if this is the first run
        heading("events", "row loader, events/s", "enwalk, events/s", "ratio", "edges with equal dynamics")
        for count in given.events:
            against_the_row_loader(scratch, count)
        print()
        heading("set", "ingest, s", "train, s", "score, s")
        for name in given.sets if given.data else []:
            steps = (
                ("ingest", *sorted((given.data / name).iterdir())),
                ("train",),
                ("score", "--out", scratch / "scores.csv"),
            )
            row(name, *(f"{enwalk(*step, home=scratch / name):.1f}" for step in steps))


if __name__ == "__main__":
    main()
