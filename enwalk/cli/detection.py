"""Defines the commands that train the detector and score accounts."""

import sys
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from enwalk.cli.common import Home, Json, Out, Seed, Threads, Weights, counted, note, open_home, open_output, print_json
from enwalk.output.terminal import printable

if TYPE_CHECKING:
    import polars as pl

    from detector.model import TrainingReport

Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Spread the work over this Ray cluster.")]

_MAX_ON_SCREEN = 15


def train(
    time: Annotated[str | None, Option(help="A limit for the whole training, such as 90s or 20m.")] = None,
    memory: Annotated[str | None, Option(help="A limit such as 12GiB. [default: the machine's]")] = None,
    fresh: Annotated[bool, Option("--fresh", help="Embed every account anew, not only those that changed.")] = False,
    weights: Weights = None,
    seed: Seed = 0,
    threads: Threads = None,
    ray: Ray = None,
    as_json: Json = False,
    home: Home = None,
) -> None:
    """Train a new model on the store, and say how good it is."""
    from msgspec.structs import asdict

    with open_home(home, weights=weights) as project:
        trained = project.train(seed=seed, threads=threads, time=time, memory=memory, fresh=fresh, ray=ray)
    version = trained.version
    if as_json:
        outcome = {"model": version.name, "promoted": not version.objection, "threshold": trained.threshold}
        print_json(asdict(trained.report) | outcome)
        return
    print(describe(trained.report))
    if trained.threshold is not None:
        print(f"It alerts from a score of {trained.threshold:.3f}.")
    elif trained.report.verified:
        print(
            "No score is sure enough for target_precision, so it only fills the review queue. Add labels, or set daily_budget."
        )
    elif trained.report.beats_chance:
        print("It only fills the review queue, until there are 30 distinct labels of each class.")
    print(f"Model {version.name} is " + (f"not promoted: {version.objection}." if version.objection else "in use."))


def score(
    accounts: Annotated[list[str] | None, Argument(help="[default: all accounts]")] = None,
    out: Out = None,
    ray: Ray = None,
    home: Home = None,
) -> None:
    """Rank accounts, most suspicious first, as CSV. A terminal shows the top of the list."""
    from enwalk.output.files import write_csv

    on_screen = out is None and sys.stdout.isatty()
    with open_output(out) as file:
        with open_home(home) as project:
            scores = project.score(accounts or None, ray=ray)
        if not on_screen:
            write_csv(file, [scores])
    if on_screen:
        show_suspects(scores if accounts else scores.head(_MAX_ON_SCREEN))
        if not accounts and len(scores) > _MAX_ON_SCREEN:
            note(f"For all {len(scores):,} accounts, run: enwalk score --out scores.csv")
    elif out:
        note(f"Wrote {counted(len(scores), 'score')} to {out}.")


def describe(report: "TrainingReport") -> str:
    """Return a training's report in words."""
    lines = [
        f"Trained on {counted(report.accounts, 'account')}: "
        f"{report.spammers:,} labelled spammer and {report.genuine:,} labelled genuine."
    ]
    if report.left_out:
        lines.append(f"Left out {counted(report.left_out, 'labelled account')} with no events.")
    if report.basis == "rank":
        lines.append(
            "These labels are too few to learn from, so scores rank accounts by behaviour and are not probabilities."
        )
        lines.append("Review the top of enwalk score, give verdicts with enwalk label, and train again.")
        return "\n".join(lines)
    if report.walked:
        lines.append(f"Embedded {report.walked}.")
    lines.append(
        f"Held out: AUPRC {report.auprc:.3f} (guessing gives {report.base_rate:.3f}), "
        f"ROC-AUC {report.roc_auc:.3f}, precision at 100 {report.precision_at_100:.2f}."
    )
    if report.basis == "lower bound":
        lines.append("Unlabelled accounts stood in as genuine, so precision and scores are lower bounds.")
    if not report.beats_chance:
        lines.append("That is no better than chance, so it gives every account the same score. Check the labels.")
    return "\n".join(lines)


def show_suspects(scores: "pl.DataFrame") -> None:
    """Print a numbered list of accounts, each with its score and its reasons."""
    for place, row in enumerate(scores.iter_rows(named=True), 1):
        name = f"{row['account']} (@{row['handle'].lstrip('@')})" if row["handle"] else row["account"]
        facts = [f"suspicion {row['score']:.2f}" if row["basis"] == "rank" else f"{row['score']:.1%}", row["kind"]]
        facts += [f"labelled {row['label']}"] if row.get("label") else []
        facts += [row["status"]] if "status" in row else []
        facts += [f"simulated as {row['role']}"] if "role" in row else []
        print(printable(f"{place:>3}. {name}: {', '.join(facts)}"))
        for reason in filter(None, (row["reasons"] or "").split("; ")):
            print(f"       - {reason}")


COMMANDS = (train, score)
