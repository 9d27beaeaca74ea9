import json

import numpy as np
import polars as pl
import pytest

from detector.training import embedding
from detector.training.checkpoints import CheckpointInfo
from detector.training.resources import Resources
from tests.support.events import follow, ingest
from tests.support.waiting import until
from walker.plans import WalkPlan


def cosines(a, b, centre):
    a, b = a - centre, b - centre
    return (a * b).sum(axis=-1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)


def test_only_new_and_changed_accounts_are_embedded_again(project):
    before, old = project.models.load(), project.snapshot()
    ids, degree = old.accounts.ids, old.accounts.degree
    model = int(np.flatnonzero((degree > 20) & (degree < 30))[0])
    theirs = [*old.followed[old.follower == model], *old.follower[old.followed == model]]
    ingest(project.store, *(follow("twin", ids[int(row)]) for row in theirs))

    walked, after = project.train(threads=1).report.walked, project.models.load()
    assert walked.way == "updated"
    vectors = after.learned.vectors[after.graph_rows(ids)]
    moved = np.flatnonzero((vectors != before.learned.vectors).any(axis=1))
    assert set(moved) <= set(theirs)
    assert walked.accounts == len(moved) + 1
    twin = after.learned.vectors[after.graph_rows(pl.Series(["twin"]))]
    assert cosines(vectors, twin, vectors.mean(axis=0)).argmax() == model


@pytest.mark.slow
def test_small_changes_add_up_until_an_account_is_embedded_again(project):
    snapshot = project.snapshot()
    account = snapshot.accounts.ids[int(np.flatnonzero(snapshot.accounts.degree == 28)[0])]
    last, embedded = project.models.load(), []
    for fans in (range(4), range(4, 8)):
        ingest(project.store, *(follow(f"fan{n}", account) for n in fans))
        project.train(threads=1)
        now, name = project.models.load(), pl.Series([account])
        embedded.append(
            (now.learned.vectors[now.graph_rows(name)] != last.learned.vectors[last.graph_rows(name)]).any()
        )
        last = now
    assert embedded == [False, True]


def test_other_weights_start_anew(project):
    found = embedding.embed(
        project.snapshot(), WalkPlan(weights=(1, 0, 1, 1), walks=1), Resources(), project.models.load()
    )
    assert found.walked.way == "whole"


@pytest.mark.slow
def test_a_killed_training_resumes_and_is_as_good(project, start, run, auprc, monkeypatch):
    checkpoints, whole = project.settings.home / "checkpoints", auprc(project.score())
    monkeypatch.setenv("ENWALK_CHECKPOINT_EVERY", "0.5s")
    killed = start("train", "--fresh", "--threads", 1)
    until(lambda: list(checkpoints.glob("*/progress.json")))
    killed.kill()
    killed.wait()
    ingest(project.store, follow("late", project.snapshot().accounts.ids[0]))

    assert json.loads(run("train", "--fresh", "--json").stdout)["walked"]["way"] == "resumed"
    assert auprc(project.score()) == pytest.approx(whole, abs=0.02)
    assert not list(checkpoints.iterdir())


def test_an_erased_account_leaves_a_checkpoint_whether_it_was_saved_before_or_after(project):
    ids, checkpoints = project.snapshot().accounts.ids, project.models.checkpoints()
    ones = np.ones((len(ids), 16), np.float32)

    def blank():
        saved = checkpoints.load(ids, "recipe")
        return np.flatnonzero(~(saved.vectors.any(axis=1) | saved.contexts.any(axis=1))[saved.rows]).tolist()

    checkpoints.save(ids, CheckpointInfo("recipe", 0.5), ones, ones)
    project.erase([ids[7]])
    assert blank() == [7]
    checkpoints.save(ids, CheckpointInfo("recipe", 0.6), ones, ones)
    assert blank() == [7]
    assert checkpoints.load(ids, "another") is None
    assert checkpoints.load(ids + "x", "recipe") is None
