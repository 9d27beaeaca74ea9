"""Defines the commands that measure detection and tune it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from enwalk.cli.common import Home, Json, Seed, Threads, Weights, note, open_home, show_progress
from enwalk.cli.reading import with_reading_options
from graphstore.runtime.errors import UsageError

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
    from enwalk.studies.reports.wording import cautions, format_spread
    from enwalk.studies.spam import evaluate_spam

    with open_home(home, weights=weights) as project:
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
            progress=project.progress,
        )
    columns = {"auprc": "AUPRC", "roc_auc": "ROC-AUC", "cdf_area": "CDF area", "precision_at_100": "P@100"}
    rows = [[name, *(format_spread(model.ranking[key]) for key in columns)] for name, model in study.models.items()]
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
    with show_progress() as progress:
        study = evaluate_classifiers(
            edges, classes, out, p=ps, q=qs, walks=walks, length=length, seed=seed, threads=threads, progress=progress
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
    from enwalk.studies.reports.wording import tuning_outcome

    with open_home(home) as project:
        result = tuning.tune(
            project,
            out,
            budget=budget,
            split=split,
            save=not dry_run,
            seed=seed,
            threads=threads,
            progress=project.progress,
        )
    _show(result, as_json, out, tuning_outcome(result))
    if result.weights != result.before and not dry_run:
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
    with open_home(home) as project:
        result, _ = project.evaluate_replay(
            *files,
            truth=truth,
            step_hours=step_hours,
            retrain_days=retrain_days,
            label_delay_days=label_delay_days,
            warm_up_days=warm_up_days,
            **reading,
        )
    quality = f": precision {result.precision:.2f}, recall {result.recall:.2f}" if result.alerts else ""
    lines = [
        f"{result.accounts:,} accounts were judged, {result.spammers:,} of them spammers, over {result.trainings} trainings.",
        f"{result.alerts:,} alerts{quality}.",
    ]
    if result.tweets_after_alert is not None:
        lines.append(f"Median time to the first alert: {result.median_days_to_alert:.1f} days.")
        lines.append(f"{result.tweets_after_alert:.0%} of the alerted spammers' tweets came after it.")
    lines.append(f"Recall at {project.settings.target_precision:.0%} precision, with the best threshold in hindsight:")
    lines += [f"  {method:<16}{recall:.2f}" for method, recall in result.recall_at_target.items()]
    _show(result, as_json, None, "\n".join(lines))


def _numbers(name: str, text: str) -> list[float]:
    """Parse the value of the option `name` as numbers between commas."""
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise UsageError(f'{name} must be numbers between commas, such as 0.25,1, but it is "{text}".') from None


def _table(rows: Sequence[Sequence[str]]) -> str:
    """Return rows as lines of aligned columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _show(result: object, as_json: bool, out: Path | None, *paragraphs: str) -> None:
    """Print a result as JSON or as paragraphs, and say where its report is."""
    import msgspec

    print(msgspec.json.encode(result).decode() if as_json else "\n\n".join(paragraphs))
    if out:
        from enwalk.studies.reports.files import json_path

        note(f"Wrote {out} and {json_path(out)}.")


COMMANDS = (tune,)
GROUPS = {"evaluate": evaluate}
