"""The ENWalk paper's study, on a project's store or on a simulated network."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

from detector.evaluation import spam
from detector.evaluation.spam import Design, SpamStudy
from enwalk.output.files import FilePath
from enwalk.project import Enwalk
from enwalk.settings import Settings
from enwalk.studies import reports
from graphstore.accounts.state import GENUINE, SPAMMER
from graphstore.columns import positions
from graphstore.runtime.errors import UsageError
from graphstore.runtime.progress import OnStage, ignore_stage
from graphstore.runtime.threads import cores
from graphstore.snapshot import Snapshot
from ingest.simulator import Scenario, Simulation
from ingest.simulator.scenario import EVASIONS
from ingest.study_tables import read_split
from walker.plans import WalkPlan


def evaluate_spam(
    project: Enwalk,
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
    """`out` names the HTML report. Nothing in the project changes.

    With `simulated`, which may hold the keywords of `simulate`, the network is a simulated one with every label known,
    and the study goes on to spammers that evade.
    """
    given: dict[str, Any] = {"seed": seed} | (simulated if isinstance(simulated, dict) else {})
    scenario = Scenario(**given) if simulated or simulated == {} else None
    if split is not None and (scenario or train_share is not None):
        raise UsageError("A published split cannot go with a training share or with a simulated network.")
    plan = WalkPlan(
        weights=project.settings.weights, p=p, q=q, seed=seed, threads=cores() if threads is None else threads
    )
    published = None if split is None else read_split(Path(split))
    design = Design(plan, seeds, 0.5 if train_share is None else train_share, published, ablation)
    reports.check_place(out, split)
    if scenario:
        progress("Simulating", 0)
        study = _simulated(scenario, design, progress)
    else:
        snapshot, name = project.snapshot(), project.settings.home.resolve().name
        study = spam.study(name, snapshot, snapshot.accounts.state["label"], design, stage=progress)
    if out:
        reports.write(out, study)
    return study


def _simulated(scenario: Scenario, design: Design, progress: OnStage) -> SpamStudy:
    spammers = Simulation(scenario).truth.filter(label="spammer")["account"]
    worlds = {name: partial(_world, replace(scenario, evasions={*scenario.evasions, name})) for name in EVASIONS}
    with _world(scenario) as snapshot:
        labels = np.where(positions(snapshot.accounts.ids, spammers) >= 0, SPAMMER, GENUINE)
        return spam.study(
            f"a simulated network over {scenario.days:,} days", snapshot, labels, design, worlds, progress
        )


@contextmanager
def _world(scenario: Scenario, evaders: pl.Series | None = None) -> Iterator[Snapshot]:
    with TemporaryDirectory(prefix="enwalk-study-") as home, Enwalk(Settings.defaults(Path(home))) as project:
        with Path(home, "events.jsonl").open("wb") as file:
            file.writelines(Simulation(scenario, None if evaders is None else evaders.to_list()).lines())
        project.ingest(file.name)
        yield project.snapshot()
