"""Names and cleans up the hidden drafts of backups and outputs.

One that a killed command left holds accounts, so an erasure removes it.
"""

import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from graphstore.runtime.files import delete, draft_folder, is_abandoned, write_private_file

_DRAFT_ENDING = ".enwalk-draft"
_NOTE_ENDING = ".enwalk-note"
"""Ends the name of a file in the home that holds the path of a backup's draft, which may be anywhere."""
_FIRST_RELEASE_DRAFT = re.compile(r"\..+\.[a-z0-9_]{8}")
"""The first release made a backup in a folder called home, inside one with such a name."""


def draft_beside(path: Path) -> Path:
    """Return a new hidden name under which `path` can be written until it is whole."""
    return path.with_name(f".{path.name[:50]}.{secrets.token_hex(4)}{_DRAFT_ENDING}")


@contextmanager
def noted_draft(home: Path, folder: Path) -> Iterator[Path]:
    """Yield a private draft of a backup's folder. It is deleted afterwards, unless it has been renamed."""
    _remove_noted(home)
    _remove_drafts(list(folder.parent.glob(".*")))
    draft, note = draft_beside(folder), home / f".{secrets.token_hex(4)}{_NOTE_ENDING}"
    try:
        with draft_folder(draft):
            with suppress(OSError):  # The home may be missing, read-only or full, which is no reason to have no backup.
                write_private_file(note, os.fsencode(draft))
            yield draft
    finally:
        delete(draft)
        with suppress(OSError):
            note.unlink()


def remove_all(home: Path) -> None:
    """Delete every abandoned draft under the home, and those of its backups elsewhere."""
    _remove_noted(home)
    for parent, folders, files in os.walk(home):
        _remove_drafts([Path(parent, name) for name in (*folders, *files) if name.startswith(".")])


def _remove_noted(home: Path) -> None:
    for note in home.glob(f".*{_NOTE_ENDING}"):
        with suppress(FileNotFoundError, PermissionError):
            draft = Path(os.fsdecode(note.read_bytes()))
            _remove_drafts([draft])
            if not (draft.name and draft.exists()):
                note.unlink()


def _remove_drafts(paths: list[Path]) -> None:
    """Delete those of these paths that are abandoned drafts of this user's."""
    for path in paths:
        with suppress(FileNotFoundError, PermissionError):
            if _is_draft(path) and os.geteuid() in (0, path.lstat().st_uid) and is_abandoned(path):
                delete(path)


def _is_draft(path: Path) -> bool:
    if path.name.endswith(_DRAFT_ENDING):
        return path.name.startswith(".")
    named_so = _FIRST_RELEASE_DRAFT.fullmatch(path.name)
    return bool(named_so) and (path / "home" / "enwalk.db").is_file() and len(list(path.iterdir())) == 1
