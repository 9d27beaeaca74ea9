"""Commands that measure detection."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from enwalk.cli import progress
from enwalk.cli.common import Home, Json, Seed, Threads, Weights, four_numbers, note, opened
from enwalk.cli.reading import with_reading_options
from graphstore.runtime.errors import UsageError

if TYPE_CHECKING:
    import msgspec


Report = Annotated[Path, Option(help="The HTML report to write. The same figures go beside it, as JSON.")]
Published = Annotated[Path | None, Option(help="A published split: a table of account,split (train, val or test).")]
Grid = Annotated[str, Option(metavar="NUMBERS", help="The values to try, between commas.")]

_GRID = "0.1,0.25,0.5,0.75,1"

evaluate = Typer(rich_markup_mode=None, no_args_is_help=True, help="Measure detection.")


@evaluate.command()
def spam(
    out: Report = Path("spam-report.html"),
    split: Published = None,
    train_share: Annotated[float | None, Option(help="Of the labels, in a random split. [default: 0.5]")] = None,
    seeds: Annotated[int, Option(help="How often to repeat it all.")] = 5,
    ablation: Annotated[bool, Option(help="Also leave out each dynamic, and each part of the detector.")] = True,
    simulated: Annotated[
        int | None, Option(metavar="ACCOUNTS", help="Study a simulated network of this size, and spammers that evade.")
    ] = None,
    weights: Weights = None,
    p: Annotated[float, Option("--p", help="node2vec: a step back weighs 1/p.")] = 1.0,
    q: Annotated[float, Option("--q", help="node2vec: a step away weighs 1/q.")] = 0.5,
    seed: Seed = 0,
    threads: Threads = None,
    as_json: Json = False,
    home: Home = None,
) -> None:
    """Compare the ENWalk paper's models and today's detectors on the store."""
    from enwalk.studies.reports.wording import cautions, figure
    from enwalk.studies.spam import evaluate_spam

    with opened(home, weights=four_numbers(weights)) as project:
        study = evaluate_spam(
            project,
            out,
            simulated=simulated is not None and {"accounts": simulated},
            split=split,
            train_share=train_share,
            seeds=seeds,
            ablation=ablation,
            p=p,
            q=q,
            seed=seed,
            threads=threads,
            progress=project.stage,
        )
    columns = {"auprc": "AUPRC", "roc_auc": "ROC-AUC", "cdf_area": "CDF area", "precision_at_100": "P@100"}
    rows = [[name, *(figure(model.ranking[key]) for key in columns)] for name, model in study.models.items()]
    _show(study, as_json, out, _table([["model", *columns.values()], *rows]), *cautions(study))


@evaluate.command()
def classifiers(
    edges: Annotated[Path, Argument(help="A table of source,target[,weight].")],
    classes: Annotated[Path, Argument(help="A table of node,class, with a row for each class of a node.")],
    out: Report = Path("classifiers-report.html"),
    p: Grid = _GRID,
    q: Grid = _GRID,
    walks: Annotated[int, Option(help="Walks from each node.")] = 100,
    length: Annotated[int, Option(help="Nodes in a walk.")] = 10,
    seed: Seed = 0,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Compare six classifiers on node2vec's vectors, over a grid of p and q. Run it again to resume."""
    from enwalk.studies.classifiers import evaluate_classifiers

    ps, qs = _numbers("p", p), _numbers("q", q)
    with progress.shown() as stage:
        study = evaluate_classifiers(
            edges, classes, out, p=ps, q=qs, walks=walks, length=length, seed=seed, threads=threads, progress=stage
        )
    rows = [
        [pair[0].classifier, *(f"{c.test.accuracy:.3f} / {c.test.macro_f1:.3f} at {c.p:g}, {c.q:g}" for c in pair)]
        for pair in zip(study.chosen_on_training, study.chosen_on_test, strict=True)
    ]
    heading = ["accuracy / macro-F1", "p, q chosen in training", "chosen on the test half, which flatters"]
    _show(study, as_json, out, _table([heading, *rows]))


def tune(
    budget: Annotated[float, Option(help="Seconds to spend.")] = 600,
    split: Published = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Save nothing.")] = False,
    out: Annotated[Path | None, Option(help="Also write an HTML report, and JSON beside it.")] = None,
    seed: Seed = 0,
    threads: Threads = None,
    as_json: Json = False,
    home: Home = None,
) -> None:
    """Find the walk weights that suit the store's labels, and save them."""
    from enwalk.studies import tuning
    from enwalk.studies.reports.wording import outcome

    with opened(home) as project:
        found = tuning.tune(
            project,
            out,
            budget=budget,
            split=split,
            save=not dry_run,
            seed=seed,
            threads=threads,
            progress=project.stage,
        )
    _show(found, as_json, out, outcome(found))
    if found.weights != found.before and not dry_run:
        note(f"Saved them in {project.settings.home / 'enwalk.toml'}. Run enwalk train, or restart the service.")


@evaluate.command()
@with_reading_options
def replay(
    files: Annotated[list[Path], Argument(help="A stream with times and labels. It is held in memory.")],
    reading: dict[str, Any],
    truth: Annotated[Path | None, Option(help="A table of account,label. [default: the stream's last labels]")] = None,
    step_hours: Annotated[float, Option(help="How much of the stream is stored and scored at a time.")] = 24,
    retrain_days: float = 14,
    label_delay_days: Annotated[float, Option(help="Make every label arrive this much later.")] = 0,
    warm_up_days: Annotated[float, Option(help="Store this much as history, before anything is judged.")] = 0,
    as_json: Json = False,
    home: Home = None,
) -> None:
    """Play a labelled stream in time order through the service, in a scratch store."""
    import msgspec

    with opened(home) as project:
        script = {"step_hours": step_hours, "retrain_days": retrain_days, "label_delay_days": label_delay_days}
        (found, _), target = (
            project.evaluate_replay(*files, truth=truth, warm_up_days=warm_up_days, **script, **reading),
            project.settings.target_precision,
        )
    if as_json:
        print(msgspec.json.encode(found).decode())
        return
    print(
        f"{found.accounts:,} accounts were judged, {found.spammers:,} of them spammers, over {found.trainings} trainings."
    )
    print(
        f"{found.alerts:,} alerts"
        + (f": precision {found.precision:.2f}, recall {found.recall:.2f}." if found.alerts else ".")
    )
    if found.tweets_after_alert is not None:
        print(f"Median time to the first alert: {found.median_days_to_alert:.1f} days.")
        print(f"{found.tweets_after_alert:.0%} of the alerted spammers' tweets came after it.")
    print(f"Recall at {target:.0%} precision, with the best threshold in hindsight:")
    for way, recall in found.recall_at_target.items():
        print(f"  {way:<16}{recall:.2f}")


def _numbers(name: str, text: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise UsageError(f'{name} must be numbers between commas, such as 0.25,1, but it is "{text}".') from None


def _table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _show(study: "msgspec.Struct", as_json: bool, out: Path | None, *paragraphs: str) -> None:
    import msgspec

    from enwalk.studies.reports import json_beside

    print(msgspec.json.encode(study).decode() if as_json else "\n\n".join(paragraphs))
    if out:
        note(f"Wrote {out} and {json_beside(out)}.")


COMMANDS = (tune,)
GROUPS = {"evaluate": evaluate}
