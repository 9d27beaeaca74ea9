"""Files that enwalk writes. One appears whole or not at all, and a table is safe to open in a spreadsheet."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import polars as pl

from graphstore.errors import EnwalkError
from ingest.tables import FORMULA

Place = str | os.PathLike[str]

_HARMLESS = r"^([+-]?[0-9]+(\.[0-9]+)?|@[\w.@]+)$"


@contextmanager
def created(place: Place) -> Iterator[IO[bytes]]:
    """Enter this before the work, so that a place that cannot be written fails at once."""
    path = Path(place)
    in_place = (path.exists() and not path.is_file()) or path.is_relative_to("/dev")  # a pipe or a device
    path = path if in_place else path.resolve()
    draft = path if in_place else path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        file = draft.open("ab" if in_place else "xb")
    except OSError as error:
        raise EnwalkError(f"{place} cannot be written: {error.strerror}.") from error
    try:
        with file:
            if path.suffix == ".gz":
                import gzip

                with gzip.GzipFile(path.stem, "wb", 3, file) as zipped:
                    yield zipped  # type: ignore[misc]
            else:
                yield file
        if not in_place:
            draft.replace(path)
    finally:
        if not in_place:
            draft.unlink(missing_ok=True)


def write_csv(file: IO[bytes], pages: Iterable[pl.DataFrame]) -> int:
    """Returns the number of rows."""
    text = pl.col(pl.String)
    escaped = pl.when(text.str.contains(FORMULA) & ~text.str.contains(_HARMLESS)).then("'" + text).otherwise(text)
    rows = 0
    for number, page in enumerate(pages):
        table = page.with_columns(escaped.name.keep())
        file.write(table.write_csv(include_header=not number, datetime_format="%Y-%m-%dT%H:%M:%S%.fZ").encode())
        rows += len(page)
    return rows
