"""Files and folders that are still being written, and how to tell them from those that a killed process left."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from graphstore.runtime.errors import EnwalkError
from graphstore.runtime.permissions import PRIVATE_FOLDER, create_private_folder


@contextmanager
def draft_folder(path: Path) -> Iterator[None]:
    """Create a private folder, and hold a lock on it. The system frees the lock if this process dies."""
    create_private_folder(path)
    with locked(path):
        yield


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait until no other thread or process holds the lock on a file or folder, and hold it."""
    with _opened(path) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def is_abandoned(path: Path) -> bool:
    """Return whether the file or folder exists, and no process holds a lock on it."""
    try:
        with _opened(path) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (BlockingIOError, FileNotFoundError):
        return False
    except PermissionError:
        pass  # A draft that is being written is open to its owner.
    return True


def delete(path: Path) -> None:
    """Delete a file, or a folder even if it is read-only. It is an error if anything is left."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    with suppress(OSError):
        path.chmod(PRIVATE_FOLDER)
    shutil.rmtree(path, ignore_errors=True)  # Another process may be deleting it too.
    if path.exists():
        raise EnwalkError(f"{path} must be deleted, but this user may not: delete it, and try again.")


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
