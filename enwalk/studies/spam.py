"""Runs the ENWalk paper's study on a project's store or on a simulated network."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from detector.evaluation.spam import SpamStudy, StudyPlan, run_study
from enwalk.operations.project import Project, read_snapshot
from enwalk.output.files import FilePath
from enwalk.studies.reports.files import check_report_path, write_report
from enwalk.studies.simulation import scratch_store
from graphstore.accounts.state import GENUINE, SPAMMER
from graphstore.columns import positions
from graphstore.runtime.errors import UsageError
from graphstore.runtime.keywords import UnknownKeyword, checked_keywords, suggestion
from graphstore.runtime.progress import OnStage, ignore_stage
from graphstore.runtime.threads import cpu_count
from graphstore.snapshot import Snapshot
from ingest.simulator import Scenario, Simulation
from ingest.simulator.scenario import EVASIONS
from ingest.study_tables import read_split
from walker.plans import WalkPlan


@checked_keywords
def evaluate_spam(
    project: Project,
    out: FilePath | None = None,
    *,
    simulated: bool | dict[str, Any] = False,
    split: FilePath | None = None,
    train_share: float | None = None,
    seeds: int = 5,
    ablation: bool = True,
    p: float = 1.0,
    q: float = 0.5,
    seed: int = 0,
    threads: int | None = None,
    progress: OnStage = ignore_stage,
) -> SpamStudy:
    """Compare the ENWalk paper's models and today's detectors on a project's labelled accounts.

    Every model sees the whole graph and the training labels, and is tested on the other labelled accounts. Nothing in
    the project changes.

    Args:
        project: An open `Enwalk`. Its setting `weights` gives ENWalk's walk weights.
        out: The HTML report to write, with its figures in a JSON file beside it. By default nothing is written.
        simulated: True, or a dictionary of `simulate`'s keywords, to study a simulated network in place of the store.
            Every label is then known, and the study also measures what each evasion costs.
        split: The path of a published table of account,split, to use in place of random splits.
        train_share: The share of each class that trains in a random split. The default is 0.5.
        seeds: How often to repeat the study, each time with new walks and a new random split.
        ablation: Whether to also leave out each dynamic, and each group of the default detector's features.
        p: node2vec's return parameter. A step back weighs 1/p.
        q: node2vec's in-out parameter. A step away weighs 1/q.
        seed: The first seed.
        threads: The number of threads, by default one for each core.
        progress: A function that is called with each stage's name and size, and returns one that counts its steps.

    Returns:
        The figures of every model, with their spread over the seeds.

    Example:
        >>> import enwalk
        >>> with enwalk.Enwalk("enwalk-data") as project:
        ...     study = enwalk.evaluate_spam(project, simulated={"accounts": 500, "days": 20}, seeds=1, ablation=False)
        >>> study.models["ENWalk"].ranking["auprc"].mean > 0
        True
    """
    keywords = simulated if isinstance(simulated, dict) else {}
    scenario = _scenario({"seed": seed} | keywords) if simulated or simulated == {} else None
    if split is not None and (scenario or train_share is not None):
        raise UsageError("A published split cannot go with a training share or with a simulated network.")
    threads = cpu_count() if threads is None else threads
    walks = WalkPlan(weights=project.settings.weights, p=p, q=q, seed=seed, threads=threads)
    published = None if split is None else read_split(Path(split))
    plan = StudyPlan(walks, seeds, 0.5 if train_share is None else train_share, published, ablation)
    check_report_path(out, split)
    if scenario:
        study = _run_simulated(scenario, plan, progress)
    else:
        snapshot, name = project.snapshot(), project.settings.home.resolve().name
        study = run_study(name, snapshot, snapshot.accounts.state["label"], plan, {}, progress)
    if out:
        write_report(out, study)
    return study


def _scenario(keywords: dict[str, Any]) -> Scenario:
    """Return the scenario with these keywords, or raise an error that lists the right ones."""
    names = [field.name for field in fields(Scenario)]
    for key in keywords.keys() - names:
        raise UnknownKeyword(f'simulated has no key "{key}"{suggestion(str(key), names)}. It takes {", ".join(names)}.')
    return Scenario(**keywords)


def _run_simulated(scenario: Scenario, plan: StudyPlan, progress: OnStage) -> SpamStudy:
    """Run the study on a simulated network with its true labels, and again under each evasion."""
    progress("Simulating", 0)
    spammers = Simulation(scenario).truth.filter(label="spammer")["account"]
    evasions = {name: partial(_snapshot, replace(scenario, evasions={*scenario.evasions, name})) for name in EVASIONS}
    with _snapshot(scenario) as snapshot:
        labels = np.where(positions(snapshot.accounts.ids, spammers) >= 0, SPAMMER, GENUINE)
        return run_study(f"a simulated network over {scenario.days:,} days", snapshot, labels, plan, evasions, progress)


@contextmanager
def _snapshot(scenario: Scenario, evaders: list[str] | None = None) -> Iterator[Snapshot]:
    """Simulate a scenario into a scratch store, and yield a snapshot of it."""
    with scratch_store(Simulation(scenario, evaders).lines()) as (store, settings):
        yield read_snapshot(store, settings)
