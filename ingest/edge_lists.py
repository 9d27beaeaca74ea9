"""Edge lists for walks and embeddings, and bare lists of ids. These are read whole, so a bad line refuses the file."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from graphstore.runtime.errors import EnwalkError
from ingest import labels
from ingest.files import column_names, tables
from ingest.files.lines import Block
from ingest.files.tables import Header, Shape
from ingest.formats.table import EDGES, FOLLOWS
from ingest.ids import IdColumns
from ingest.inputs import opened, unrecognised

_IDS = Shape("ids", ("account",), ("label",), usual_names={"account": (*column_names.ACCOUNT_IDS, "id")})


@dataclass(frozen=True)
class EdgeList:
    edges: pl.DataFrame
    """source, target and perhaps weight."""
    are_follows: bool


def read_edges(path: Path) -> EdgeList:
    first, every = opened(path)
    header = tables.find_header(first, (EDGES, FOLLOWS)) or _bare_numbers(first)
    if header is None:
        raise unrecognised(path, first, "the columns source,target or source,target,weight or follower,followed")
    edges = whole(path, tables.rows(every, header), header)
    if edges.is_empty():
        raise EnwalkError(f"{path} has no edges.")
    edges = edges.rename({"follower": "source", "followed": "target"}, strict=False)
    if "weight" in edges.columns:
        text = edges["weight"]
        # 1,500 may be one and a half or fifteen hundred; any other single comma is a decimal one.
        ambiguous = text.str.contains(r"^[1-9]\d{0,2},\d{3}$")
        weight = text.str.replace(",", ".").cast(pl.Float64, strict=False)
        decimal_commas = (text.str.contains(",") & ~ambiguous).any()
        wrong = ~(weight.is_finite() & (weight >= 0) & (decimal_commas | ~ambiguous)).fill_null(False)
        for line, value in edges.filter(wrong).select("line", "weight").head(1).iter_rows():
            raise EnwalkError(
                f'{path}, line {line}: a weight must be a finite number, 0 or more, such as 1.5, but it is "{value or ""}".'
            )
        edges = edges.with_columns(weight=weight)
    return EdgeList(edges.drop("line", "time", strict=False), header.shape is FOLLOWS)


def read_ids(path: Path, label: str) -> pl.Series:
    """Accounts that are all to get one label: one id a line, or a table's column of them."""
    first, every = opened(path)
    header = tables.find_header(first, [_IDS]) or Header(_IDS, first.first - 1, "", ",", ["account"])
    ids = whole(path, tables.rows(every, header), header)
    if "label" in ids.columns:
        for line, other in ids.filter(labels.standard(pl.col("label")) != label).select("line", "label").iter_rows():
            raise EnwalkError(f'{path}, line {line}: the label is "{other}"; give a table of labels to enwalk ingest.')
    return with_sound_accounts(path, ids.filter(~pl.col("account").str.starts_with("# ")))["account"]


def with_sound_accounts(path: Path, rows: pl.DataFrame) -> pl.DataFrame:
    """Mend the column `account` as an ingest would, and refuse the file at the first id that it would reject."""
    rows, faults = IdColumns().mended(rows.rename({"line": "row"}))
    if faults:
        raise EnwalkError(f"{path}, line {min(faults)}: {faults[min(faults)]}.")
    return rows.rename({"row": "line"})


def _bare_numbers(first: Block) -> Header | None:
    header = tables.bare_numbers(first)
    return header and replace(header, shape=EDGES, cells=["source", "target", "weight"][: len(header.cells)])


def whole(path: Path, parts: Iterable[tables.Rows], header: Header) -> pl.DataFrame:
    frames = [pl.DataFrame(schema={"line": pl.Int64, **dict.fromkeys(header.columns, pl.String)})]
    for part in parts:
        faults = dict(part.unreadable)
        for name in header.shape.required:
            faults |= dict.fromkeys(part.cells.filter(pl.col(name).is_null())["row"].head(1), f"{name} is missing")
        if faults:
            raise EnwalkError(f"{path}, line {part.block.first + min(faults)}: {faults[min(faults)]}.")
        frames.append(part.cells.select((pl.col("row") + part.block.first).alias("line"), *header.columns))
    return pl.concat(frames)
