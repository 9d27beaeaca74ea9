"""Simulated networks: as a file of events, and as a demonstration of the whole job."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import polars as pl

from enwalk.outputs import Place, created
from graphstore.progress import Stage, silent
from ingest.simulator import Scenario, Simulation

if TYPE_CHECKING:
    from detector.model import Report
    from enwalk.project import Enwalk


@dataclass(frozen=True)
class Demo:
    status: dict[str, Any]
    report: "Report"
    suspects: pl.DataFrame
    """The scores of the accounts that have no label, each beside the `role` that the simulator gave it."""


def simulate(out: Place, *, progress: Stage = silent, **scenario: Any) -> pl.DataFrame:
    """Write a labelled stream of events, and return the truth about every account."""
    simulation = Simulation(Scenario(**scenario))
    with created(out) as file:
        progress("Simulating", 0)
        file.writelines(simulation.lines())
    return simulation.truth


def demo(*, progress: Stage = silent) -> Demo:
    """Simulate, ingest, train and score in a scratch home, whatever the settings say."""
    with scratch_demo(progress) as (_, shown):
        return shown


@contextmanager
def scratch_demo(progress: Stage) -> Iterator[tuple["Enwalk", Demo]]:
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
        yield project, Demo(project.status(), report, suspects.join(roles, on="account", maintain_order="left"))
