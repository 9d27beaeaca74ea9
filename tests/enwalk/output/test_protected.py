import os

import pytest

import enwalk
from tests.support.events import follow, ingest


@pytest.fixture
def home(project):
    """The trained home, with settings that name a list of words."""
    project.close()  # so that all that has been written is in the store's own file
    (project.settings.home / "words.txt").write_text("buy now\n")
    (project.settings.home / "enwalk.toml").write_text('promotional_words = "words.txt"\n')
    return project.settings.home


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        "export accounts --out",
        "score --out",
        "alerts --out",
        "campaigns --out",
        "spammers --out",
        "walk --out",
        "simulate --accounts 100 --out",
        "simulate --accounts 100 --out events.jsonl --truth",
    ],
)
def test_no_command_writes_over_the_store(home, run, command):
    before = (home / "enwalk.db").read_bytes()
    assert "a file of a store" in run(*command.split(), "home/../home/enwalk.db", code=2).stderr
    assert "campaigns" in command or (home / "enwalk.db").read_bytes() == before  # A search is stored.
    assert (home / "enwalk.db").read_bytes().startswith(b"SQLite")


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_no_file_of_a_home_is_replaced_under_any_name(home, tmp_path, link):
    (model,) = (home / "models").iterdir()
    names = ["enwalk.db", "enwalk.db-wal", "enwalk.db-shm", "enwalk.db-turn", "enwalk.toml", "words.txt"]
    with enwalk.Enwalk() as project:
        ingest(project.store, follow("ann", "bob"))
        for number, path in enumerate([*(home / name for name in names), model / "model.json", model / "folds.npy"]):
            out, inode = tmp_path / f"{number}.csv" if link else path, path.stat().st_ino
            if link:
                link(path, out)
            with pytest.raises(enwalk.EnwalkError, match="cannot be written, because it is"):
                project.export("accounts", out)
            assert out.stat().st_ino == path.stat().st_ino == inode
        assert len(project.score(["ann"])) == 1


def test_a_home_that_the_command_opens_only_later_or_never_is_safe_too(home, run, tmp_path):
    os.link(home / "enwalk.toml", tmp_path / "linked.csv")
    (home / "enwalk.db").rename(tmp_path / "moved.db")
    (model,) = (home / "models").iterdir()
    before = contents(tmp_path)
    for out in ("moved.db", "moved.db-wal", "home/enwalk.db", "home/checkpoints", model / "ids.json"):
        run("export", "accounts", "--home", tmp_path / "another", "--out", out, code=2)
    assert contents(tmp_path) == before
    assert "cannot be written" in run("export", "accounts", "--out", "linked.csv", code=2).stderr


def test_a_backup_does_not_go_where_a_training_would_delete_it(project):
    with pytest.raises(enwalk.EnwalkError, match="models or checkpoints"):
        project.backup(project.settings.home / "checkpoints" / "monday")


@pytest.mark.parametrize(
    "command",
    [
        "walk edges.txt --out ./edges.txt",
        "walk link.txt --out edges.txt",
        "embed edges.txt --out link.txt",
        "evaluate classifiers edges.txt classes.html --out classes.html",
        "evaluate spam --split split.html --out split.html",
        "tune --split split.html --out split.html",
        "simulate --out edges.txt --truth link.txt",
    ],
)
def test_an_output_is_never_one_of_the_inputs(run, tmp_path, command):
    (tmp_path / "edges.txt").write_text("source,target\na,b\nb,c\n")
    (tmp_path / "link.txt").symlink_to("edges.txt")
    (tmp_path / "classes.html").write_text("node,class\na,x\nb,y\n")
    (tmp_path / "split.html").write_text("account,split\na,train\nb,test\n")
    before = contents(tmp_path)
    refusal = run(*command.split(), code=2).stderr
    assert "also an input" in refusal or "both name" in refusal
    assert contents(tmp_path) == before


def test_in_python_too_and_the_file_can_be_read_afterwards(tmp_path):
    (edges := tmp_path / "edges.txt").write_text("source,target\na,b\n")
    with pytest.raises(enwalk.EnwalkError, match="also an input"):
        enwalk.embed(edges, edges)
    assert edges.read_text() == "source,target\na,b\n"


def test_an_ordinary_file_is_replaced_and_keeps_its_permissions(project, tmp_path):
    (out := tmp_path / "accounts.csv").write_text("old")
    out.chmod(0o640)
    project.export("accounts", out)
    assert (out.read_text()[:8], out.stat().st_mode & 0o777) == ("account,", 0o640)
