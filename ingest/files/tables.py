"""Delimited text as people save it: any common separator, titles above the header, empty rows, broken rows."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path

import polars as pl

from graphstore.batch import Reject
from ingest.files import column_names, scrubbing
from ingest.files.lines import MAX_LINE_BYTES, Block, blocks, decoded
from ingest.files.sources import Source, Unrecognised

HEADER_WITHIN = 30
"""The header is among this many lines that are not empty."""

FORMULA = r"^'*[=+\-@\t\r]"
"""A spreadsheet may run a cell that starts so. Writers put an apostrophe before it, and readers take one away."""

_SEPARATORS = ",;\t| "
_TOTALS = re.compile(rb"""(?x) [\s,;|]* "? (?: (?:Grand[ ]|Sub-?)[Tt]otal | Totals? | (?:GRAND[ ]|SUB)?TOTALS? | Sum | SUM
    | Average | Summe | Gesamt | Totale | Totaal ) :? "? (?: [\s,;|] [\s\d,;|."%+-]* )?""")
_FIGURES = ("time", "created", "followers", "following", "label")
_IDS = ("id", "account", "follower", "followed", "source", "target")
_UNQUOTED = "if the table quotes no cells, give --unquoted"
_NOT_CLOSED = f"a quotation mark is not closed; {_UNQUOTED}"
_STRAY_QUOTE = "a quotation mark opens a cell that takes in the next"

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))


@dataclass(frozen=True)
class Shape:
    """A kind of table, known by the columns in its header."""

    name: str
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    on_request: tuple[str, ...] = ()
    """The fields that are read only if the user maps a column to them."""
    usual_names: column_names.UsualNames = field(default_factory=dict)


@dataclass(frozen=True)
class Header:
    shape: Shape
    line: int
    text: str
    separator: str
    cells: list[str]
    mapped: Mapping[str, int] = field(default_factory=dict)
    """The columns that the user has named, and their places."""
    titles: list[str] = field(default_factory=list)
    """The cells as they were written, if the table has a header line."""
    quoted: bool = True
    """False if quotation marks are text like any other."""

    @cached_property
    def columns(self) -> Mapping[str, int]:
        """The place of each field's column: the one that the user named, or else has our name, or else a usual one."""
        names = (*self.shape.required, *self.shape.optional)
        mapped = {name: at for name, at in self.mapped.items() if name in (*names, *self.shape.on_request)}
        own = {name: self.cells.index(name) for name in names if name in self.cells}
        found = {name: at for name, at in own.items() if at not in mapped.values()} | mapped
        for name in names:
            if name not in found:
                at = column_names.find(name, self.shape.usual_names, self.cells, set(found.values()))
                found |= {} if at is None else {name: at}
        return found

    @property
    def ignored(self) -> list[str]:
        """The titles of the columns that are not read. Empty ones at the end are only separators left over."""
        titles = self.titles or self.cells
        return [
            title or f"number {at + 1} (no title)"
            for at, title in enumerate(titles)
            if at not in self.columns.values() and (title or any(titles[at:]))
        ]

    @property
    def names(self) -> dict[str, str]:
        """The table's own name for each column that is read."""
        return {name: self.cells[at] for name, at in self.columns.items()}


@dataclass(frozen=True)
class Rows:
    cells: pl.DataFrame
    """`row`, and the shape's columns as text, with null for an empty cell."""
    unreadable: dict[int, str]
    block: Block
    header: Header
    extents: dict[int, int]
    """The number of lines in each row that has several."""
    totals: int = 0
    """How many rows under the table were left out, since they only sum it up."""

    def reject(self, source: str, row: int, reason: str, options: str | None = None) -> Reject:
        text = b"\n".join(self.block.lines[row : row + self.extents.get(row, 1)])[: MAX_LINE_BYTES + 1]
        written = text.decode(errors="surrogateescape")
        if reason.startswith(_STRAY_QUOTE):
            scrubbed = "\n".join(_scrubbed_as_broken(line, self.header) for line in written.split("\n"))
        else:
            scrubbed = _scrubbed(written, self.header)
        payload = scrubbed.encode(errors="surrogateescape")
        reason = scrubbing.without_addresses(reason)
        return Reject(source, self.block.first + row, reason, payload, self.header.text, options)


