"""Present the sheets of an Excel workbook as files of comma-separated text."""

import re
from collections.abc import Iterator
from pathlib import PurePath

import fastexcel
import polars as pl

from graphstore.runtime.errors import EnwalkError
from ingest.files import sources
from ingest.files.sources import Source, Unrecognised

MAX_CELLS = 50_000_000
"""The limit is needed since a sheet is held in memory, with every empty cell up to its last row and column."""

_COLUMN = re.compile(rb"""\br=["']([A-Z]{1,3})\d""")
_ROW = re.compile(rb"""\br=["'][A-Z]{0,3}(\d{1,10})["']""")
_LONG_NUMBER = re.compile(
    rb"""<c\b(?![^<>]*\bt=["'](?:s|str|inlineStr)["'])[^<>]*><v>(\d{16,40}|\d(?:\.\d+)?[eE]\+?\d\d)</v>"""
)


def sheets(workbook: Source) -> Iterator[Source]:
    """Yield each visible sheet that is not empty as a source."""
    parts = sources.zip_members(workbook)
    if PurePath("xl/workbook.xml") not in parts:
        raise Unrecognised(f"{workbook} is an Office file, but no xlsx workbook.")
    worksheets = [part for name, part in parts.items() if name.is_relative_to("xl/worksheets")]
    rounded = [number for part in worksheets for number in _scan_sheet(part)]

    try:
        reader = fastexcel.read_excel(workbook.disk_path)
        for name in reader.sheet_names:
            sheet = reader.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if sheet.visible == "visible" and sheet.width:
                path = workbook.path.with_name(f"{workbook.path.name}[{name.replace('/', ' ')}]")
                yield sources.in_memory(path, _as_csv(sheet.to_polars(), rounded))
    except (fastexcel.FastExcelError, pl.exceptions.PanicException) as error:
        raise EnwalkError(f"{workbook} cannot be read as a workbook: {str(error).partition(chr(10))[0]}.") from error


def _scan_sheet(sheet: Source) -> Iterator[str]:
    """Refuse a sheet that is too large, and yield the numbers in it that have more digits than Excel keeps."""
    rows = columns = 0
    tail = b""
    for chunk in sheet.chunks():
        text, tail = tail + chunk, chunk[-200:]
        rows = max([rows, *map(int, _ROW.findall(text))])
        for letters in set(_COLUMN.findall(text)):
            columns = max(columns, sum((code - 64) * 26**power for power, code in enumerate(reversed(letters))))
        if rows * columns > MAX_CELLS:
            raise EnwalkError(f"{sheet} spans over {MAX_CELLS:,} cells; save its table as CSV.")
        yield from (f"{number:.0f}" for number in map(float, _LONG_NUMBER.findall(text)) if number >= 1e15)


def _as_csv(cells: pl.DataFrame, rounded: list[str]) -> bytes:
    """Return a sheet as CSV. A rounded number is written as Excel shows it, so that it is not taken for an id."""
    if rounded:
        exponent = (pl.all().str.len_bytes() - 1).cast(pl.String)
        shown = pl.all().str.replace(r"^(\d)(\d{5})\d+$", "${1}.${2}E+") + exponent
        cells = cells.select(pl.when(pl.all().is_in(rounded)).then(shown).otherwise(pl.all()).name.keep())
    return cells.write_csv(include_header=False).encode()
