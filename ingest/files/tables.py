"""Split delimited text into rows, as people save it: with empty rows, repeated headers, totals and broken rows.

Lines without a quotation mark, which are most, are split by polars a column at a time. The others go through Python's
csv module, since a quoted cell may hold separators and line ends. A *row* is numbered by the index of its first line in
its block.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import polars as pl

from graphstore.batch import Reject
from ingest.files import scrubbing
from ingest.files.headers import Header
from ingest.files.lines import MAX_LINE_BYTES, OPENING_LINES, Block

FORMULA = r"^'*[=+\-@\t\r]"
"""A spreadsheet may run a cell that starts like this. Writers put an apostrophe before it, and readers remove one."""

_MAX_ROW_LINES = 1_000
_TOTALS = re.compile(rb"""(?x) [\s,;|]* "? (?: (?:Grand[ ]|Sub-?)[Tt]otal | Totals? | (?:GRAND[ ]|SUB)?TOTALS? | Sum | SUM
    | Average | Summe | Gesamt | Totale | Totaal ) :? "? (?: [\s,;|] [\s\d,;|."%+-]* )?""")
_SCRUBBED_FIELDS = ("time", "created", "followers", "following", "label")
"""A valid cell of these fields holds no address, so a reject loses nothing if they are scrubbed."""
_ID_FIELDS = ("id", "account", "follower", "followed", "source", "target")
_ADVICE = "if the table quotes no cells, give --unquoted"
_STRAY_QUOTE = "a quotation mark opens a cell that takes in the next"

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))


@dataclass
class Rows:
    """Holds the rows that one block of a table was split into."""

    block: Block
    header: Header
    cells: pl.DataFrame
    """`row`, and a column of text for each field that is read, with null for an empty cell."""
    unreadable: dict[int, str]
    """The reason for each row that could not be split."""
    line_counts: dict[int, int]
    """The number of lines in each row that has several."""
    totals: int = 0
    """How many rows below the table were left out, since they only sum it up."""

    def reject(self, source: str, row: int, reason: str, options: str | None = None) -> Reject:
        """Return the reject for a row, with the header that a replay needs and without private data."""
        lines = self.block.lines[row : row + self.line_counts.get(row, 1)]
        text = b"\n".join(lines)[: MAX_LINE_BYTES + 1].decode(errors="surrogateescape")
        if reason.startswith(_STRAY_QUOTE):
            text = "\n".join(_scrub_broken_row(line, self.header) for line in text.split("\n"))
        else:
            text = _scrub_row(text, self.header)
        payload = text.encode(errors="surrogateescape")
        return Reject(source, self.block.first + row, scrubbing.scrub_text(reason), payload, self.header.text, options)


def split_rows(blocks: Iterable[Block], header: Header) -> Iterator[Rows]:
    """Split the lines below the header into rows, a block at a time."""
    pending = Block(header.line + 1, [])
    for block in chain(blocks, [None]):
        lines = pending.lines + (block.lines[max(0, pending.first - block.first) :] if block else [])
        if lines:
            # An unfinished row waits for the next block. So do apparent totals, in case the table goes on below them.
            end, totals = _find_totals(lines)
            part, used = _split_block(Block(pending.first, lines[:end]), header, is_last=block is None)
            part.totals = 0 if block else totals
            pending = Block(pending.first + used, lines[used:])
            yield part


def _find_totals(lines: list[bytes]) -> tuple[int, int]:
    """Return where the last rows begin that have only a word such as "Total" and numbers, and how many those are."""
    end, totals = len(lines), 0
    for row in reversed(range(len(lines))[-OPENING_LINES:]):
        if _TOTALS.fullmatch(lines[row]):
            end, totals = row, totals + 1
        elif lines[row].strip(b" \t,;|"):
            break
    return end, totals


def _split_block(block: Block, header: Header, is_last: bool) -> tuple[Rows, int]:
    """Return the rows of a block and how many of its lines they take. The other lines start an unfinished row."""
    lines, unreadable = block.decode()
    line, columns = pl.col("line"), header.columns
    has_quote = line.str.contains('"', literal=True) & header.quoted
    starts = lines.filter(has_quote)["row"]
    quoted, line_counts, used = _split_quoted(lines["line"], starts, header, is_last, unreadable)
    continuations = [row + offset for row, count in line_counts.items() for offset in range(1, count)]
    plain = lines.head(used).filter(~has_quote, ~pl.col("row").is_in(continuations))
    plain = plain.filter(line.str.contains(rf"[^\s{header.separator}]"))
    if header.separator == " ":
        line = line.str.strip_chars().str.replace_all(" +", " ")
    plain = plain.select("row", cells=line.str.split(header.separator))

    for row, row_cells in plain.filter(pl.col("cells").list.len() != len(header.titles)).iter_rows():
        if reason := _width_error(row_cells, header):
            unreadable[row] = reason
    plain = plain.filter(~pl.col("row").is_in(list(unreadable)))
    cells = plain.select("row", **{name: pl.col("cells").list.get(at) for name, at in columns.items()})
    if quoted:
        values = {name: [row[at] for row in quoted.values()] for name, at in columns.items()}
        cells = pl.concat([cells, pl.DataFrame({"row": list(quoted), **values}, schema=cells.schema)]).sort("row")

    cells = cells.with_columns(_clean_cells(cells[name]) for name in columns)
    unreadable = {row: reason for row, reason in unreadable.items() if row < used}
    return Rows(block, header, _drop_non_rows(cells, header), unreadable, line_counts), used


def _clean_cells(cells: pl.Series) -> pl.Series:
    """Remove the spaces around each cell and the apostrophe that escapes a formula, and make empty cells null."""
    cells = cells.str.strip_chars()
    if cells.str.starts_with("'").any():
        cells = cells.str.replace(f"^'({FORMULA[1:]})", "$1")
    return cells.replace("", None)


def _drop_non_rows(cells: pl.DataFrame, header: Header) -> pl.DataFrame:
    """Drop empty rows and repeated headers. One column is checked first, since most blocks have neither."""
    name, title = next(iter(header.names.items()))
    if cells[name].has_nulls():
        cells = cells.filter(pl.any_horizontal(pl.exclude("row").is_not_null()))
    if not title.isdigit() and cells[name].str.contains(f"(?i)^{pl.escape_regex(title)}$").any():
        is_title = (pl.col(name).str.to_lowercase().eq_missing(title) for name, title in header.names.items())
        cells = cells.filter(~pl.all_horizontal(is_title))
    return cells


def _width_error(cells: list[str], header: Header) -> str | None:
    """Return the reason to reject a row that lacks a column that is read, or has text past the last column."""
    width = len(header.titles)
    if len(cells) > max(header.columns.values()) and not "".join(cells[width:]).strip():
        return None
    return f"expected {width} cells but found {len(cells)}"


def _split_quoted(
    lines: pl.Series, starts: pl.Series, header: Header, is_last: bool, unreadable: dict[int, str]
) -> tuple[dict[int, list[str]], dict[int, int], int]:
    """Split the rows that start at the given lines, and add those that cannot be split to `unreadable`.

    Return the cells of each row, the number of lines of each row that has several, and where an unfinished row starts.
    A quotation that does not close properly spoils only its own line: the next line is read afresh.
    """
    # Only a quotation that is still open at the end of the block reaches the empty line that is added here.
    texts = [*(lines + "\n").to_list(), ""] if len(starts) else []
    dialect, padding = _dialect(header), re.compile(rf'" +(?=[{header.separator}\n])')
    quoted: dict[int, list[str]] = {}
    line_counts: dict[int, int] = {}
    end = 0
    for row in starts:
        if row < end:
            continue
        cells, stop = _parse_row(texts, row, dialect)
        if cells is None and stop == len(texts) and not is_last:
            return quoted, line_counts, row
        if cells is not None and stop > row + 1:
            if _width_error(cells, header) or unreadable.keys() & range(row, stop):
                cells = None
            else:
                end, line_counts[row] = stop, stop - row
                if _look_like_rows(texts[row:end], header):
                    # To read them as rows would be a guess too, and would let a post's text pose as others' rows.
                    unreadable[row] = f"{_STRAY_QUOTE} {end - row - 1:,} line(s), which look like rows; {_ADVICE}"
                    continue
        if cells is None:
            # Spaces may follow a closing quotation mark, and a writer that never quotes leaves pairs of them in text.
            cells, _ = _parse_row([padding.sub('"', texts[row])], 0, dialect)
            if cells is None and texts[row].count('"') % 2 == 0:
                cells = texts[row].split(header.separator)
        if cells is None:
            unreadable[row] = f"a quotation mark is not closed; {_ADVICE}"
        elif len(cells) != len(header.titles) and (reason := _width_error(cells, header)):
            unreadable[row] = reason
        else:
            quoted[row] = cells
    return quoted, line_counts, len(lines)


def _dialect(header: Header) -> Any:
    """Return the csv module's own dialect object, from which a reader is made much faster than from keywords."""
    return csv.reader([], delimiter=header.separator, skipinitialspace=True, strict=True).dialect


