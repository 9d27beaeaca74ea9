"""A new family of features is one class and one entry in a list. This one is all that these tests add."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import polars as pl
import pytest

import enwalk
from detector import live, scoring
from detector.features import families
from detector.features.family import Family, Feature, SeenBy
from detector.features.tables import PerAccount
from detector.learners import Linear
from detector.training import pipeline
from graphstore.runtime.workers import ThreadWorkers
from tests.support.events import follow, label, write_lines
from walker.plans import WalkPlan


def id_lengths(accounts):
    return accounts.ids.str.len_chars().to_numpy().astype(np.float32)


@dataclass(frozen=True)
class IdLength(Family):
    name = "id_length"
    sentences: ClassVar = {"id": "its id is as long as a spammer's"}

    lengths: PerAccount
    visible_spammers: PerAccount | None = None
    regression: Linear | None = None

    @classmethod
    def fit(cls, graph):
        return cls(id_lengths(graph.view.accounts))

    def compute(self, inputs):
        own, around = id_lengths(inputs.batch.accounts), inputs.neighbours.mean(self.lengths[:, None])[:, 0]
        return [Feature("own", own, "id", SeenBy.ALL), Feature("neighbours", around, "id")]

    def label_fitter(self, graph, examples):
        x = id_lengths(examples.batch.accounts)[:, None]

        def fit(labels):
            regression = Linear.fit(x[labels.examples], labels.y, labels.weight, penalty=1)
            return replace(self, visible_spammers=labels.spammer, regression=regression)

        return fit

    def compute_with_labels(self, inputs):
        # The second feature would give every label away, unless an account's own is hidden from it.
        return [
            Feature("score", self.regression.margin(id_lengths(inputs.batch.accounts)[:, None]), "id"),
            Feature("own_label", self.visible_spammers[inputs.batch.graph_rows].astype(float), "id"),
        ]


IDS = [f"a-long-id-{n:03}" if n % 3 == 0 else f"u{n:03}" for n in range(300)]
SPAMMER = (np.arange(300) % 3 == 0) ^ (np.arange(300) % 10 == 1)
"""The length of an id gives nine classes in ten away, and nothing else gives any."""


@pytest.fixture
def project(tmp_path):
    rng = np.random.default_rng(0)
    events = [follow(IDS[n], IDS[(n + step) % 300]) for n in range(300) for step in rng.integers(1, 300, 5)]
    events += [label(id, "spammer" if spammer else "genuine") for id, spammer in zip(IDS, SPAMMER, strict=True)]
    families.FAMILIES.append(IdLength)
    try:
        with enwalk.Enwalk() as project:
            project.ingest(write_lines(tmp_path / "events.jsonl", events))
            yield project
    finally:
        families.FAMILIES[:] = [each for each in families.FAMILIES if each is not IdLength]


def test_a_new_family_is_learned_from_saved_loaded_explained_and_redacted(project):
    report = project.train(threads=1).report
    assert 0.8 < report.roc_auc < 0.97
    assert project.score([IDS[0]])["reasons"][0].startswith("its id is as long as a spammer's")

    def rows_of_first_account():
        stack = project.models.load().learned.stack
        fitted = [model.families["id_length"] for model in stack.fold_models]
        return stack.families["id_length"].lengths[0], sum(each.visible_spammers[0] for each in fitted)

    assert rows_of_first_account() == (len(IDS[0]), 4)
    project.erase(IDS[:1])
    assert rows_of_first_account() == (0, 0)
    assert len(list(project.settings.home.glob("models/*/*lengths.npy"))) == 1

    families.FAMILIES.remove(IdLength)
    with pytest.raises(enwalk.EnwalkError, match=r'needs "id_length".*run enwalk train'):
        project.score()


def test_a_new_family_can_be_left_out(project):
    detector = enwalk.Detector(project.snapshot(), without=["id_length"]).fit(IDS, SPAMMER.astype(int))
    assert "id_length" not in {family for family, _ in detector.model_.learned.stack.columns}
    assert detector.report_.roc_auc < 0.65


def test_a_score_and_its_reasons_compute_the_features_once(project, monkeypatch):
    project.train(threads=1)
    model, calls, compute = project.models.load(), [], IdLength.compute
    monkeypatch.setattr(IdLength, "compute", lambda *arguments: calls.append(1) or compute(*arguments))
    assert scoring.score_accounts(project.store, model, pl.Series(IDS[:2]))["reasons"][0]
    assert len(calls) == 1


def test_training_and_scoring_use_no_more_threads_than_are_given(project, monkeypatch):
    pools = []

    def recording_pool(threads):
        pools.append(threads)
        return ThreadPoolExecutor(threads)

    snapshot = project.snapshot()
    monkeypatch.setattr("graphstore.runtime.threads.ThreadPoolExecutor", recording_pool)
    monkeypatch.setattr(live, "MAX_EDGES", 5)
    model, _ = pipeline.train(snapshot, snapshot.accounts.state["label"], WalkPlan(walks=1, threads=1))
    scoring.score_snapshot(project.store, model, snapshot, ThreadWorkers(1))
    assert set(pools) == {1}
