"""Split a file into blocks of lines, in bounded memory."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import polars as pl

from graphstore.runtime.errors import EnwalkError
from ingest.files import sources

MAX_LINE_BYTES = 2**20
OPENING_LINES = 30
"""A file's format and header must show within this many lines that are not empty."""
TOO_LONG = "the line is over 1 MiB"
NOT_TEXT = "not UTF-8 text"


@dataclass(frozen=True)
class Block:
    """A block is a run of consecutive lines of a file."""

    first: int
    """The number of its first line, counted from 1."""
    lines: list[bytes]
    """The lines without their line ends. One that is over the limit may be truncated, but is then still over it."""

    def opening_lines(self) -> list[tuple[int, str]]:
        """Return the number and the text of the first lines that are not empty."""
        numbered = ((number, line) for number, line in enumerate(self.lines, self.first) if line.strip(b" \t,;"))
        return [(number, line[:10_000].decode(errors="replace")) for number, line in islice(numbered, OPENING_LINES)]

    def decode(self) -> tuple[pl.DataFrame, dict[int, str]]:
        """Return each `row`, from 0, with its `line` as text, and the reason for each row that had to be left empty."""
        raw = pl.Series("line", self.lines, dtype=pl.Binary)
        unreadable = dict.fromkeys((raw.bin.size() > MAX_LINE_BYTES).arg_true(), TOO_LONG)
        if not is_text(b"\n".join(self.lines)):
            unreadable = {row: NOT_TEXT for row, line in enumerate(self.lines) if not is_text(line)} | unreadable
        if unreadable:
            raw = pl.Series("line", [b"" if row in unreadable else line for row, line in enumerate(self.lines)])
        return raw.to_frame().with_row_index("row").cast({"row": pl.Int64, "line": pl.String}), unreadable

    def unrecognised(self, file: object, expected: str, advice: str = "") -> sources.Unrecognised:
        """Return the error for a file that starts with this block, and not with what was expected."""
        number, line = self.opening_lines()[0]
        if "\0" in line or "\ufffd" in line:
            return sources.Unrecognised(f"{file} is not text: expected {expected}.")
        message = f'{file}, line {number}: expected {expected}, but found "{line[:80]}". {advice}'
        return sources.Unrecognised(message.strip())


def blocks(chunks: Iterable[bytes], max_line_bytes: int = MAX_LINE_BYTES) -> Iterator[Block]:
    """Yield the complete lines of each chunk as a block. Any of the usual line ends may be used."""
    first, rest = 1, b""
    for chunk in chunks:
        text = rest + chunk
        # The last line may go on in the next chunk, and a final carriage return may be half of a line end.
        end = max(text.rfind(b"\n"), text.rfind(b"\r", 0, -1)) + 1
        lines, rest = text[:end].splitlines(), text[end:]
        if len(rest) > max_line_bytes + 2:
            rest = rest[: max_line_bytes + 1] + rest[-1:]
        if lines:
            yield Block(first, lines)
            first += len(lines)
    if rest:
        yield Block(first, rest.splitlines())


def first_block(source: sources.Source) -> Block:
    """Return the first block of a source that has any text, and refuse a source that has none."""
    for block in blocks(source.peek()):
        if block.opening_lines():
            return block
    raise sources.Unrecognised(f"{source} is empty.")


def is_text(data: bytes) -> bool:
    """Tell whether bytes are valid UTF-8."""
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def text_lines(path: Path) -> Iterator[str]:
    """Yield the lines of a file as text, and refuse the file at the first line that is not text."""
    for block in blocks(sources.open_source(path).text()):
        for number, line in enumerate(block.lines, block.first):
            if not is_text(line):
                raise EnwalkError(f"{path}, line {number}: this is {NOT_TEXT}; save the file as UTF-8.")
            yield line.decode()
