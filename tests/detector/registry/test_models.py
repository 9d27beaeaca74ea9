import json
import shutil
import signal
import subprocess
import sys
from dataclasses import replace

import msgspec
import numpy as np
import pytest
import xgboost
from sklearn.metrics import average_precision_score

import enwalk
from detector import live
from detector.ensemble.metrics import auprc
from detector.features import behaviour
from detector.learners import BoostedTrees
from detector.model import Model, TrainingReport
from detector.registry import promotion, versions
from detector.training import pipeline
from detector.training.checkpoints import CheckpointInfo
from detector.training.examples import ValidationSet
from enwalk.alerting.live_scorer import LiveScorer
from graphstore import transfer
from tests.support.events import apply, label
from walker.plans import WalkPlan


@pytest.mark.parametrize("max_edges", [live.MAX_EDGES, 30])
def test_live_and_batch_scores_agree(project, world, store, monkeypatch, max_edges):
    monkeypatch.setattr(live, "MAX_EDGES", max_edges)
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
        batch = project.store.read(lambda tx: live.read_account_batch(tx, model, hubs))
        only_out, _, both = (np.diff(relation.indptr) for relation in batch.relations)
        return np.mean(both / (only_out + both)), np.diff(batch.offsets).max(), behaviour.smoothed_rates(batch)

    exact, _, rates = mutual_share()
    monkeypatch.setattr(live, "MAX_EDGES", 20)
    assert mutual_share()[0] == pytest.approx(exact, abs=0.05)
    assert mutual_share()[1] <= 60
    assert {name: np.nanmean(each) for name, each in mutual_share()[2].items()} == pytest.approx(
        {name: np.nanmean(each) for name, each in rates.items()}, abs=0.15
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
    snapshot = snapshot.subgraph(snapshot.accounts.observed)
    labels, noisy = snapshot.accounts.state["label"], np.arange(len(snapshot.accounts)) % 5 < 2
    worse, _ = pipeline.train(
        snapshot, np.where(noisy & (labels > 0), 3 - labels, labels), WalkPlan(walks=1, threads=1)
    )
    worse = Model(good.report, worse.learned)
    validation = ValidationSet.from_labels(snapshot, labels)
    assert "significantly below" in promotion.objection(worse, good, validation)
    assert promotion.objection(good, good, validation) is None


def test_old_versions_are_pruned_but_never_the_one_in_use(project):
    good = project.models.current()
    for _ in range(8):
        project.models.add(Model(TrainingReport("rank", 1, 0, 0, 0)), "bad")
    assert len(list((project.settings.home / "models").iterdir())) == versions.MAX_VERSIONS + 1
    assert project.models.current() == good
    assert project.models.load().report.verified


def test_average_precision_is_scikit_learns():
    rng = np.random.default_rng(0)
    spammer, score, weight = rng.random(200) < 0.3, rng.integers(20, size=200), rng.random(200)
    assert auprc(spammer, score, weight) == pytest.approx(average_precision_score(spammer, score, sample_weight=weight))


DIE_AT = """
import os, signal, sys, enwalk
from detector.registry import versions
owner, name = {"writing": (os, "fsync"), "switching": (type(versions.CATALOG), "put"), "switched": (versions.Registry, "_abandoned")}[sys.argv[1]]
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


def with_value(array, value):
    changed = np.array(array)
    changed.flat[-1] = value
    return changed


def with_bad_leaf(trees):
    saved = json.loads(trees.trees.save_raw("json"))
    tree = saved["learner"]["gradient_booster"]["model"]["trees"][-1]
    tree["split_conditions"][tree["left_children"].index(-1)] = float("nan")
    return BoostedTrees(xgboost.Booster(model_file=bytearray(json.dumps(saved).encode())))


def spoiled(model, part, value):
    learned, stack = model.learned, model.learned.stack
    if part == "report":
        return replace(model, report=msgspec.structs.replace(model.report, auprc=value))
    if part == "calibration":
        learned = replace(learned, calibration=replace(learned.calibration, slope=value))
    elif part == "held_out":
        learned = replace(
            learned, held_out=replace(learned.held_out, scores=with_value(learned.held_out.scores, value))
        )
    elif part == "vectors":
        learned = replace(learned, vectors=with_value(learned.vectors, value))
    else:
        first = stack.fold_models[0]
        trees = next(each for each in first.learners if isinstance(each.learner, BoostedTrees))
        bad = replace(trees, share=value) if part == "share" else replace(trees, learner=with_bad_leaf(trees.learner))
        stack = replace(stack, fold_models=[replace(first, learners=[bad]), *stack.fold_models[1:]])
    return replace(model, learned=replace(learned, stack=stack))


def folder_of(project, name):
    return project.settings.home / "models" / name


def drop_checksums(folder):
    """Leave the model as the first release wrote it."""
    manifest = json.loads((folder / "model.json").read_text())
    del manifest["checksums"]
    (folder / "model.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize("value", [np.nan, -np.inf])
@pytest.mark.parametrize("part", ["report", "calibration", "held_out", "vectors", "share", "learner"])
def test_a_model_that_is_not_finite_is_never_saved(project, part, value):
    good = project.models.current()
    with pytest.raises(enwalk.EnwalkError, match=f"not saved.*NaN or infinity.*{part}"):
        project.models.add(spoiled(project.models.load(), part, value), None)
    assert [path.name for path in folder_of(project, good).parent.iterdir()] == [project.models.current()] == [good]


@pytest.mark.parametrize("has_checksums", [True, False])
def test_a_saved_model_that_is_not_finite_is_neither_promoted_nor_rolled_back_to(project, run, has_checksums):
    bad = project.models.current()
    good = project.models.add(project.models.load(), None).name
    folder = folder_of(project, bad)
    if not has_checksums:
        drop_checksums(folder)
    for path in (path for path in sorted(folder.glob("*.npy")) if np.load(path).dtype.kind == "f"):
        whole = path.read_bytes()
        np.save(path, with_value(np.load(path), np.nan))
        with pytest.raises(enwalk.EnwalkError, match="NaN"):
            project.models.promote(bad)
        path.write_bytes(whole)
    np.save(folder / "vectors.npy", with_value(np.load(folder / "vectors.npy"), np.inf))
    assert "NaN or infinity" in run("models", "rollback", code=1).stderr
    assert project.models.current() == good


def test_no_training_resumes_from_a_checkpoint_that_holds_nan(project):
    ids, checkpoints = project.snapshot().accounts.ids, project.models.checkpoints()
    ones = np.ones((len(ids), 4), np.float32)
    checkpoints.save(ids, CheckpointInfo("recipe", 0.5), ones, ones)
    assert checkpoints.load(ids, "recipe").done == 0.5
    checkpoints.save(ids, CheckpointInfo("recipe", 0.6), with_value(ones, np.nan), ones)
    assert checkpoints.load(ids, "recipe") is None


@pytest.mark.parametrize("damage", ["cut", "deleted file", "deleted folder", "cut, with no checksums"])
def test_the_model_promoted_before_a_damaged_one_takes_its_place(project, run, damage):
    first, scores = project.models.current(), project.score()
    folder = folder_of(project, project.models.add(project.models.load(), None).name)
    watcher = LiveScorer.from_settings(project.store, project.settings)
    assert watcher.model()[0] == folder.name
    if damage == "deleted folder":
        shutil.rmtree(folder)
    elif damage == "deleted file":
        (folder / "folds.npy").unlink()
    else:
        (folder / "vectors.npy").write_bytes((folder / "vectors.npy").read_bytes()[:-9])
    if "no checksums" in damage:
        drop_checksums(folder)

    assert watcher.model()[0] == project.status()["model"] == first
    assert project.score().equals(scores)
    listed = run("models")
    assert [("in use" in line, "cannot be used" in line) for line in listed.stdout.splitlines()] == [
        (True, False),
        (False, True),
    ]
    assert f"{folder.name} is passed over" in listed.stderr
    assert project.models.roll_back() == first


def test_a_model_of_a_newer_format_is_not_taken_for_damaged_whatever_its_manifest_holds(project):
    name = project.models.current()
    (folder_of(project, name) / "model.json").write_text('{"format": 99, "checksums": ["of another shape"]}')
    assert project.models.current() == name
    with pytest.raises(enwalk.EnwalkError, match=r"format 99.*upgrade enwalk"):
        project.score()


def test_a_training_replaces_the_only_model_if_that_is_damaged(project):
    folder = folder_of(project, project.models.current())
    (folder / "model.json").write_text("{")
    assert project.status()["model"] is None
    with pytest.raises(enwalk.EnwalkError, match=f"{folder.name} cannot be read.*run enwalk train"):
        project.score()
    new = project.train(threads=1).version
    assert project.models.catalog() == versions.Catalog([new], [new.name])
    assert not folder.exists()


def test_scores_and_reasons_do_not_depend_on_the_batch(project, monkeypatch):
    model = project.models.load()
    graph = model.graph_view(project.snapshot())
    rows = np.random.default_rng(0).permutation(len(graph))[:30]
    whole = model.predict(graph.take(np.arange(len(graph))))
    alone = [model.predict(graph.take(row[None])) for row in rows]
    monkeypatch.setattr("detector.ensemble.stack.CHUNK_SIZE", 77)
    in_chunks = model.predict(graph)
    assert [each.scores.item() for each in alone] == pytest.approx(whole.scores[rows], rel=1e-11)
    assert in_chunks.scores == pytest.approx(whole.scores, rel=1e-11)
    assert [each.reasons(np.arange(1))[0] for each in alone] == whole.reasons(rows) == in_chunks.reasons(rows)
