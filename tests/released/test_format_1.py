"""A home that format 1 wrote, from a small simulation, with the scores that it gave then. Never write it again."""

import tarfile
from pathlib import Path

import polars as pl
import pytest

import enwalk


@pytest.fixture
def project(tmp_path):
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    with enwalk.Enwalk(tmp_path / "home") as project:
        yield project


def test_its_model_gives_the_scores_that_it_gave(project):
    then = pl.read_csv(project.settings.home / "scores.csv", schema_overrides={"account": pl.String})
    assert dict(project.score()["account", "score"].rows()) == pytest.approx(dict(then.rows()), abs=1e-4)


def test_its_store_opens_whole_and_can_be_trained_on(project):
    status = project.status()
    assert [status[name] for name in ("accounts", "tweets", "follows", "labels")] == [150, 307, 2361, 87]
    assert len(project.alerts()) == 19
    assert project.train(threads=1).report.beats_chance
