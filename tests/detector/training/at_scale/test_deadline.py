import pytest

from detector.training import embedding
from detector.training.budget import Budget, GraphSize
from detector.training.resources import Resources
from graphstore.runtime.workers import ThreadWorkers
from tests.support.events import follow, ingest
from walker.plans import MIN_STEPS, WalkPlan


@pytest.fixture
def late(monkeypatch):
    """Return a budget that plans every walk, and whose time is up before the first."""
    monkeypatch.setattr(GraphSize, "steps_per_second", lambda *_: 1e18)
    monkeypatch.setattr(GraphSize, "seconds_to_build_tables", lambda _: 0)
    return Budget(None, None, 1e-6)


@pytest.mark.parametrize(("machines", "way"), [(1, "whole"), (2, "sharded")])
def test_an_embedding_that_is_late_takes_the_minimum_of_steps_and_counts_only_those(project, late, machines, way):
    snapshot = project.snapshot()
    embedded = embedding.embed(snapshot, WalkPlan(threads=1), Resources(late, ThreadWorkers(1, machines)))
    assert embedded.walked.way == way
    assert MIN_STEPS <= embedded.warm_start.steps < 200
    assert "cut short" in str(embedded.walked)
    assert embedded.vectors.std() > 0.02


def test_an_update_that_is_late_takes_the_minimum_of_steps_and_says_how_many(project, late):
    # Accounts that know only each other cannot start at their neighbours' mean, so only training moves them.
    ingest(project.store, *(follow(f"new{n}", f"new{(n + step) % 500}") for n in range(500) for step in (1, 7, 50)))
    snapshot = project.snapshot()
    embedded = embedding.embed(snapshot, WalkPlan(threads=1), Resources(late), project.models.load())
    summary = embedded.walked
    assert (summary.way, summary.accounts) == ("updated", 500)
    assert MIN_STEPS <= summary.share * summary.walks * summary.length < 200
    assert "cut short" in str(summary)
    assert embedded.warm_start.contexts[snapshot.accounts.ids.str.starts_with("new").to_numpy()].any(axis=1).all()


@pytest.mark.parametrize("machines", [1, 2])
def test_an_embedding_that_is_in_time_takes_every_walk(project, machines):
    plan = WalkPlan(walks=1, length=20, threads=1)
    embedded = embedding.embed(project.snapshot(), plan, Resources(workers=ThreadWorkers(1, machines)))
    assert (embedded.walked.share, embedded.warm_start.steps) == (1, 20)