def _parse_row(lines: list[str], start: int, dialect: Any) -> tuple[list[str] | None, int]:
    """Return the cells of the row that starts at a line, or None if it is malformed, and the line after those read."""
    reader = csv.reader(map(lines.__getitem__, range(start, min(start + _MAX_ROW_LINES, len(lines)))), dialect)
    try:
        return next(reader), start + reader.line_num
    except csv.Error:
        return None, start + reader.line_num


def _look_like_rows(lines: list[str], header: Header) -> bool:
    """Tell whether the lines of one quoted row are more likely rows of their own, with a stray quote in two of them."""
    first, *others = (line.rstrip("\n").split(header.separator) for line in lines if line.strip())
    width, id_columns = len(header.titles), [at for name, at in header.columns.items() if name in _ID_FIELDS]

    def id_pattern(cells: list[str]) -> list[object]:
        """Describe the ids of a line. Prose has commas too, but what lies between them does not look like ids."""
        ids = [cells[at].strip('"') for at in id_columns]
        return [(id.isdigit(), " " in id.strip(), id.startswith(" "), bool(id)) for id in ids]

    if len(first) < width or not others:
        return False
    full = [cells for cells in others if len(cells) >= width]
    alike = full if header.separator == "\t" else [cells for cells in full if id_pattern(cells) == id_pattern(first)]
    return 2 * len(alike) >= len(others)


def _scrub_row(text: str, header: Header) -> str:
    """Return a row with only the cells that are read, or scrub it as a broken one if it cannot be split."""
    cells = _parse_row([text], 0, _dialect(header))[0] if header.quoted else text.split(header.separator)
    if cells is None or _width_error(cells, header):
        return _scrub_broken_row(text, header)
    read = {at: scrubbing.scrub_text(cells[at]) for at in header.columns.values()}
    read |= {at: cells[at] for name, at in header.columns.items() if name not in _SCRUBBED_FIELDS}
    scrubbed = [read.get(at, "") for at in range(len(cells))]
    if not header.quoted:
        return header.separator.join(scrubbed)
    output = io.StringIO()
    csv.writer(output, delimiter=header.separator).writerow(scrubbed)
    return text if scrubbed == cells else output.getvalue().removesuffix("\r\n")


def _scrub_broken_row(line: str, header: Header) -> str:
    return header.separator.join(scrubbing.scrub_cells(line.split(header.separator), header.titles))
