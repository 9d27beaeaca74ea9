import json
import signal
import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

import enwalk
from detector import behaviour, live, promotion, registry, training
from detector.measures import auprc
from detector.model import Model, Report
from enwalk.review.replay import RULES
from enwalk.service.schedule import LastRun, Schedule
from graphstore import transfer
from tests.events import apply, label
from walker.plans import WalkPlan


@pytest.mark.parametrize("most_ties", [live.MOST_TIES, 30])
def test_live_and_batch_scores_agree(project, world, store, monkeypatch, most_ties):
    monkeypatch.setattr(live, "MOST_TIES", most_ties)
    apply(project.store, *world[1])
    transfer.copy(project.store, store)
    project.store = store
    every = project.score()
    some = project.score(every["account"][::3])
    assert dict(some["account", "score"].rows()) == pytest.approx(dict(every[::3]["account", "score"].rows()), abs=1e-4)


def test_a_hub_is_judged_by_a_bounded_and_fair_sample(project, monkeypatch):
    model, accounts = project.models.load(), project.snapshot().accounts
    hubs = accounts.ids.filter(accounts.state["out_degree"] > 30)

    def mutual_share():
        subjects, _ = project.store.read(lambda tx: live.read(tx, model, hubs))
        only_out, _, both = (np.diff(relation.indptr) for relation in subjects.relations)
        return np.mean(both / (only_out + both)), np.diff(subjects.offsets).max(), behaviour.habits(subjects)

    exact, _, habits = mutual_share()
    monkeypatch.setattr(live, "MOST_TIES", 20)
    assert mutual_share()[0] == pytest.approx(exact, abs=0.05)
    assert mutual_share()[1] <= 60
    assert {name: np.nanmean(each) for name, each in mutual_share()[2].items()} == pytest.approx(
        {name: np.nanmean(each) for name, each in habits.items()}, abs=0.15
    )


def test_a_retraining_on_shuffled_labels_is_not_promoted(project, run):
    good, labelled = project.models.current(), project.export("accounts").drop_nulls("label")
    apply(project.store, *map(label, labelled["account"], labelled["label"].shuffle(0), [99] * len(labelled)))
    bad = project.train(threads=1).version
    assert (bad.objection, project.models.current()) == ("it does not beat chance", good)

    assert "not promoted" in run("models").stdout
    run("models", "promote", bad.name)
    assert [each["name"] for each in json.loads(run("models", "--json").stdout) if each["current"]] == [bad.name]
    assert good in run("models", "rollback").stdout
    assert "AUPRC" in run("models", "compare", bad.name).stdout
    assert "no model" in run("models", "promote", "../x", code=1).stderr


def test_a_model_that_beats_chance_but_is_clearly_worse_is_not_promoted(project):
    snapshot, good = project.snapshot(), project.models.load()
    snapshot = snapshot.among(snapshot.accounts.observed)
    labels, noisy = snapshot.accounts.state["label"], np.arange(len(snapshot.accounts)) % 5 < 2
    worse, _ = training.train(
        snapshot, np.where(noisy & (labels > 0), 3 - labels, labels), WalkPlan(walks=1, threads=1)
    )
    worse = Model(good.report, worse.learned)
    _, trial = training.trial_of(snapshot, labels)
    assert "significantly below" in promotion.objection(worse, good, trial)
    assert promotion.objection(good, good, trial) is None


def test_old_versions_are_pruned_but_never_the_one_in_use(project):
    good = project.models.current()
    for _ in range(8):
        project.models.add(Model(Report("rank", 1, 0, 0, 0)), "bad")
    assert len(list((project.settings.home / "models").iterdir())) == registry.KEPT + 1
    assert project.models.current() == good
    assert project.models.load().report.verified


def test_average_precision_is_scikit_learns():
    chance = np.random.default_rng(0)
    spammer, score, weight = chance.random(200) < 0.3, chance.integers(20, size=200), chance.random(200)
    assert auprc(spammer, score, weight) == pytest.approx(average_precision_score(spammer, score, sample_weight=weight))


def test_when_a_retraining_is_due():
    hour, last = 3_600 * 10**6, LastRun(0, 1_000, 10_000)
    assert not Schedule("6h", 200).is_due(last, LastRun(5 * hour, 1_199, 10_000))
    assert Schedule("6h", 200).is_due(last, LastRun(5 * hour, 1_200, 10_000))
    assert Schedule("0 3 * * *", 200).is_due(last, made_up := LastRun(99 * hour + 1, 1_000, 10_000))
    assert not Schedule("0 3 * * *", 200).is_due(made_up, LastRun(110 * hour, 1_000, 10_000))
    assert Schedule("0 3 * * mon", 1).after(datetime(2024, 1, 2, tzinfo=UTC)) == datetime(2024, 1, 8, 3, tzinfo=UTC)
    with pytest.raises(enwalk.EnwalkError, match="cron"):
        Schedule("often", 1)


def test_a_replay_reports_detection_over_time(run, world):
    stream, truth = world[0].parent / "all.jsonl", world[0].parent / "truth.csv"
    options = "--warm-up-days", 35, "--retrain-days", 15, "--step-hours", 48
    found = json.loads(run("evaluate", "replay", stream, "--truth", truth, *options, "--json").stdout)
    assert found["trainings"] == 2
    assert found["recall_at_target"]["enwalk"] > max(found["recall_at_target"][rule] for rule in RULES)
    assert found["precision"] > 0.7
    assert 0 < found["tweets_after_alert"] < 1


DIE_AT = """
import os, signal, sys, enwalk
from detector import registry
owner, name = {"writing": (os, "fsync"), "switching": (registry, "_save"), "switched": (registry.Registry, "_abandoned")}[sys.argv[1]]
step = getattr(owner, name)
setattr(owner, name, lambda *given: (step(*given), os.kill(os.getpid(), signal.SIGKILL)))
models = enwalk.Enwalk().models
models.add(models.load(), None)
"""


@pytest.mark.parametrize("moment", ["writing", "switching", "switched"])
def test_kill_9_during_a_promotion_leaves_one_whole_model_in_use(project, moment):
    before, scores = project.models.current(), project.score()
    assert subprocess.run([sys.executable, "-c", DIE_AT, moment]).returncode == -signal.SIGKILL
    assert (project.models.current() != before) == (moment == "switched")
    assert project.score().equals(scores)
