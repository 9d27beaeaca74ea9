"""This module holds the fixtures that the tests of the studies share."""

import shutil
from types import SimpleNamespace

import pytest

import enwalk
from detector.evaluation import tuning


@pytest.fixture(scope="session")
def ingested(tmp_path_factory):
    home = tmp_path_factory.mktemp("studies")
    enwalk.simulate(home / "events.jsonl", accounts=300, days=20, spammer_share=0.2, labelled_genuine=1)
    with enwalk.Enwalk(home) as project:
        project.ingest(home / "events.jsonl")
    return home


@pytest.fixture
def project(ingested, tmp_path):
    with enwalk.Enwalk(shutil.copytree(ingested, tmp_path / "home")) as project:
        yield project


@pytest.fixture
def fake_training(monkeypatch):
    """Replace training by a known function `auprc` of the plan, which moves the clock `now` on by ten seconds."""
    fake = SimpleNamespace(now=0, auprc=lambda plan: 0.5 + plan.weights[2] / 10 - plan.weights[0] / 100)

    def train(snapshot, labels, plan, resources):
        fake.now, fake.labelled = fake.now + 10, set(snapshot.accounts.ids.filter(labels > 0))
        return SimpleNamespace(report=SimpleNamespace(auprc=fake.auprc(plan))), None

    monkeypatch.setattr(tuning, "pipeline", SimpleNamespace(train=train))
    return fake
