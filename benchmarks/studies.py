"""The tables of docs/studies.md. A study whose JSON is in the results folder already is not run again."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from benchmarks import harness
from benchmarks.harness import heading, row
from detector.evaluation import node_classes, spam
from detector.evaluation.spam_models import METHODS
from enwalk.studies.reports import plots
from enwalk.studies.reports.wording import format_spread

REAL = "1ks-10kn", "twitter-sh", "cresci-2015"
PUBLISHED = {
    "cora": (0.80, 0.82, 0.81, 0.84, 0.82, 0.76),
    "citeseer": (0.57, 0.58, 0.58, 0.69, 0.57, 0.53),
    "wiki": (0.63, 0.64, 0.64, 0.67, 0.63, 0.57),
}
"""The accuracies of Pozek et al., in the order of the classifiers."""


def study(name, data, results):
    out, folder = results / f"{name}.html", data / name
    if not out.with_suffix(".json").exists():
        with TemporaryDirectory() as scratch:
            home, options = Path(scratch, name), ("--seeds", 3, "--threads", 1, "--out", out)
            if name in PUBLISHED:
                harness.enwalk("evaluate", "classifiers", folder / "edges.csv.gz", folder / "classes.csv", "--out", out)
            elif name in REAL:
                harness.enwalk("ingest", *folder.iterdir(), home=home)
                harness.enwalk("evaluate", "spam", *options, home=home)
            else:
                harness.enwalk("evaluate", "spam", "--simulated", 5000, *options, home=home)
    kind = node_classes.ClassifierStudy if name in PUBLISHED else spam.SpamStudy
    return msgspec.json.decode(out.with_suffix(".json").read_bytes(), type=kind)


def table(names, rows):
    heading(*names)
    for cells in rows:
        row(*cells)
    print()


def spam_tables(studies):
    simulated = studies["simulated"]

    def ranking(study, model, measure="auprc"):
        return format_spread(study.models[model].ranking.get(measure) if model in study.models else None)

    table(
        ["AUPRC", *studies, "simulated, at matching ages"],
        (
            [model, *(ranking(each, model) for each in studies.values()), ranking(simulated, model, "matched_auprc")]
            for model in simulated.models
        ),
    )
    table(
        ["data", "model", "precision", "recall", "F1", "accuracy", "CDF area", "P@100"],
        (
            [
                name,
                model,
                *map(format_spread, each.models[model].classification.values()),
                *(ranking(each, model, measure) for measure in ("cdf_area", "precision_at_100")),
            ]
            for name, each in studies.items()
            for model in reversed(METHODS)
        ),
    )
    losses = [each.without_dynamic | each.without_part for each in studies.values()]
    table(
        ["without", *studies],
        (
            [part, *(format_spread(own[part].change, True) if part in own else "constant" for own in losses)]
            for part in losses[-1]
        ),
    )
    ways = [
        (f"{name}, {way}", getattr(each, way))
        for way in ("unseen", "learned")
        for name, each in simulated.evasions.items()
    ]
    table(
        ["model", *(title for title, _ in ways)],
        ([model, *(format_spread(own[model].change, True) for _, own in ways)] for model in ways[0][1]),
    )


def classifier_table(studies):
    table(
        ["graph", "classifier", "paper", "chosen on the test half", "chosen on the training half"],
        (
            [
                name,
                cells[0].classifier,
                f"{published:.2f}",
                *(f"{c.test.accuracy:.3f} / {c.test.macro_f1:.3f}" for c in cells),
            ]
            for name, each in studies.items()
            for published, *cells in zip(PUBLISHED[name], each.chosen_on_test, each.chosen_on_training, strict=True)
        ),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with a folder for each data set")
    parser.add_argument("results", type=Path, help="the folder for the reports")
    parser.add_argument("--plot", type=Path, help="write the AUPRCs on 1ks-10kn to this SVG file")
    given = parser.parse_args()
    given.results.mkdir(exist_ok=True)
    studies = {name: study(name, given.data, given.results) for name in (*REAL, "simulated")}
    spam_tables(studies)
    classifier_table({name: study(name, given.data, given.results) for name in PUBLISHED})
    if given.plot:
        plot = plots.auprc(studies[REAL[0]])
        plot.set_size_inches(6, 3)
        given.plot.write_bytes(plots.svg(plot))


if __name__ == "__main__":
    main()
