"""Files that must outlast a power cut, because something else is about to name them."""

import os
from pathlib import Path


def flush(folder: Path) -> None:
    """All that is in it, and its own place in the folder above."""
    for path in (*folder.rglob("*"), folder, folder.parent):
        handle = os.open(path, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
