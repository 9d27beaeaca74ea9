"""Runs the whole job on a simulated network in a scratch home, whatever the settings say."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from detector.model import TrainingReport
from enwalk.alerting import suspects
from enwalk.alerting.live_scorer import LiveScorer
from enwalk.operations import ingestion, scoring, stores, training
from enwalk.operations.project import read_snapshot
from enwalk.settings import Settings
from graphstore.records import watchlist
from graphstore.runtime.keywords import checked_keywords
from graphstore.runtime.progress import OnStage, ignore_stage
from graphstore.store import Store
from ingest.simulator import Scenario, Simulation


@dataclass(frozen=True)
class DemoResult:
    """Says what `enwalk.demo` found."""

    status: dict[str, Any]
    report: TrainingReport
    suspects: pl.DataFrame
    """The scores of the accounts that have no label, each beside the `role` that the simulator gave it."""


@checked_keywords
def demo(*, progress: OnStage = ignore_stage) -> DemoResult:
    """Simulate a network, ingest it, train a model and score it, in a scratch folder.

    Args:
        progress: Is told of each stage of the work.

    Example:
        >>> print(enwalk.demo().suspects.head())
    """
    with demo_home(progress) as (_, _, result):
        return result


@contextmanager
def demo_home(progress: OnStage) -> Iterator[tuple[Store, Settings, DemoResult]]:
    """Run the demonstration, and keep its home for the length of a `with` block."""
    progress("Simulating", 0)
    simulation = Simulation(Scenario(accounts=5_000, days=120))
    with scratch_store(simulation.lines(), progress) as (store, settings):
        report = training.train(store, settings, progress).report
        unlabelled = scoring.score(store, settings, None, progress).filter(pl.col("label").is_null())
        roles = simulation.truth.select("account", "role", is_spammer=pl.col("label") == "spammer")
        scores = unlabelled.join(roles, on="account", maintain_order="left")
        yield store, settings, DemoResult(stores.status(store, settings, lag=None), report, scores)


@contextmanager
def scratch_store(lines: Iterable[bytes], progress: OnStage = ignore_stage) -> Iterator[tuple[Store, Settings]]:
    """Ingest these JSON lines into a new home, and give its store and settings. The home is deleted afterwards."""
    with TemporaryDirectory(prefix="enwalk-scratch-") as home, stores.open_sqlite(Path(home), "sqlite") as store:
        settings, events = Settings.defaults(Path(home)), Path(home, "events.jsonl")
        with events.open("wb") as file:
            file.writelines(lines)
        ingestion.ingest(store, settings, ingestion.recognise(lambda: store, settings, [events], {}), progress)
        yield store, settings


def fill_console(store: Store, settings: Settings) -> None:
    """Leave a trained home as if the service had watched its events arrive: with alerts and campaigns."""
    scorer = LiveScorer.from_settings(store, settings)
    found = suspects.ranked(scorer.registry.load(), read_snapshot(store, settings))["account"].to_list()
    store.write(watchlist.enable)
    store.write(lambda tx: watchlist.add(tx, found, live=True))
    while scorer.step():
        pass
    scoring.search_campaigns(store, settings)
