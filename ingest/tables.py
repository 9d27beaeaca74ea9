"""Delimited text as people save it: any common separator, titles above the header, empty rows, broken rows."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain

import polars as pl

from graphstore.batch import Reject
from ingest.lines import MAX_LINE_BYTES, NOT_TEXT, TOO_LONG, Block, is_text

HEADER_WITHIN = 30
"""The header is among this many lines that are not empty."""

FORMULA = r"^'*[=+\-@\t\r]"
"""A spreadsheet may run a cell that starts so. Writers put an apostrophe before it, and readers take one away."""

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))


@dataclass(frozen=True)
class Shape:
    """A kind of table, known by the columns in its header."""

    name: str
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()


@dataclass(frozen=True)
class Header:
    shape: Shape
    line: int
    text: str
    separator: str
    cells: list[str]

    @property
    def columns(self) -> Mapping[str, int]:
        names = (*self.shape.required, *self.shape.optional)
        return {name: self.cells.index(name) for name in names if name in self.cells}


@dataclass(frozen=True)
class Rows:
    cells: pl.DataFrame
    """`row`, and the shape's columns as text, with null for an empty cell."""
    unreadable: dict[int, str]
    block: Block
    header: Header
    extents: dict[int, int]
    """The number of lines in each row that has several."""

    def reject(self, source: str, row: int, reason: str) -> Reject:
        payload = b"\n".join(self.block.lines[row : row + self.extents.get(row, 1)])
        return Reject(source, self.block.first + row, reason, payload[: MAX_LINE_BYTES + 1], self.header.text)


def opening(block: Block) -> list[tuple[int, str]]:
    """The first lines that are not empty, with their numbers."""
    numbered = ((number, line) for number, line in enumerate(block.lines, block.first) if line.strip(b" \t,;"))
    return [
        (n, line[:10_000].decode(errors="replace"))
        for _, (n, line) in zip(range(HEADER_WITHIN), numbered, strict=False)
    ]


def find_header(block: Block, shapes: Iterable[Shape]) -> Header | None:
    """The first line that names all the required columns of a shape. Earlier shapes are preferred."""
    for number, text in opening(block):
        for separator in ",;\t| ":
            cells = next(csv.reader([text.strip(" ")], delimiter=separator, skipinitialspace=True))
            cells = [cell.strip().lower() for cell in cells]
            for shape in shapes:
                known = (*shape.required, *shape.optional)
                # Words between spaces are more likely a title than a header, unless each is a column.
                if set(shape.required) <= set(cells) and (separator != " " or set(cells) <= set(known)):
                    return Header(shape, number, text, separator, cells)
    return None


def rows(blocks: Iterable[Block], header: Header) -> Iterator[Rows]:
    carried = Block(header.line + 1, [])
    for block in chain(blocks, [None]):
        fresh = block.lines[max(0, carried.first - block.first) :] if block else []
        joined = Block(carried.first, carried.lines + fresh)
        if joined.lines:
            found, used = _split(joined, header, more_to_come=block is not None)
            carried = Block(joined.first + used, joined.lines[used:])
            yield found


def _split(block: Block, header: Header, more_to_come: bool) -> tuple[Rows, int]:
    """Lines with no quotation mark, which are most, are split a column at a time."""
    lines, unreadable = _decoded(block.lines)
    table = lines.to_frame("line").with_row_index("row").with_columns(pl.col("row").cast(pl.Int64))
    has_quote = pl.col("line").str.contains('"', literal=True)
    quoted, extents, used = _quoted_rows(lines, table.filter(has_quote)["row"], header, more_to_come, unreadable)
    inner = [row + line for row, extent in extents.items() for line in range(1, extent)]
    plain = table.head(used).filter(~has_quote, ~pl.col("row").is_in(inner))
    line = pl.col("line").str.strip_chars().str.replace_all(" +", " ") if header.separator == " " else pl.col("line")
    plain = plain.filter(pl.col("line").str.contains(rf"[^\s{header.separator}]"))
    plain = plain.select("row", cells=line.str.split(header.separator))

    columns, width = header.columns, len(header.cells)
    least = max(columns.values()) + 1
    size = pl.col("cells").list.len()
    for row, cells in plain.filter(size != width).iter_rows():
        if not _fits(cells, least, width):
            unreadable[row] = f"expected {width} cells but found {len(cells)}"
    plain = plain.filter(~pl.col("row").is_in(list(unreadable)))
    found = plain.select("row", **{name: pl.col("cells").list.get(place) for name, place in columns.items()})
    if quoted:
        cells = {name: [row[place] for row in quoted.values()] for name, place in columns.items()}
        found = pl.concat([found, pl.DataFrame({"row": list(quoted), **cells}, schema=found.schema)]).sort("row")

    found = found.with_columns(_tidy(found[name].str.strip_chars()) for name in columns)
    is_empty = pl.all_horizontal(pl.col(*columns).is_null())
    header_again = pl.all_horizontal(pl.col(name).str.to_lowercase().eq_missing(name) for name in columns)
    first, *_ = columns
    if found[first].has_nulls() or found[first].str.contains(f"(?i)^{first}$").any():
        found = found.filter(~is_empty, ~header_again)
    return Rows(found, {row: why for row, why in unreadable.items() if row < used}, block, header, extents), used