def first_block(source: Source) -> Block:
    """The first that has text."""
    for block in blocks(source.peek()):
        if opening(block):
            return block
    raise Unrecognised(f"{source} is empty.")


def unrecognised(source: Source | Path, first: Block, expected: str, advice: str = "") -> Unrecognised:
    number, line = opening(first)[0]
    if "\0" in line or "\ufffd" in line:
        return Unrecognised(f"{source} is not text: expected {expected}.")
    return Unrecognised(f'{source}, line {number}: expected {expected}, but found "{line[:80]}". {advice}'.strip())


def opening(block: Block) -> list[tuple[int, str]]:
    """The first lines that are not empty, with their numbers."""
    numbered = ((number, line) for number, line in enumerate(block.lines, block.first) if line.strip(b" \t,;"))
    return [
        (n, line[:10_000].decode(errors="replace"))
        for _, (n, line) in zip(range(HEADER_WITHIN), numbered, strict=False)
    ]


def find_header(block: Block, shapes: Iterable[Shape], names: Mapping[str, str] | None = None) -> Header | None:
    """The first line that names all the required columns of a shape. Earlier shapes are preferred.

    `names` gives the table's own name for some of our columns.
    """
    for number, text in opening(block):
        for separator in _SEPARATORS:
            if header := header_of(_cells(text, separator), shapes, names, number, text, separator):
                return header
    return None


def header_of(
    cells: list[str],
    shapes: Iterable[Shape],
    names: Mapping[str, str] | None,
    line: int = 0,
    text: str = "",
    separator: str = ",",
) -> Header | None:
    titles = [cell.strip() for cell in cells]
    cells = [title.lower() for title in titles]
    mapped = {ours: cells.index(theirs.lower()) for ours, theirs in (names or {}).items() if theirs.lower() in cells}
    for shape in shapes:
        header = Header(shape, line, text, separator, cells, mapped, titles)
        columns = header.columns
        # Words between spaces are more likely a title than a header, unless each is a column.
        is_title = separator == " " and len(set(columns.values())) < len(cells) and not "".join(cells).isdigit()
        if columns.keys() >= set(shape.required) and not is_title:
            return header
    return None


def numbered(block: Block) -> tuple[Header, list[list[str]]]:
    """For a table that has no header: one that numbers its columns from 1, and its first rows under any comments."""
    lines = [(number, text) for number, text in opening(block) if not text.startswith(("#", "%"))] or opening(block)
    separator = next((mark for mark in "\t;,|" if all(mark in text for _, text in lines[:2])), " ")
    first = [[cell.strip() for cell in _cells(text, separator)] for _, text in lines]
    cells = [str(number) for number in range(1, len(first[0]) + 1)]
    return Header(Shape("", ()), lines[0][0] - 1, separator.join(cells), separator, cells), first


def bare_numbers(block: Block) -> Header | None:
    """Two or three numbers a line with no header, under any comments: how graph collections publish edge lists."""
    header, (cells, *_) = numbered(block)
    return header if len(cells) in (2, 3) and cells[0].isdigit() and cells[1].isdigit() else None


def rows(blocks: Iterable[Block], header: Header) -> Iterator[Rows]:
    carried = Block(header.line + 1, [])
    for block in chain(blocks, [None]):
        fresh = block.lines[max(0, carried.first - block.first) :] if block else []
        lines = carried.lines + fresh
        if lines:
            # What looks like totals waits, to see whether the table goes on below.
            end, totals = _above_totals(lines)
            found, used = _split(Block(carried.first, lines[:end]), header, more_to_come=block is not None)
            carried = Block(carried.first + used, lines[used:])
            yield replace(found, totals=0 if block else totals)


def _cells(text: str, separator: str) -> list[str]:
    return next(csv.reader([text.strip(" ")], delimiter=separator, skipinitialspace=True))


def _above_totals(lines: list[bytes]) -> tuple[int, int]:
    """Where the last rows begin that have only a word such as "Total" and numbers, and how many those are."""
    end, totals = len(lines), 0
    for row in range(len(lines) - 1, max(-1, len(lines) - 1 - HEADER_WITHIN), -1):
        if _TOTALS.fullmatch(lines[row]):
            end, totals = row, totals + 1
        elif lines[row].strip(b" \t,;|"):
            break
    return end, totals


