"""Whether what training reports is what users get, and whether right verdicts on a wave harm innocent accounts.

The first table sets the AUPRC that `train` reports, with half the labels, beside that of `score` on the other half.
The second stages a simulated wave among honeypot's real posts, and counts the alerts on the real accounts afterwards.
"""

import argparse
import gzip
import json
import random
import shutil
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score

import enwalk
from benchmarks.harness import heading, row
from detector.evaluation.splits import stratified_sample
from enwalk.alerting.live_scorer import LiveScorer
from enwalk.alerting.policy import AlertPolicy
from graphstore.records import watchlist

SETS = ("honeypot", "wiki-vandals", "generated-bots", "cresci-2015", "1ks-10kn", "twitter-sh")
WAVE, EMPTY, SIGN_UPS = 1_500, 200, 100


def halves(folder, seed):
    labels = pl.read_csv(folder / "labels.csv", infer_schema=False).select("account", "label")
    given = stratified_sample((labels["label"] == "spammer").to_numpy(), 0.5, seed)
    return labels.filter(given), labels.filter(~given)


def reported_and_withheld(folder, splits, scratch):
    with enwalk.Enwalk(scratch / "unlabelled") as project:
        project.ingest(*(path for path in folder.iterdir() if path.name != "labels.csv"))
    for seed in range(splits):
        given, withheld = halves(folder, seed)
        given.write_csv(scratch / "labels.csv")
        with enwalk.Enwalk(shutil.copytree(scratch / "unlabelled", scratch / str(seed))) as project:
            project.ingest(scratch / "labels.csv")
            report = project.train().report
            scored = project.score().drop("label").join(withheld, on="account")
        yield report.auprc, average_precision_score(scored["label"] == "spammer", scored["score"]), report.base_rate


def wave(start, chance):
    """New accounts that each send a few strangers one link within six hours, and profiles that never do anything."""
    for number in range(WAVE):
        account, began = f"wave-{number}", start + timedelta(hours=chance.uniform(0, 6))
        for post in range(chance.randint(1, 5)):
            text = f"@user{chance.randrange(10**6)} you have won a prize, claim it at http://prize.example/now"
            time = (began + timedelta(seconds=40 * post)).isoformat()
            yield {"type": "tweet", "account": account, "id": f"{account}-{post}", "text": text, "time": time}
    yield from sign_ups("empty", EMPTY)


def sign_ups(name, count):
    return [{"type": "profile", "account": f"{name}-{n}", "followers": 0, "following": 0} for n in range(count)]


def ingest(project, events):
    path = project.settings.home.with_suffix(".jsonl")
    path.write_text("".join(json.dumps(event) + "\n" for event in events))
    project.ingest(path)


def alerts_on(project, events):
    """Store the events in batches too small to be a backlog, and return the accounts that are alerted on."""
    scorer, accused = LiveScorer.from_settings(project.store, project.settings), set()
    for start in range(0, len(events), 5_000):
        project.store.write(watchlist.record_reader)
        ingest(project, events[start : start + 5_000])
        accused |= {alert.account for done in iter(scorer.step, None) for alert in done.alerts if alert.outward}
    return accused


def verdicts_on_a_wave(folder, seed, scratch):
    """Each withheld account posts live from its fourth post on, under the model before the wave and the one after."""
    given, withheld = halves(folder, seed)
    with gzip.open(folder / "events.jsonl.gz") as lines:
        events, truth = [json.loads(line) for line in lines], dict(withheld.rows())
    history, later, posts = [], [], Counter()
    for event in events:
        posts[event["account"]] += event["type"] == "tweet"
        (later if event["account"] in truth and posts[event["account"]] > 3 else history).append(event)
    with enwalk.Enwalk(scratch / "before") as project:
        ingest(project, history + [{"type": "label", **each} for each in given.iter_rows(named=True)])
        project.train()
    with enwalk.Enwalk(shutil.copytree(scratch / "before", scratch / "after")) as project:
        ingest(project, wave(datetime.fromisoformat(later[len(later) // 2]["time"]), random.Random(seed)))
        project.label([f"wave-{n}" for n in range(100)] + [f"empty-{n}" for n in range(20)], label="spammer")
        project.models.promote(project.train().version.name)
    for home in ("before", "after"):
        with enwalk.Enwalk(scratch / home) as project:
            accused = alerts_on(project, later + sign_ups("later", SIGN_UPS))
            said = [truth.get(account, account.partition("-")[0]) for account in accused]
            yield (
                AlertPolicy.from_settings(project.settings).threshold(project.models.load()),
                *map(said.count, ("genuine", "spammer", "later")),
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with a folder for each data set")
    parser.add_argument("--sets", nargs="*", default=SETS)
    parser.add_argument("--splits", type=int, default=5)
    given = parser.parse_args()

    heading("set", "guessing", "reported by `train`", "`score` on withheld accounts", "difference")
    for name in given.sets:
        with TemporaryDirectory() as scratch:
            found = np.array(list(reported_and_withheld(given.data / name, given.splits, Path(scratch))))
        (reported, withheld, guessing), spread = found.mean(axis=0), found.std(axis=0)
        figures = f"{reported:.3f} ± {spread[0]:.3f}", f"{withheld:.3f} ± {spread[1]:.3f}"
        row(name, f"{guessing:.3f}", *figures, f"{reported - withheld:+.3f}")
    print()

    runs = []
    for seed in range(given.splits if "honeypot" in given.sets else 0):
        with TemporaryDirectory() as scratch:
            runs.append(list(verdicts_on_a_wave(given.data / "honeypot", seed, Path(scratch))))
    if runs:
        heading("model", "threshold", "false alerts", "real spammers alerted", "bare sign-ups alerted")
        for name, (line, *counts) in zip(("before the wave", "after the verdicts"), np.mean(runs, axis=0), strict=True):
            row(name, f"{line:.2f}", *(f"{count:,.0f}" for count in counts))


if __name__ == "__main__":
    main()
