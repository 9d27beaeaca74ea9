"""Creates private files and folders, locks them, and makes them durable.

Whatever it creates only its owner can read, whatever the umask. A *draft* is a file or folder that is still being
written. Its writer holds a lock on it, which tells it from a draft that a killed process left behind.
"""

import fcntl
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from graphstore.runtime.errors import EnwalkError

PRIVATE_FILE = 0o600
_PRIVATE_FOLDER = 0o700


def create_private_file(path: Path) -> IO[bytes]:
    """Open a new file for writing. It is an error if the file exists."""
    return open(path, "xb", opener=lambda name, flags: os.open(name, flags, PRIVATE_FILE))


def write_private_file(path: Path, content: bytes) -> None:
    """Write a new file. It is an error if the file exists."""
    with create_private_file(path) as file:
        file.write(content)


def create_private_folder(path: Path) -> None:
    """Create the folder and any missing folders above it. Those that exist keep their permissions."""
    if not path.parent.exists():
        create_private_folder(path.parent)
    path.mkdir(_PRIVATE_FOLDER, exist_ok=True)


def make_private(path: Path) -> None:
    """Restrict a file, or a folder and its content, to its owner if every user of the machine has access to it.

    An earlier release left such permissions. Access that was given to a group alone is deliberate, and stays.
    """
    with suppress(OSError):  # It may be missing, another user's, or on a read-only disk.
        if path.stat().st_mode & stat.S_IRWXO:
            for each in (*path.rglob("*"), path):
                each.chmod(stat.S_IMODE(each.stat().st_mode) & ~(stat.S_IRWXG | stat.S_IRWXO))


@contextmanager
def file_lock(path: Path, operation: int = fcntl.LOCK_EX) -> Iterator[None]:
    """Hold the lock on a file or folder. By default, wait until no other thread or process holds it."""
    with _descriptor(path) as descriptor:
        fcntl.flock(descriptor, operation)
        yield


@contextmanager
def draft_folder(path: Path) -> Iterator[None]:
    """Create a private folder, and hold a lock on it. The system frees the lock if this process dies."""
    create_private_folder(path)
    with file_lock(path):
        yield


def is_abandoned(path: Path) -> bool:
    """Return whether the file or folder exists, and no process holds a lock on it."""
    try:
        with file_lock(path, fcntl.LOCK_SH | fcntl.LOCK_NB):
            return True
    except (BlockingIOError, FileNotFoundError):
        return False
    except PermissionError:
        return True  # A draft that is being written is open to its owner.


def sync_folder(folder: Path) -> None:
    """Force a folder, its content and its entry in the folder above onto the disk, so that they outlast a power cut."""
    for path in (*folder.rglob("*"), folder, folder.parent):
        with _descriptor(path) as descriptor:
            os.fsync(descriptor)


def delete(path: Path) -> None:
    """Delete a file, or a folder even if it is read-only. It is an error if anything is left."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    with suppress(OSError):
        path.chmod(_PRIVATE_FOLDER)
    shutil.rmtree(path, ignore_errors=True)  # Another process may be deleting it too.
    if path.exists():
        raise EnwalkError(f"{path} must be deleted, but this user may not: delete it, and try again.")


@contextmanager
def _descriptor(path: Path) -> Iterator[int]:
    """Open a file descriptor for reading, which `open` cannot do for a folder."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
