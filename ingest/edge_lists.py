"""Read edge lists for walks and embeddings, and bare lists of ids.

These are read whole, so a bad line refuses the file.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from graphstore.runtime.errors import EnwalkError
from ingest import ids, labels
from ingest.files import sources, tables
from ingest.files.headers import Header, Shape, find_header, find_number_pairs
from ingest.files.lines import Block, blocks, first_block
from ingest.formats.shapes import ACCOUNT_LIST, EDGES, FOLLOWS


@dataclass(frozen=True)
class EdgeList:
    """An edge list has the columns source, target and perhaps weight, and knows whether its edges are follows."""

    edges: pl.DataFrame
    are_follows: bool


def read_edges(path: Path) -> EdgeList:
    """Read an edge list that has a header, or two or three bare numbers on each line."""
    expected = "the columns source,target or source,target,weight or follower,followed"
    edges, shape = read_table(path, (EDGES, FOLLOWS), expected, _bare_edges)
    if edges.is_empty():
        raise EnwalkError(f"{path} has no edges.")
    edges = edges.rename({"follower": "source", "followed": "target"}, strict=False)
    if "weight" in edges.columns:
        text = edges["weight"]
        # 1,500 may be one and a half or fifteen hundred; any other single comma is a decimal one.
        ambiguous = text.str.contains(r"^[1-9]\d{0,2},\d{3}$")
        weight = text.str.replace(",", ".").cast(pl.Float64, strict=False)
        decimal_commas = (text.str.contains(",") & ~ambiguous).any()
        invalid = ~(weight.is_finite() & (weight >= 0) & (decimal_commas | ~ambiguous)).fill_null(False)
        for line, value in edges.filter(invalid).select("line", "weight").head(1).iter_rows():
            raise EnwalkError(
                f'{path}, line {line}: a weight must be a finite number, 0 or more, such as 1.5, but it is "{value or ""}".'
            )
        edges = edges.with_columns(weight=weight)
    return EdgeList(edges.drop("line", "time", strict=False), shape is FOLLOWS)


def read_ids(path: Path, label: str) -> pl.Series:
    """Read accounts that are all to get one label, from a file with one id a line or a table with a column of them."""
    shape = replace(ACCOUNT_LIST, optional=("label",))
    rows, _ = read_table(path, [shape], "ids", lambda block: Header(["account"], block.first - 1, shape=shape))
    if "label" in rows.columns:
        for line, other in rows.filter(labels.normalise(pl.col("label")) != label).select("line", "label").iter_rows():
            raise EnwalkError(f'{path}, line {line}: the label is "{other}"; give a table of labels to enwalk ingest.')
    return repair_account_ids(path, rows.filter(~pl.col("account").str.starts_with("# ")))["account"]


def read_table(
    path: Path, shapes: Iterable[Shape], expected: str, fallback: Callable[[Block], Header | None] = lambda _: None
) -> tuple[pl.DataFrame, Shape]:
    """Return all rows of a table, each with its `line`, and the table's shape.

    The table is refused at the first row that is broken or lacks a required field.
    `fallback` makes the header for a table that has no header line. `expected` describes the shapes in the error.
    """
    source = sources.open_source(path)
    first = first_block(source)
    header = find_header(first, shapes) or fallback(first)
    if header is None:
        raise first.unrecognised(path, expected)
    frames = [pl.DataFrame(schema={"line": pl.Int64, **dict.fromkeys(header.columns, pl.String)})]
    for part in tables.split_rows(blocks(source.text()), header):
        faults = dict(part.unreadable)
        for name in header.shape.required:
            faults |= dict.fromkeys(part.cells.filter(pl.col(name).is_null())["row"].head(1), f"{name} is missing")
        if faults:
            raise EnwalkError(f"{path}, line {part.block.first + min(faults)}: {faults[min(faults)]}.")
        frames.append(part.cells.select((pl.col("row") + part.block.first).alias("line"), *header.columns))
    return pl.concat(frames), header.shape


def repair_account_ids(path: Path, rows: pl.DataFrame) -> pl.DataFrame:
    """Repair the column `account` as an ingest would, and refuse the file at the first id that it would reject."""
    rows, faults = ids.IdColumns().repair(rows.rename({"line": "row"}))
    if faults:
        raise EnwalkError(f"{path}, line {min(faults)}: {faults[min(faults)]}.")
    return rows.rename({"row": "line"})


def _bare_edges(block: Block) -> Header | None:
    """Return a header for lines of a source, a target and perhaps a weight, as graph collections publish them."""
    header = find_number_pairs(block)
    return header and replace(header, shape=EDGES, titles=["source", "target", "weight"][: len(header.titles)])
