"""Names the files of a SQLite store, and checks that a copy of one is undamaged."""

import hashlib
import os
import sqlite3
from contextlib import closing
from pathlib import Path

from xxhash import xxh3_128

from graphstore.runtime.files import write_private_file

LOG, LOCK, CHECKSUM = "-wal", "-turn", "-checksum"
SIDECAR_SUFFIXES = (LOG, "-shm", "-journal", LOCK, CHECKSUM)
MAGIC = b"SQLite format 3\0"
"""Every SQLite file starts with these bytes."""


def sidecar_file(store: Path, suffix: str) -> Path:
    """Return the path of a file that stands beside the store's own, such as its log."""
    return Path(f"{store.resolve()}{suffix}")


def store_files(store: Path) -> list[Path]:
    """Return the store's file and those that may stand beside it."""
    return [store.resolve(), *(sidecar_file(store, suffix) for suffix in SIDECAR_SUFFIXES)]


def read_only_uri(store: Path) -> str:
    """Return a URI that opens the store without creating a log, which a read-only folder would not allow."""
    log = sidecar_file(store, LOG)
    may_hold_commits = log.exists() and (log.stat().st_size > 0 or os.access(log, os.W_OK))
    return f"{store.resolve().as_uri()}?{'mode=ro' if may_hold_commits else 'immutable=1'}"


def write_checksum(store: Path) -> None:
    """Write the checksum of a closed store beside it. The next write to the store removes it."""
    write_private_file(sidecar_file(store, CHECKSUM), _checksum(store))


def find_damage(store: Path) -> str | None:
    """Return what is wrong with a store's file, or None if it is undamaged."""
    size, checksum, has_log = store.stat().st_size, sidecar_file(store, CHECKSUM), sidecar_file(store, LOG).exists()
    if not size:
        return "it is empty"
    try:
        with closing(sqlite3.connect(read_only_uri(store), uri=True)) as db:
            page_size, pages = (db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_size", "page_count"))
            # SQLite reads the missing end of a last page as zeros. Only whole pages can be waiting in the log.
            if size % page_size or (size < page_size * pages and not has_log):
                return "it is cut short"
            if (finding := db.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
                return str(finding).splitlines()[-1]
            if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'records'").fetchone():
                return "it is no enwalk store"
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        return str(error)
    # With a log, the store may be open in this process, and closing its file would drop SQLite's locks.
    if checksum.exists() and not has_log and checksum.read_bytes() != _checksum(store):
        return f"it differs from {checksum.name}"
    return None


def _checksum(store: Path) -> bytes:
    with store.open("rb") as file:
        return hashlib.file_digest(file, xxh3_128).hexdigest().encode()
