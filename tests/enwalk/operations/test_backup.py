import os
import shutil
import sqlite3
import tarfile
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import enwalk
from detector.training.checkpoints import CheckpointInfo
from enwalk.alerting.alerts import ALERTS, STATUSES, WAITING
from enwalk.studies.tuning import save_weights
from ingest.kafka.offsets import default_group
from tests.support.events import apply, everything, follow


@pytest.fixture(params=["sqlite", "neo4j"])
def elsewhere(request, tmp_path):
    """Another home, on an empty store of each kind."""
    settings = {}
    if request.param == "neo4j":
        server, _ = (request.getfixturevalue(name) for name in ("neo4j_server", "neo4j"))
        settings = {"store": server.url, "neo4j_password": server.password}
    with enwalk.Enwalk(tmp_path / "elsewhere", **settings) as project:
        yield project


def test_a_backup_restores_the_graph_and_the_models_into_either_store(elsewhere, run, tmp_path):
    enwalk.simulate(tmp_path / "events.jsonl", accounts=200, days=10, spammer_share=0.3)
    with enwalk.Enwalk() as project:
        project.ingest(tmp_path / "events.jsonl")
        project.train(threads=1)
        group = default_group(project.store)
        run("backup", "first")
        assert "never overwrites" in run("backup", "first", code=1).stderr
        assert "not empty" in run("restore", "first", code=1).stderr
        assert "no backup" in run("restore", "nothing", code=1).stderr

        elsewhere.restore(tmp_path / "first")
        assert default_group(elsewhere.store) != group  # or else each store would get only some of the partitions
        elsewhere.backup(tmp_path / "second")
        with enwalk.Enwalk(tmp_path / "second") as again:
            for copy in (elsewhere, again):
                assert everything(copy.store) == everything(project.store)
                assert dict(copy.score()["account", "score"].rows()) == dict(project.score()["account", "score"].rows())
    assert (tmp_path / "first").stat().st_mode & 0o077 == 0


def cut(path, count):
    os.truncate(path, max(0, path.stat().st_size - count))


def overwrite(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))


def flip_last_bit(path):
    content = path.read_bytes()
    path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))


def zero_a_page(path):
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 8192 * 4096)
        file.write(bytes(4096))


def model_file(home, name):
    (path,) = home.glob(f"models/*/{name}")
    return path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def open_to_others(folder):
    return [path for path in folder.rglob("*") if path.stat().st_mode & 0o077]


DAMAGE = {
    "empty store": lambda home: cut(home / "enwalk.db", 2**40),
    "store cut within its last page": lambda home: cut(home / "enwalk.db", 1),
    "store cut by a page": lambda home: cut(home / "enwalk.db", 4096),
    "zeroed page": lambda home: zero_a_page(home / "enwalk.db"),
    "cut array": lambda home: cut(model_file(home, "vectors.npy"), 1),
    "cut ids": lambda home: cut(model_file(home, "ids.json"), 1),
    "empty manifest": lambda home: cut(model_file(home, "model.json"), 2**40),
    "missing array": lambda home: model_file(home, "folds.npy").unlink(),
    "missing model": lambda home: shutil.rmtree(home / "models"),
}
SEEN_BY_CHECKSUMS = {
    "changed text": lambda home: overwrite(home / "enwalk.db", b"http", b"hxxp"),
    "changed number": lambda home: flip_last_bit(model_file(home, "vectors.npy")),
    "changed report": lambda home: overwrite(model_file(home, "model.json"), b'"spammers": ', b'"spammers": 1'),
}


@pytest.fixture
def released(tmp_path):
    """A home that the first release wrote, which is all that its backups were."""
    with tarfile.open(Path(__file__).parents[2] / "end_to_end" / "released" / "format-2.tar.xz") as archive:
        archive.extractall(tmp_path / "released", filter="data")
    return tmp_path / "released" / "home"


def assert_refused(project, backup):
    with pytest.raises(enwalk.EnwalkError, match=r"Nothing was restored.*is damaged"):
        project.restore(backup)
    assert project.status()["accounts"] == 0
    assert not (project.settings.home / "models").exists()


def test_a_damaged_backup_restores_nothing(project, elsewhere, tmp_path):
    project.backup(tmp_path / "whole")
    for name, damage in (DAMAGE | SEEN_BY_CHECKSUMS).items():
        damage(shutil.copytree(tmp_path / "whole", tmp_path / name))
        assert_refused(elsewhere, tmp_path / name)


def test_a_backup_of_the_first_release_is_checked_and_restored(released, elsewhere, tmp_path):
    for name, damage in DAMAGE.items():
        damage(shutil.copytree(released, tmp_path / name))
        assert_refused(elsewhere, tmp_path / name)
    before = contents(released)
    elsewhere.restore(released)
    assert contents(released) == before
    with enwalk.Enwalk(released) as original:
        assert everything(elsewhere.store) == everything(original.store)
    assert len(elsewhere.score()) == 150


def test_a_store_that_holds_nothing_is_no_backup(tmp_path):
    with enwalk.Enwalk(tmp_path / "blank") as blank:
        blank.status()
    with enwalk.Enwalk() as project, pytest.raises(enwalk.EnwalkError, match="is empty"):
        project.restore(tmp_path / "blank")


