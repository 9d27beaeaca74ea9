"""Opens a SQLite store, pools its connections, and lets one writer in at a time."""

import fcntl
import os
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from tenacity import retry, retry_if_exception

from graphstore.runtime.errors import DiskFull, EnwalkError, Unavailable
from graphstore.runtime.files import PRIVATE_FILE, create_private_file, make_private
from graphstore.sqlite.store_file import CHECKSUM, LOCK, read_only_uri, sidecar_file, store_files
from graphstore.sqlite.transaction import CACHE_KIB, SqliteTransaction
from graphstore.store import FORMAT_VERSION, Result, Store, Transaction, check_format

_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",
    "fullfsync = ON",  # Without it, macOS leaves a commit in the drive's cache.
    f"cache_size = -{CACHE_KIB}",
    "journal_size_limit = 67108864",
    "secure_delete = ON",  # Deleted and erased text must leave the file.
    "temp_store = MEMORY",
)
_MAX_CHECKPOINT_ATTEMPTS = 40


class SqliteStore(Store):
    """This store is one SQLite file, which any number of threads and processes may share."""

    max_batch_events = 10_000_000

    def __init__(self, path: Path, read_only: bool = False) -> None:
        """Open the store, creating or migrating it. With `read_only`, nothing in its folder changes."""
        if sqlite3.sqlite_version_info < (3, 33):  # That version brought UPDATE … FROM.
            raise EnwalkError(f"enwalk needs SQLite 3.33 or later, but this Python has {sqlite3.sqlite_version}.")
        self._path, self._read_only = path, read_only
        self._idle: list[sqlite3.Connection] = []
        self._thread_lock = threading.Lock()
        self._lock_file, self._lock_file_mode = sidecar_file(path, LOCK), PRIVATE_FILE
        self._has_written = False
        if not read_only:
            # SQLite gives the log and its index the permissions of this file. If it cannot be made, SQLite says why.
            with suppress(OSError):
                create_private_file(path.resolve()).close()
        self.writable = not read_only and os.access(path, os.W_OK)
        with self._connection() as db:
            (version,) = db.execute("PRAGMA user_version").fetchone()
            check_format(version, str(path))
            if not read_only:
                self._prepare(db, version)

    def read(self, work: Callable[[Transaction], Result]) -> Result:
        """Run a function on the store as it is at one moment. A reader never waits for a writer."""
        with self._connection() as db, db:
            db.execute("BEGIN")
            return work(SqliteTransaction(db))

    def write(self, work: Callable[[Transaction], Result]) -> Result:
        """Wait for other writers, run a function, and commit what it wrote."""
        with self._write_lock(), self._connection() as db, closing(SqliteTransaction(db)) as tx, db:
            _execute_when_free(db, "BEGIN IMMEDIATE")
            return work(tx)

    def scrub(self) -> None:
        """Rebuild the file and empty its log. Deleted rows are overwritten at once, but both may still hold copies."""
        with self._write_lock(), self._connection() as db:
            db.execute("PRAGMA temp_store = FILE")  # VACUUM builds the new file in temporary storage.
            try:
                _execute_when_free(db, "VACUUM")
            finally:
                db.execute("PRAGMA temp_store = MEMORY")
            for _ in range(_MAX_CHECKPOINT_ATTEMPTS):  # In each, SQLite itself waits for readers.
                if not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                    return
        raise Unavailable(f"Another program keeps reading {self._path}, so its log cannot be emptied.")

    def copy_to(self, path: Path) -> None:
        """Write the store, as it is at one moment, to a new file. Writers may go on meanwhile."""
        create_private_file(path).close()
        with self._connection() as db:
            db.execute("VACUUM INTO ?", (str(path),))

    def close(self) -> None:
        """Close the connections that are not in use."""
        while self._idle:
            self._idle.pop().close()

    def _prepare(self, db: sqlite3.Connection, version: int) -> None:
        """Make the store's files private, and create the tables of a new store or migrate an old one."""
        names = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
        if names and "records" not in names:
            raise EnwalkError(f"{self._path} is another program's database, and no enwalk store.")
        for file in store_files(self._path):
            make_private(file)
        self._lock_file_mode = self._path.stat().st_mode & 0o666
        if version < FORMAT_VERSION and self.writable:
            schema = Path(__file__).with_name("schema.sql").read_text()
            with self._write_lock():
                _execute_when_free(db, f"BEGIN IMMEDIATE; {schema} PRAGMA user_version = {FORMAT_VERSION}; COMMIT")

    @contextmanager
    def _write_lock(self) -> Iterator[None]:
        """Keep other threads and processes from writing until both a commit and its checkpoint are done.

        Before SQLite 3.51.3, a commit during another connection's checkpoint can corrupt the file (the WAL-reset bug).
        """
        flags = os.O_RDONLY | os.O_CREAT
        with self._thread_lock, os.fdopen(os.open(self._lock_file, flags, self._lock_file_mode)) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if not self._has_written:  # A backup that is used as a home no longer has the bytes that it was saved with.
                sidecar_file(self._path, CHECKSUM).unlink(missing_ok=True)
                self._has_written = True
            yield

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        """Lend an idle connection or a new one, roll back what it leaves open, and turn SQLite's errors into ours."""
        try:
            try:
                db = self._idle.pop()
            except IndexError:
                uri = read_only_uri(self._path) if self._read_only else self._path.absolute().as_uri()
                db = sqlite3.connect(uri, timeout=0.5, isolation_level=None, check_same_thread=False, uri=True)
                for pragma in () if self._read_only else _PRAGMAS:
                    _execute_when_free(db, f"PRAGMA {pragma}")
            try:
                yield db
            finally:
                db.rollback()
                self._idle.append(db)
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorname", "") in ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE"):
                raise DiskFull(f"The store {self._path} cannot grow: the disk is full.") from error
            raise EnwalkError(f"The store {self._path} cannot be used: {error}.") from error


@retry(retry=retry_if_exception(lambda error: getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")))
def _execute_when_free(db: sqlite3.Connection, sql: str) -> None:
    """Run SQL once no other program is writing. SQLite waits only half a second at a time, so that Ctrl-C works."""
    db.executescript(sql)
