import fcntl
import sqlite3
from contextlib import closing, suppress
from threading import Timer

import pytest

from graphstore.runtime.errors import EnwalkError
from graphstore.sqlite import SqliteStore
from tests.support.events import follow, follows, ingest


def test_a_file_of_a_newer_format_or_of_another_kind_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "newer.db")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(EnwalkError, match=r"format 99.*upgrade enwalk"):
        SqliteStore(tmp_path / "newer.db")
    (tmp_path / "other.db").write_text("not a database at all" * 50)
    with pytest.raises(EnwalkError, match="not a database"):
        SqliteStore(tmp_path / "other.db")


def test_no_other_process_commits_until_a_write_and_its_checkpoint_are_done(sqlite, tmp_path):
    def is_free(_=None):
        with (tmp_path / "test.db-turn").open() as file, suppress(BlockingIOError):
            return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB) is None
        return False

    assert (sqlite.write(is_free), is_free()) == (False, True)


def test_a_write_waits_for_another_programs_transaction(sqlite, tmp_path):
    with closing(sqlite3.connect(tmp_path / "test.db", check_same_thread=False)) as other:
        other.execute("BEGIN IMMEDIATE")
        Timer(1.2, other.rollback).start()  # That is longer than two of SQLite's own waits.
        ingest(sqlite, follow("ann", "bob"))
    assert follows(sqlite) == [("ann", "bob")]
