"""A file as blocks of lines, in bounded memory."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from graphstore.runtime.errors import EnwalkError
from ingest.files import sources

MAX_LINE_BYTES = 2**20
TOO_LONG = "the line is over 1 MiB"
NOT_TEXT = "not UTF-8 text"


@dataclass(frozen=True)
class Block:
    first: int
    """The number of its first line, from 1."""
    lines: list[bytes]
    """Without their line ends. One past the limit may be cut, but is still past it."""


def blocks(chunks: Iterable[bytes], limit: int = MAX_LINE_BYTES) -> Iterator[Block]:
    first, rest = 1, b""
    for chunk in chunks:
        text = rest + chunk
        # The last line may go on, and a carriage return may be half of a line end.
        whole = max(text.rfind(b"\n"), text.rfind(b"\r", 0, -1)) + 1
        lines, rest = text[:whole].splitlines(), text[whole:]
        if len(rest) > limit + 2:
            rest = rest[: limit + 1] + rest[-1:]
        if lines:
            yield Block(first, lines)
            first += len(lines)
    if rest:
        yield Block(first, rest.splitlines())


def decoded(lines: list[bytes]) -> tuple[pl.Series, dict[int, str]]:
    """The lines as text, and why some of them had to be left empty."""
    raw = pl.Series(lines, dtype=pl.Binary)
    unreadable = dict.fromkeys((raw.bin.size() > MAX_LINE_BYTES).arg_true(), TOO_LONG)
    if not is_text(b"\n".join(lines)):
        unreadable = {row: NOT_TEXT for row, line in enumerate(lines) if not is_text(line)} | unreadable
    if unreadable:
        raw = pl.Series([b"" if row in unreadable else line for row, line in enumerate(lines)])
    return raw.cast(pl.String), unreadable


def is_text(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def text_lines(path: Path) -> Iterator[str]:
    """The lines of a list that is of no use unless all of it can be read."""
    for block in blocks(sources.file(path).text()):
        for number, line in enumerate(block.lines, block.first):
            if not is_text(line):
                raise EnwalkError(f"{path}, line {number}: this is {NOT_TEXT}; save the file as UTF-8.")
            yield line.decode()
