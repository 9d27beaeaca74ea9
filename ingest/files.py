"""Files of events, recognised by their content."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from os import PathLike
from pathlib import Path

import polars as pl

from graphstore.batch import Reject
from graphstore.errors import EnwalkError
from graphstore.progress import Advance, unheard
from ingest import jsonl, tables
from ingest.events import Unchecked
from ingest.lines import MAX_LINE_BYTES, Block, blocks
from ingest.tables import Shape

FOLLOWS = Shape("follow", ("follower", "followed"), ("time",))
SHAPES = (
    FOLLOWS,
    Shape("tweet", ("id", "account", "text"), ("time",)),
    *(
        Shape("profile", ("account", one), ("time", "handle", "created", "followers", "following", "label"))
        for one in ("handle", "created", "followers", "following")
    ),
    Shape("label", ("account", "label"), ("time", "source")),
)
EDGES = Shape("edge", ("source", "target"), ("weight",))

_EXPECTED = (
    "JSON lines, or a table with the columns follower,followed or account,label or id,account,time,text "
    "or account,handle,created,followers,following"
)


def recognised(files: Iterable[str | PathLike[str]]) -> list[Path]:
    """Refuse now, before anything is stored or sent, any file that `read` would refuse."""
    paths = [Path(file) for file in files]
    for path in paths:
        if path.is_file() or path.is_dir() or not path.exists():  # a pipe can be read only once
            read(path)
    return paths


def read(path: Path, advance: Advance = unheard) -> Iterator[Unchecked]:
    """A file that is of no known kind is refused by this call itself, before anything is read from the result."""
    first, every = opened(path, advance)
    source = str(path.absolute()).encode(errors="replace").decode()
    header = tables.find_header(first, (*SHAPES, EDGES))
    objects = [number for number, line in tables.opening(first) if line.lstrip().startswith("{")]
    if objects and (header is None or objects[0] <= header.line):
        return (_json_lines(block, source) for block in every)
    if header is None:
        raise unrecognised(path, first, _EXPECTED)
    if header.shape is EDGES:
        raise EnwalkError(
            f"{path}, line {header.line}: source,target does not say who follows whom; "
            "name the columns follower,followed, or give the file to enwalk embed."
        )
    return table_events(every, header, source)


def opened(path: Path, advance: Advance = unheard) -> tuple[Block, Iterator[Block]]:
    """The file's first block that has text, and all its blocks from that one on."""
    every = blocks(path, advance)
    for first in every:
        if tables.opening(first):
            return first, chain([first], every)
    raise EnwalkError(f"{path} is empty.")


def unrecognised(path: Path, first: Block, expected: str) -> EnwalkError:
    number, line = tables.opening(first)[0]
    if "\0" in line or "\ufffd" in line:
        return EnwalkError(f"{path} is not UTF-8 text: expected {expected}.")
    return EnwalkError(f'{path}, line {number}: expected {expected}, but found "{line[:80]}".')


def table_events(every: Iterable[Block], header: tables.Header, source: str) -> Iterator[Unchecked]:
    names = {"follower": "account", "followed": "target"}
    for rows in tables.rows(every, header):
        events = rows.cells.rename(names, strict=False).with_columns(type=pl.lit(header.shape.name))
        yield Unchecked(events, partial(rows.reject, source), rows.unreadable)
        if header.shape.name == "profile" and "label" in events:
            labels = events.select("row", "account", "label", type=pl.lit("label")).drop_nulls()
            yield Unchecked(labels, partial(rows.reject, source))


def _json_lines(block: Block, source: str) -> Unchecked:
    def reject(row: int, reason: str) -> Reject:
        return Reject(source, block.first + row, reason, block.lines[row][: MAX_LINE_BYTES + 1])

    found = jsonl.read(block.lines, reject)
    return replace(found, unreadable={row: why for row, why in found.unreadable.items() if block.lines[row].strip()})
