"""Homes that each format of model wrote, from small simulations, with the scores that they gave. Never write one again."""

import json
import tarfile
from pathlib import Path

import polars as pl
import pytest

import enwalk
from detector.registry import checksums

HELD = {1: [150, 307, 2361, 87, 19], 2: [150, 120, 2298, 90, 19]}
"""Accounts, tweets, follows, labels and alerts."""


@pytest.fixture
def project(tmp_path, version):
    with tarfile.open(Path(__file__).with_name(f"format-{version}.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    with enwalk.Enwalk(tmp_path / "home") as project:
        yield project


def test_every_format_but_the_one_that_awaits_its_release_is_among_them():
    assert set(range(1, checksums.FORMAT_VERSION)) <= HELD.keys()


@pytest.mark.parametrize("version", HELD)
def test_its_model_gives_the_scores_that_it_gave(project):
    then = pl.read_csv(project.settings.home / "scores.csv", schema_overrides={"account": pl.String})
    assert dict(project.score()["account", "score"].rows()) == pytest.approx(dict(then.rows()), abs=1e-4)


@pytest.mark.parametrize("version", HELD)
def test_its_store_opens_whole_and_can_be_trained_on(project, version):
    status = project.status()
    assert [*(status[name] for name in ("accounts", "tweets", "follows", "labels")), len(project.alerts())] == HELD[
        version
    ]
    report = project.train(threads=1).report
    assert (report.beats_chance, report.walked.way) == (True, "whole" if version == 1 else "updated")


@pytest.mark.parametrize("version", [max(HELD)])
def test_a_model_of_a_newer_format_is_refused(project):
    (manifest,) = project.settings.home.glob("models/*/model.json")
    manifest.write_text(json.dumps({"format": 99}))
    with pytest.raises(enwalk.EnwalkError, match=r"format 99.*upgrade enwalk"):
        project.score()