def _scrubbed(text: str, header: Header) -> str:
    """A sound row keeps only the cells that are read."""
    columns, width = header.columns, len(header.cells)
    reader = csv.reader([text], delimiter=header.separator, skipinitialspace=True, strict=True)
    cells = _next_row(reader) if header.quoted else text.split(header.separator)
    if cells is None or not _fits(cells, max(columns.values()) + 1, width):
        return _scrubbed_as_broken(text, header)
    read = {at: scrubbing.without_addresses(cells[at]) for at in columns.values()}
    read |= {at: cells[at] for name, at in columns.items() if name not in _FIGURES}
    kept, written = [read.get(at, "") for at in range(len(cells))], io.StringIO()
    if not header.quoted:
        return header.separator.join(kept)
    csv.writer(written, delimiter=header.separator).writerow(kept)
    return text if kept == cells else written.getvalue().removesuffix("\r\n")


def _scrubbed_as_broken(line: str, header: Header) -> str:
    return header.separator.join(scrubbing.scrubbed_cells(line.split(header.separator), header.titles or header.cells))


def _split(block: Block, header: Header, more_to_come: bool) -> tuple[Rows, int]:
    """Lines with no quotation mark, which are most, are split a column at a time."""
    lines, unreadable = decoded(block.lines)
    table = lines.to_frame("line").with_row_index("row").with_columns(pl.col("row").cast(pl.Int64))
    has_quote = pl.col("line").str.contains('"', literal=True) & header.quoted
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
    header_again = pl.all_horizontal(
        pl.col(name).str.to_lowercase().eq_missing(header.cells[at]) for name, at in columns.items()
    )
    first, *_ = columns
    if found[first].has_nulls():
        found = found.filter(~is_empty)
    title = header.cells[columns[first]]
    if not title.isdigit() and found[first].str.contains(f"(?i)^{pl.escape_regex(title)}$").any():
        found = found.filter(~header_again)
    return Rows(found, {row: why for row, why in unreadable.items() if row < used}, block, header, extents), used


def _tidy(cells: pl.Series) -> pl.Series:
    if cells.str.starts_with("'").any():
        cells = cells.str.replace(f"^'({FORMULA[1:]})", "$1")
    return cells.replace("", None)


def _fits(cells: list[str], least: int, width: int) -> bool:
    return len(cells) >= least and not "".join(cells[width:]).strip()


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
                if _look_like_rows(texts[row:end], header):
                    # To read them as rows would be a guess too, and would let a post's text pose as others' rows.
                    unreadable[row] = f"{_STRAY_QUOTE} {end - row - 1:,} line(s), which look like rows; {_UNQUOTED}"
                    continue
        elif cells is None or feed.row > row + 1:
            # Spaces may follow a closing mark, and a writer that never quotes leaves pairs of marks in its text.
            cells = _next_row(read([padding.sub('"', texts[row])]))
            if cells is None and texts[row].count('"') % 2 == 0:
                cells = texts[row].split(header.separator)
        if cells is None:
            unreadable[row] = _NOT_CLOSED
        elif not _fits(cells, least, width):
            unreadable[row] = f"expected {width} cells but found {len(cells)}"
        else:
            found[row] = cells
    return found, extents, len(lines)


def _look_like_rows(lines: list[str], header: Header) -> bool:
    """Tell whether the lines of one quoted row are more likely rows of their own, with a stray mark in two of them."""
    first, *others = (line.rstrip("\n").split(header.separator) for line in lines if line.strip())
    width, places = len(header.cells), sorted(at for name, at in header.columns.items() if name in _IDS)

    def outline(cells: list[str]) -> list[object]:
        """Prose has commas too, but what lies between them does not look like the first line's ids."""
        ids = [cells[at].strip('"') for at in places]
        return [(id.isdigit(), " " in id.strip(), id.startswith(" "), bool(id)) for id in ids]

    if len(first) < width or not others:
        return False
    whole = [cells for cells in others if len(cells) >= width]
    alike = whole if header.separator == "\t" else [cells for cells in whole if outline(cells) == outline(first)]
    return 2 * len(alike) >= len(others)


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
