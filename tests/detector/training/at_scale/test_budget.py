import json
import mmap

import numpy as np
import pytest

import enwalk
from detector.training import embedding
from detector.training.budget import Budget, GraphSize
from detector.training.resources import Resources
from graphstore.runtime import memory_maps
from graphstore.snapshot import Snapshot
from tests.support.events import ingest, tweet
from walker.plans import WalkPlan


@pytest.mark.parametrize(("option", "needs"), [(("--time", "1s"), " s, but"), (("--memory", "100MB"), "GiB of memory")])
def test_what_cannot_fit_is_refused_before_the_graph_is_read(run, project, option, needs):
    before, stderr = project.models.current(), run("train", *option, code=1).stderr
    assert needs in stderr
    assert "Reading" not in stderr
    assert project.models.current() == before


def test_a_limit_that_is_misspelled_is_a_wrong_call(run, project):
    assert "such as 90s" in run("train", "--time", "soon", code=2).stderr
    assert "memory is wrong" in run("train", "--memory", "lots", code=2).stderr


@pytest.mark.parametrize("written", ["5400", "90m", "1.5h", "1h30m", "1 hour 30 mins", "90 MIN", 5400])
def test_a_time_is_read_however_it_is_written(written):
    assert enwalk.Enwalk(train_time=written).settings.train_time == 5400


def test_a_short_budget_takes_fewer_steps_and_says_so(run, project, monkeypatch):
    monkeypatch.setenv("ENWALK_RETRAIN_BUDGET", "1s")
    done = run("train", "--fresh", "--json", "--threads", 1)
    walked = json.loads(done.stdout)["walked"]
    assert walked["walks"] * walked["length"] < 200
    assert f"{walked['walks']} × {walked['length']} steps each" in done.stderr
    monkeypatch.delenv("ENWALK_RETRAIN_BUDGET")
    poor = project.models.load(json.loads(done.stdout)["model"])
    later = embedding.embed(project.snapshot(), WalkPlan(walks=5), Resources(), poor)
    assert later.walked.way == "whole"  # poor vectors are not kept for ever


def test_less_memory_gives_narrower_vectors():
    paper = GraphSize(4_400_000, 60_000_000, 4_000_000, 1_000_000)
    assert Budget(memory=12 * 2**30).dimensions(paper) == 128
    assert Budget(memory=int(paper.memory(64)) + 1).dimensions(paper) == 64


def test_mapped_arrays_give_the_same_model_and_leave_no_file(tmp_path, monkeypatch):
    enwalk.simulate(tmp_path / "events.jsonl", accounts=300, days=5, spammer_share=0.3)
    project = enwalk.Enwalk()
    project.ingest(tmp_path / "events.jsonl")
    project.train(threads=1)
    scores, files = project.score(), set(project.settings.home.iterdir())
    monkeypatch.setattr(memory_maps, "MIN_MAPPED_BYTES", 1_000)
    assert isinstance(project.snapshot().follower.base.base.obj, mmap.mmap)
    assert project.train(threads=1, fresh=True).version.objection is None
    assert project.score().equals(scores)
    assert set(project.settings.home.iterdir()) == files


def test_a_graph_with_no_follows_is_embedded_as_noise(sqlite):
    ingest(sqlite, tweet("ann", "1", "hello"))
    assert np.abs(embedding.embed(Snapshot.read(sqlite), WalkPlan(), Resources()).vectors).max() < 0.01
