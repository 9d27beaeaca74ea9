"""Creates files and folders that only their owner can read, whatever the umask."""

import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import IO

PRIVATE_FILE = 0o600
PRIVATE_FOLDER = 0o700


def create_private_file(path: Path) -> IO[bytes]:
    """Open a new file for writing. It is an error if the file exists."""
    return open(path, "xb", opener=lambda name, flags: os.open(name, flags, PRIVATE_FILE))


def write_private_file(path: Path, content: bytes) -> None:
    with create_private_file(path) as file:
        file.write(content)


def create_private_folder(path: Path) -> None:
    """Create the folder and any missing folders above it. Those that exist keep their permissions."""
    if not path.parent.exists():
        create_private_folder(path.parent)
    path.mkdir(PRIVATE_FOLDER, exist_ok=True)


def make_private(path: Path) -> None:
    """Restrict a file, or a folder and its content, to its owner if every user of the machine has access to it.

    An earlier release left such permissions. Access that was given to a group alone is deliberate, and stays.
    """
    with suppress(OSError):  # It may be missing, another user's, or on a read-only disk.
        if path.stat().st_mode & stat.S_IRWXO:
            for each in (*path.rglob("*"), path):
                each.chmod(stat.S_IMODE(each.stat().st_mode) & ~(stat.S_IRWXG | stat.S_IRWXO))
