"""The embedded store: one SQLite file."""

import fcntl
import os
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from importlib.resources import files
from pathlib import Path

from graphstore.runtime.errors import DiskFull, EnwalkError, Unavailable
from graphstore.runtime.permissions import PRIVATE_FILE, create_private_file, make_private
from graphstore.sqlite.store_file import CHECKSUM, LOCK, read_only_address, side_file, store_files
from graphstore.sqlite.transaction import CACHE_KIB, SqliteTransaction
from graphstore.store import FORMAT_VERSION, Result, Store, Transaction, check_format

__all__ = ["SqliteStore"]

_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",
    "fullfsync = ON",  # without it, macOS leaves a commit in the drive's cache
    f"cache_size = -{CACHE_KIB}",
    "journal_size_limit = 67108864",
    "secure_delete = ON",  # deleted and erased text leaves the file
    "temp_store = MEMORY",
)
_CHECKPOINT_TRIES = 40
_OLDEST = (3, 33)
"""Has UPDATE … FROM."""


class SqliteStore(Store):
    most_events = 10_000_000

    def __init__(self, path: Path, read_only: bool = False) -> None:
        """Open the store, creating or migrating it. With `read_only`, nothing in its folder changes."""
        if sqlite3.sqlite_version_info < _OLDEST:
            raise EnwalkError(f"enwalk needs SQLite 3.33 or later, but this Python has {sqlite3.sqlite_version}.")
        self._path, self._read_only = path, read_only
        self._lock_file = side_file(path, LOCK)
        self._idle: list[sqlite3.Connection] = []
        self._queue = threading.Lock()
        self._has_written, self._mode = False, PRIVATE_FILE
        if not read_only:
            # SQLite gives the log and its index the permissions of this file. If it cannot be made, SQLite says why.
            with suppress(OSError):
                create_private_file(path.resolve()).close()
        with self._connection() as db:
            (version,) = db.execute("PRAGMA user_version").fetchone()
            check_format(version, str(path))
            if not read_only:
                self._prepare(db, version)

    def _prepare(self, db: sqlite3.Connection, version: int) -> None:
        names = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
        if names and "records" not in names:
            raise EnwalkError(f"{self._path} is another program's database, and no enwalk store.")
        for file in store_files(self._path):
            make_private(file)
        self._mode = self._path.stat().st_mode & 0o666
        # An index is no part of the format: a store that lacks one gains it here, and any release can keep it up.
        if (version < FORMAT_VERSION or "handles" not in names) and os.access(self._path, os.W_OK):
            schema = files(__package__).joinpath("schema.sql").read_text()
            with self._turn():
                _patiently(
                    db.executescript, f"BEGIN IMMEDIATE; {schema} PRAGMA user_version = {FORMAT_VERSION}; COMMIT"
                )

    def read(self, work: Callable[[Transaction], Result]) -> Result:
        return self._run("BEGIN", work)

    def write(self, work: Callable[[Transaction], Result]) -> Result:
        with self._turn():
            return self._run("BEGIN IMMEDIATE", work)

    def scrub(self) -> None:
        """Deleted rows are overwritten, but copies stay in the log, and in pages that a row has moved out of."""
        with self._turn(), self._connection() as db:
            db.execute("PRAGMA temp_store = FILE")  # the new file is built there
            try:
                _patiently(db.execute, "VACUUM")
            finally:
                db.execute("PRAGMA temp_store = MEMORY")
            for _ in range(_CHECKPOINT_TRIES):
                if not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                    return
        raise Unavailable(f"Another program keeps reading {self._path}, so its log cannot be emptied.")

    def copy_to(self, path: Path) -> None:
        """As of one moment, while writers go on."""
        create_private_file(path).close()
        with self._connection() as db:
            db.execute("VACUUM INTO ?", (str(path),))

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Writers queue here for a commit and its checkpoint.

        Before SQLite 3.51.3, a commit during another connection's checkpoint can corrupt the file (the WAL-reset bug).
        """
        with self._queue, os.fdopen(os.open(self._lock_file, os.O_RDONLY | os.O_CREAT, self._mode)) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if not self._has_written:  # A backup that is used as a home no longer has the bytes that it was saved with.
                side_file(self._path, CHECKSUM).unlink(missing_ok=True)
                self._has_written = True
            yield

    def _run(self, begin: str, work: Callable[[Transaction], Result]) -> Result:
        with self._connection() as db, closing(SqliteTransaction(db)) as tx, db:
            _patiently(db.execute, begin)
            return work(tx)

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            try:
                db = self._idle.pop()
            except IndexError:
                address = read_only_address(self._path) if self._read_only else self._path.absolute().as_uri()
                db = sqlite3.connect(address, timeout=0.5, isolation_level=None, check_same_thread=False, uri=True)
                for pragma in () if self._read_only else _PRAGMAS:
                    _patiently(db.execute, f"PRAGMA {pragma}")
            try:
                yield db
            finally:
                db.rollback()
                self._idle.append(db)
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorname", "") in ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE"):
                raise DiskFull(f"The store {self._path} cannot grow: the disk is full.") from error
            raise EnwalkError(f"The store {self._path} cannot be used: {error}.") from error


def _patiently(execute: Callable[[str], object], sql: str) -> None:
    """Wait for another process's transaction, in spells short enough for Ctrl-C to be heard."""
    while True:
        try:
            execute(sql)
            return
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY"):
                raise
