"""The paper's scale, simulated: load a store, then go from its snapshot to every account's score.

`load` leaves the stream's truth and a home in a folder, and `detect` uses them. A size that is ten times another shows
how each stage grows.
"""

import argparse
import logging
import resource
import shutil
import time
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score

import enwalk
from benchmarks.harness import heading, in_a_process, measured, row, timed

FOLLOW_RATE = 0.82
"""Leaves 13.7 live follows for each account, as in the paper's graph."""


def simulate(folder, accounts):
    truth = enwalk.simulate(folder / "events.jsonl", accounts=accounts, days=3, follow_rate=FOLLOW_RATE)
    truth.write_parquet(folder / "truth.parquet")


def ingest(folder):
    """The time of each commit and the events stored by then, the seconds in all, the peak in GiB, and the status."""
    commits, listener = [(time.time(), 0)], logging.Handler()
    listener.emit = lambda record: commits.append((record.created, commits[-1][1] + record.args[0]))
    logging.getLogger("enwalk.loader").addHandler(listener)
    logging.getLogger("enwalk.loader").setLevel(logging.DEBUG)
    with enwalk.Enwalk(folder / "home") as project:
        seconds, _ = timed(project.ingest, folder / "events.jsonl")
        return np.array(commits), seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20, project.status()


def load(given):
    given.folder.mkdir(parents=True)
    in_a_process(simulate, given.folder, given.accounts)
    commits, seconds, peak, status = in_a_process(ingest, given.folder)
    (given.folder / "events.jsonl").unlink()
    times, events = commits.T
    storing = times[-1] - times[0]
    first, last = events[-1] / 10 / np.diff(np.interp(np.linspace(0, events[-1], 11), events, times))[[0, -1]]
    heading(
        *("accounts", "follows", "tweets", "events", "storing, s", "refreshing, s", "events/s, first tenth"),
        *("last tenth", "peak GiB", "store, GiB"),
    )
    row(
        *(f"{status[name]:,}" for name in ("accounts", "follows", "tweets")),
        *(f"{each:,.0f}" for each in (events[-1], storing, seconds - storing, first, last)),
        f"{peak:.1f}",
        f"{(given.folder / 'home/enwalk.db').stat().st_size / 2**30:.2f}",
    )


def detect(given):
    home, out = given.folder / "home", given.folder / "scores.csv"
    heading("command", "seconds", "peak GiB", "stages")
    for arguments in (("train", "--fresh", *given.options), ("score", "--out", out)):
        run = measured(*arguments, home=home)
        stages = "; ".join(f"{name} {seconds:.0f}" for name, seconds in run.stages)
        row(arguments[0], f"{run.seconds:.0f}", f"{run.peak / 2**30:.2f}", stages)
    scores = pl.read_csv(out, schema_overrides={"account": pl.String}, columns=["account", "score", "label"])
    truth = pl.read_parquet(given.folder / "truth.parquet").select("account", spammer=pl.col("label") == "spammer")
    hidden = scores.filter(pl.col("label").is_null()).join(truth, on="account")
    auprc = average_precision_score(hidden["spammer"], hidden["score"])
    print(
        f"\nAUPRC on the {len(hidden):,} accounts with no label: {auprc:.3f} (guessing {hidden['spammer'].mean():.3f})"
    )
    print(f"The models take {sum(file.stat().st_size for file in home.glob('models/*/*')) / 2**30:.2f} GiB.")
    if not given.keep:
        shutil.rmtree(home / "models")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["load", "detect"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--accounts", type=int, default=4_400_000)
    parser.add_argument("--keep", action="store_true", help="keep the model")
    given, options = parser.parse_known_args()
    given.options = options  # those of enwalk train
    (load if given.step == "load" else detect)(given)


if __name__ == "__main__":
    main()