def test_a_read_only_backup_is_restored_without_a_write_to_it(project, elsewhere, tmp_path):
    project.backup(backup := tmp_path / "back?up #1")
    for path in (*backup.rglob("*"), backup):
        path.chmod(0o555 if path.is_dir() else 0o444)
    before = contents(backup), backup.stat().st_mtime_ns  # Permissions would not stop root.
    elsewhere.restore(backup)
    assert (contents(backup), backup.stat().st_mtime_ns) == before
    assert {path.stat().st_mode & 0o777 for path in (elsewhere.settings.home / "models").rglob("*")} == {0o600, 0o700}
    assert elsewhere.erase(elsewhere.score()["account"][:1]).matched == 1


def test_a_backup_that_was_used_as_a_home_is_restored_as_it_now_is(project, tmp_path):
    project.backup(tmp_path / "backup")
    with enwalk.Enwalk(tmp_path / "backup") as used:
        apply(used.store, follow("late", "later"))
        with enwalk.Enwalk(tmp_path / "while open") as copy:
            copy.restore(tmp_path / "backup")
            assert copy.status()["accounts"] == project.status()["accounts"] + 2
    with enwalk.Enwalk(tmp_path / "once closed") as copy:
        copy.restore(tmp_path / "backup")
        assert copy.status()["accounts"] == project.status()["accounts"] + 2


def test_no_backup_is_made_of_a_damaged_model_until_that_is_deleted(project, run, tmp_path):
    damaged = model_file(project.settings.home, "vectors.npy")
    sound = project.models.add(project.models.load(), None).name
    flip_last_bit(damaged)
    assert f"{damaged.parent} is damaged" in run("backup", "backups/monday", code=1).stderr
    assert list((tmp_path / "backups").iterdir()) == []
    shutil.rmtree(damaged.parent)
    assert "made without it" in run("backup", "backups/monday").stderr
    with enwalk.Enwalk(tmp_path / "restored") as copy:
        copy.restore(tmp_path / "backups" / "monday")
        assert [version.name for version in copy.models.catalog().versions] == [sound]


@pytest.fixture
def open_umask():
    before = os.umask(0)
    yield
    os.umask(before)


def test_all_that_is_created_in_a_home_or_a_backup_is_private(world, elsewhere, tmp_path, open_umask):
    for home in (tmp_path / "home", elsewhere.settings.home):
        home.mkdir(0o777)
    with enwalk.Enwalk() as project:
        project.ingest(world[0].parent / "early.jsonl")
        with enwalk.Enwalk(world[0]) as trained:
            model = trained.models.load()
        project.models.add(model, None)
        ones = np.ones((len(model.learned.ids), 2), np.float32)
        project.models.checkpoints().save(model.learned.ids, CheckpointInfo("recipe", 0.5), ones, ones)
        project.erase(model.learned.ids[:1])
        project.export("accounts", tmp_path / "home" / "accounts.csv")
        save_weights(tmp_path / "home" / "enwalk.toml", (1, 2, 1, 1))
        project.copy(tmp_path / "home" / "copy.db")
        project.backup(tmp_path / "home" / "backups" / "monday")
        elsewhere.restore(tmp_path / "home" / "backups" / "monday")
        elsewhere.backup(elsewhere.settings.home / "backup")
        assert (tmp_path / "home" / "enwalk.db-wal").exists()
        assert open_to_others(tmp_path / "home") + open_to_others(elsewhere.settings.home) == []


def test_a_home_that_was_open_to_everyone_becomes_private_but_one_shared_with_a_group_does_not(released):
    (released / "scores.csv").unlink()
    for path in released.rglob("*"):
        path.chmod(0o755 if path.is_dir() else 0o644)
    with enwalk.Enwalk(released) as project:
        apply(project.store, follow("ann", "bob"))
        assert open_to_others(released) == []
    (released / "enwalk.db").chmod(0o660)
    with enwalk.Enwalk(released) as project:
        project.status()
    assert (released / "enwalk.db").stat().st_mode & 0o777 == 0o660


def test_a_copy_never_goes_into_another_programs_database(project, tmp_path):
    with closing(sqlite3.connect(tmp_path / "theirs.db")) as db:
        db.execute("CREATE TABLE accounts (name)")
    with pytest.raises(enwalk.EnwalkError, match="another program's"):
        project.copy(tmp_path / "theirs.db")


def test_a_model_whose_family_of_features_was_removed_is_still_backed_up_and_restored(project, tmp_path, monkeypatch):
    scores = project.score()
    with enwalk.Enwalk(tmp_path / "restored") as restored:
        with monkeypatch.context() as patch:
            patch.setattr("detector.registry.files.FAMILIES", [])
            project.backup(tmp_path / "backup")
            restored.restore(tmp_path / "backup")
        assert restored.score().equals(scores)


def test_the_alerts_of_a_first_release_backup_are_counted_under_their_statuses(released, tmp_path):
    with enwalk.Enwalk(tmp_path / "restored") as restored:
        restored.restore(released)
        statuses = Counter(restored.alerts(reviewed=True)["status"])
        assert statuses.keys() - set(WAITING)
        assert restored.store.read(lambda tx: ALERTS.counts(tx, STATUSES)) == statuses
