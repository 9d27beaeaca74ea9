"""A file, plain or gzip, as blocks of lines, in bounded memory."""

import gzip
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from graphstore.errors import EnwalkError
from graphstore.progress import Advance, unheard

MAX_LINE_BYTES = 2**20
TOO_LONG = "the line is over 1 MiB"
NOT_TEXT = "not UTF-8 text"

_BLOCK_BYTES = 2**22


@dataclass(frozen=True)
class Block:
    first: int
    """The number of its first line, from 1."""
    lines: list[bytes]
    """Without their line ends. One past the limit may be cut, but is still past it."""


def blocks(path: Path, advance: Advance = unheard) -> Iterator[Block]:
    """`advance` hears how many more bytes of the file have been read."""
    first, rest = 1, b""
    for chunk in _chunks(path, advance):
        text = rest + (chunk.removeprefix(BOM_UTF8) if first == 1 and not rest else chunk)
        # The last line may go on, and a carriage return may be half of a line end.
        whole = max(text.rfind(b"\n"), text.rfind(b"\r", 0, -1)) + 1
        lines, rest = text[:whole].splitlines(), text[whole:]
        if len(rest) > MAX_LINE_BYTES + 2:
            rest = rest[: MAX_LINE_BYTES + 1] + rest[-1:]
        if lines:
            yield Block(first, lines)
            first += len(lines)
    if rest:
        yield Block(first, rest.splitlines())


def is_text(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def text_lines(path: Path) -> Iterator[str]:
    """The lines of a list that is of no use unless all of it can be read."""
    for block in blocks(path):
        for number, line in enumerate(block.lines, block.first):
            if not is_text(line):
                raise EnwalkError(f"{path}, line {number}: this is {NOT_TEXT}; save the file as UTF-8.")
            yield line.decode()


def _chunks(path: Path, advance: Advance) -> Iterator[bytes]:
    gathered = bytearray()
    try:
        with path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
            reported = 0
            while piece := stream.read1(_BLOCK_BYTES):
                gathered += piece
                if len(gathered) >= _BLOCK_BYTES:
                    position = file.tell() if file.seekable() else reported + len(gathered)
                    advance(position - reported)
                    yield bytes(gathered)
                    gathered, reported = bytearray(), position
            yield bytes(gathered)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        yield bytes(gathered[: gathered.rfind(b"\n") + 1])
        raise EnwalkError(f"{path} is a damaged or unfinished gzip file: {error}.") from error
    except OSError as error:
        raise EnwalkError(f"{path} cannot be read: {error.strerror}.") from error
