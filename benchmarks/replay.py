"""Detection over time on simulated years: half a year of history, and then half a year of alerts."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import enwalk
from benchmarks.harness import heading, row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 4, 5])
    given = parser.parse_args()
    heading(
        "seed",
        "spammers",
        "recall at 90%",
        "best rule",
        "alerts' precision",
        "their recall",
        "days to alert",
        "tweets after it",
    )
    for seed in given.seeds:
        with TemporaryDirectory() as folder, enwalk.Enwalk(folder) as project:
            stream, truth = Path(folder, "events.jsonl"), Path(folder, "truth.csv")
            enwalk.simulate(stream, days=360, seed=seed).select("account", "label").write_csv(truth)
            found, _ = project.evaluate_replay(stream, truth=truth, warm_up_days=180, retrain_days=30, step_hours=48)
        ours = found.recall_at_target.pop("enwalk")
        shares = ours, max(found.recall_at_target.values()), found.precision, found.recall
        row(
            seed,
            found.spammers,
            *(f"{share:.2f}" for share in shares),
            f"{found.median_days_to_alert:.0f}",
            f"{found.tweets_after_alert:.0%}",
        )


if __name__ == "__main__":
    main()