def _tidy(cells: pl.Series) -> pl.Series:
    if cells.str.starts_with("'").any():
        cells = cells.str.replace(f"^'({FORMULA[1:]})", "$1")
    return cells.replace("", None)


def _fits(cells: list[str], least: int, width: int) -> bool:
    return len(cells) >= least and not "".join(cells[width:]).strip()


def _decoded(lines: list[bytes]) -> tuple[pl.Series, dict[int, str]]:
    raw = pl.Series(lines, dtype=pl.Binary)
    unreadable = dict.fromkeys((raw.bin.size() > MAX_LINE_BYTES).arg_true(), TOO_LONG)
    if not is_text(b"\n".join(lines)):
        unreadable = {row: NOT_TEXT for row, line in enumerate(lines) if not is_text(line)} | unreadable
    if unreadable:
        raw = pl.Series([b"" if row in unreadable else line for row, line in enumerate(lines)])
    return raw.cast(pl.String), unreadable


def _quoted_rows(
    lines: pl.Series, starts: pl.Series, header: Header, more_to_come: bool, unreadable: dict[int, str]
) -> tuple[dict[int, list[str]], dict[int, int], int]:
    """The rows that start at these lines, how many lines the longer ones take, and where an unfinished one starts.

    A quotation that does not close properly spoils its own line only: the next line is read afresh.
    """
    texts = (lines + "\n").to_list() if len(starts) else []
    least, width = max(header.columns.values()) + 1, len(header.cells)
    padding = re.compile(rf'" +(?=[{header.separator}\n])')
    found: dict[int, list[str]] = {}
    extents: dict[int, int] = {}
    end = 0
    feed = _Feed(texts)
    read = partial(csv.reader, delimiter=header.separator, skipinitialspace=True, strict=True)
    reader = read(feed)
    for row in starts:
        if row < end:
            continue
        feed.start = feed.row = row
        cells = _next_row(reader)
        if cells is None and feed.row > len(texts) and more_to_come:
            return found, extents, row
        if cells is not None and _fits(cells, least, width) and not unreadable.keys() & range(row, feed.row):
            end = feed.row
            if end > row + 1:
                extents[row] = end - row
        elif cells is None or feed.row > row + 1:
            # Spaces may follow a closing mark, and a writer that never quotes leaves pairs of marks in its text.
            cells = _next_row(read([padding.sub('"', texts[row])]))
            if cells is None and texts[row].count('"') % 2 == 0:
                cells = texts[row].split(header.separator)
        if cells is None:
            unreadable[row] = "a quotation mark is not closed"
        elif not _fits(cells, least, width):
            unreadable[row] = f"expected {width} cells but found {len(cells)}"
        else:
            found[row] = cells
    return found, extents, len(lines)


def _next_row(reader: Iterator[list[str]]) -> list[str] | None:
    try:
        return next(reader, None)
    except csv.Error:
        return None


class _Feed:
    """Lines for a csv reader, from wherever `row` is set. It has run out once `row` is past their number."""

    _MAX_LINES = 1_000

    def __init__(self, lines: list[str]) -> None:
        self._lines = lines
        self.start = self.row = 0

    def __iter__(self) -> "_Feed":
        return self

    def __next__(self) -> str:
        self.row += 1
        if self.row > len(self._lines) or self.row - self.start > self._MAX_LINES:
            raise StopIteration
        return self._lines[self.row - 1]
