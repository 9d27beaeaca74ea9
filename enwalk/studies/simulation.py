"""Simulated networks: as a file of events, and as a demonstration of the whole job."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import polars as pl

from enwalk.output.files import FilePath, create_output
from graphstore.runtime.progress import OnStage, ignore_stage
from ingest.simulator import Scenario, Simulation

if TYPE_CHECKING:
    from detector.model import TrainingReport
    from enwalk.project import Enwalk


@dataclass(frozen=True)
class DemoResult:
    status: dict[str, Any]
    report: "TrainingReport"
    suspects: pl.DataFrame
    """The scores of the accounts that have no label, each beside the `role` that the simulator gave it."""


def simulate(out: FilePath, *, progress: OnStage = ignore_stage, **scenario: Any) -> pl.DataFrame:
    """Write a labelled stream of events, and return the truth about every account."""
    simulation = Simulation(Scenario(**scenario))
    with create_output(out) as file:
        progress("Simulating", 0)
        file.writelines(simulation.lines())
    return simulation.truth


def demo(*, progress: OnStage = ignore_stage) -> DemoResult:
    """Simulate, ingest, train and score in a scratch home, whatever the settings say."""
    with scratch_demo(progress) as (_, shown):
        return shown


@contextmanager
def scratch_demo(progress: OnStage) -> Iterator[tuple["Enwalk", DemoResult]]:
    from enwalk.project import Enwalk
    from enwalk.settings import Settings

    with (
        TemporaryDirectory(prefix="enwalk-demo-") as home,
        Enwalk(Settings.defaults(Path(home)), progress=progress) as project,
    ):
        truth = simulate(Path(home, "events.jsonl"), accounts=5_000, days=120, progress=progress)
        project.ingest(Path(home, "events.jsonl"))
        report = project.train().report
        suspects = project.score().filter(pl.col("label").is_null())
        roles = truth.select("account", "role", is_spammer=pl.col("label") == "spammer")
        yield project, DemoResult(project.status(), report, suspects.join(roles, on="account", maintain_order="left"))
