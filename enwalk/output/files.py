"""Writes output files. One appears whole or not at all, and a table is safe to open in a spreadsheet."""

import fcntl
import gzip
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import polars as pl

from enwalk.output import leftovers, protected
from graphstore.runtime.errors import EnwalkError
from graphstore.runtime.files import PRIVATE_FILE, create_private_file
from ingest.files.tables import FORMULA

FilePath = str | os.PathLike[str]

_HARMLESS = r"^([+-]?[0-9]+(\.[0-9]+)?|@[\w.@]+)$"


@contextmanager
def create_output(out: FilePath, *, guarded: bool = True) -> Iterator[IO[bytes]]:
    """Open an output, which replaces any earlier file only once the `with` block has ended well.

    Enter this before the work, so that a path that cannot be written fails at once. While it is `guarded`, the path may
    be none of enwalk's own files, and it may never be a file that the work reads.
    """
    path = Path(out)
    if guarded:
        protected.check(path)
    # A pipe, a device, or a file that the shell has opened is written in place.
    in_place = (path.exists() and not path.is_file()) or path.parent in (Path("/dev"), Path("/dev/fd"))
    path = path if in_place else path.resolve()
    draft = path if in_place else leftovers.draft_beside(path)
    try:
        file = draft.open("ab") if in_place else _create_draft(draft, path)
    except OSError as error:
        raise EnwalkError(f"{out} cannot be written: {error.strerror}.") from error
    try:
        with file:
            with protected.against_reading(Path(out)):
                if path.suffix == ".gz":
                    with gzip.GzipFile(path.stem, "wb", 3, file) as zipped:
                        yield zipped  # type: ignore[misc]
                else:
                    yield file
            file.flush()
            if guarded:  # The work may have opened a home that was unknown at the start.
                protected.check(Path(out))
            if not in_place:
                if not path.exists() and protected.is_in_home(path):
                    draft.chmod(PRIVATE_FILE)
                draft.replace(path)
    finally:
        if not in_place:
            draft.unlink(missing_ok=True)


def _create_draft(draft: Path, path: Path) -> IO[bytes]:
    """Create the draft, with the permissions of the file that it replaces. It is locked for as long as it is open."""
    file = create_private_file(draft) if path.exists() or protected.is_in_home(path) else draft.open("xb")
    fcntl.flock(file, fcntl.LOCK_EX)
    if path.exists():
        with suppress(PermissionError):  # Some file systems have no permissions.
            shutil.copymode(path, draft)
    return file


def write_csv(file: IO[bytes], pages: Iterable[pl.DataFrame]) -> int:
    """Write pages as one CSV table, escaping what a spreadsheet would take for a formula. Return the number of rows."""
    text = pl.col(pl.String)
    escaped = pl.when(text.str.contains(FORMULA) & ~text.str.contains(_HARMLESS)).then("'" + text).otherwise(text)
    rows = 0
    for number, page in enumerate(pages):
        table = page.with_columns(escaped.name.keep())
        file.write(table.write_csv(include_header=not number, datetime_format="%Y-%m-%dT%H:%M:%S%.fZ").encode())
        rows += len(page)
    return rows
