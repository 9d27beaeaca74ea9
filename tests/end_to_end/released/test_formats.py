"""Opens the home that each released format of model wrote, from a small simulation. Never write one again.

Each archive holds the scores that its release gave, and the CSV file beside it holds the reasons.
"""

import json
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import enwalk
from detector.registry import packed
from detector.registry.catalog import CatalogReader
from enwalk.alerting.alerts import ALERTS
from enwalk.operations import stores
from enwalk.review import queue
from graphstore.sqlite import SqliteStore

COUNTS = {2: [150, 120, 2298, 90, 19]}
"""Each home holds so many accounts, tweets, follows, labels and alerts."""

pytestmark = pytest.mark.parametrize("version", COUNTS)


@pytest.fixture
def project(tmp_path, version):
    with tarfile.open(Path(__file__).with_name(f"format-{version}.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    with enwalk.Enwalk(tmp_path / "home") as project:
        yield project


def folder_of(project):
    return project.settings.home / "models" / project.models.current()


def test_every_format_but_the_one_that_awaits_its_release_is_among_them(version):
    assert set(range(2, packed.FORMAT_VERSION)) <= COUNTS.keys()


@pytest.mark.parametrize("saved_again", [False, True])
def test_its_model_gives_the_scores_and_reasons_that_it_gave(project, version, saved_again):
    if saved_again:
        project.models.add(project.models.load(), None)
    scores = pl.read_csv(project.settings.home / "scores.csv", schema_overrides={"account": pl.String})
    reasons = pl.read_csv(Path(__file__).with_name(f"format-{version}-reasons.csv"), infer_schema=False)
    now = project.score()
    assert dict(now["account", "score"].rows()) == pytest.approx(dict(scores.rows()), abs=1e-5)
    assert dict(now["account", "reasons"].rows()) == dict(reasons.rows())


def test_its_store_opens_whole_and_can_be_trained_on(project, version):
    status = project.status()
    counts = [status[name] for name in ("accounts", "tweets", "follows", "labels")]
    assert [*counts, len(project.alerts())] == COUNTS[version]
    report = project.train(threads=1).report
    assert (report.beats_chance, report.walked.way) == (True, "updated")


def test_an_erasure_blanks_the_accounts_row_in_every_array_of_its_model(project, version):
    def rows():
        arrays = [np.load(path) for path in folder_of(project).glob("*.npy")]
        return [array[7] for array in arrays if array.shape[:1] == (COUNTS[version][0],)]

    before = rows()
    project.erase(project.models.load().learned.ids[7:8])
    assert [np.any(row) for row in rows()] == [False] * len(before)


@pytest.mark.parametrize("damage", ["cut", "deleted", "NaN", "too few rows", "garbled trees"])
def test_its_damaged_model_gives_way_to_the_one_before(project, damage):
    old, folder = project.models.current(), folder_of(project)
    sound = project.models.add(project.models.load(), None).name
    project.models.promote(old)
    path = folder / ("0-0-trees.npy" if damage == "garbled trees" else "habits.npy")
    if damage == "cut":
        path.write_bytes(path.read_bytes()[:-9])
    elif damage == "deleted":
        path.unlink()
    else:
        array = np.load(path)
        np.save(path, {"NaN": array * np.nan, "too few rows": array[1:], "garbled trees": array * 0}[damage])
    assert project.models.current() == sound
    if damage != "garbled trees":  # Only xgboost can see that.
        assert CatalogReader(project.store, folder.parent).current() == sound


def test_its_catalog_is_read_without_the_libraries_that_scoring_needs(project):
    script = """
import pathlib, sys
from detector.registry.catalog import CatalogReader
from graphstore.sqlite import SqliteStore
home = pathlib.Path(sys.argv[1])
print(CatalogReader(SqliteStore(home / "enwalk.db"), home / "models").current())
print(*{"scipy", "xgboost", "sklearn", "numba"} & sys.modules.keys())
"""
    output = subprocess.check_output([sys.executable, "-c", script, project.settings.home], text=True)
    assert output.split() == [project.models.current()]


def test_a_model_of_a_newer_format_is_refused(project):
    (folder_of(project) / "model.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(enwalk.EnwalkError, match=r"format 99.*upgrade enwalk"):
        project.score()


@pytest.mark.parametrize("remedy", ["train", "erase"])
def test_a_model_of_format_1_asks_for_a_training_and_blocks_nothing(project, remedy):
    folder, account = folder_of(project), project.models.load().learned.ids[0]
    (folder / "model.json").write_text(json.dumps(json.loads((folder / "model.json").read_text()) | {"format": 1}))
    with pytest.raises(enwalk.EnwalkError, match=r"format 1, which this enwalk no longer reads.*run enwalk train"):
        project.score()
    if remedy == "train":
        assert project.train(threads=1).version.name == project.models.current()
    else:
        assert project.erase([account]).matched == 1
    assert not folder.exists()


def test_its_alerts_are_ranked_and_counted_under_their_statuses(project):
    table = project.alerts(reviewed=True)
    assert table["status"].n_unique() > 1
    for status in table["status"].unique():
        expected = table.filter(status=status)["account"].to_list()
        page = project.store.read(lambda tx: queue.page(tx, status, None, None, "", 50))  # noqa: B023
        assert sorted(item.account for item in page.items) == sorted(expected)
        assert project.store.read(lambda tx: ALERTS.counts(tx, [status]))[status] == len(expected)  # noqa: B023


def test_its_store_reports_its_rejects_whether_or_not_it_may_be_written(project):
    with closing(sqlite3.connect(project.settings.home / "enwalk.db")) as db, db:
        reject = {"source": "events.jsonl", "position": 1, "reason": "not JSON", "payload": ""}
        db.execute("INSERT INTO records VALUES ('reject', 'key', ?)", [json.dumps(reject)])
    with SqliteStore(project.settings.home / "enwalk.db", read_only=True) as store:
        stores.prepare(store, project.settings, is_copy_target=False)
        assert stores.status(store, project.settings, lag=None)["rejected"] == 1
    assert project.status()["rejected"] == 1
