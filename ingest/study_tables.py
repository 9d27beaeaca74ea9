"""Read the tables that a study needs beside its graph: nodes' classes, and a published split."""

from pathlib import Path

import polars as pl

from graphstore.runtime.errors import EnwalkError
from ingest.edge_lists import read_table, repair_account_ids
from ingest.files.headers import Shape

_CLASSES = [Shape("classes", (node, kind)) for node in ("node", "id", "account") for kind in ("class", "label")]
_SPLITS = [Shape("split", (account, "split")) for account in ("account", "id")]
_PARTS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
    "support": "support",
}


def read_classes(path: Path) -> pl.DataFrame:
    """Read a table of `node` and `class`, with a row for each class of a node."""
    return _read(path, _CLASSES).drop("line")


def read_split(path: Path) -> pl.DataFrame:
    """Read a table of `account` and `split`, whose values become "train", "validation", "test" or "support"."""
    rows = repair_account_ids(path, _read(path, _SPLITS))
    rows = rows.with_columns(part=pl.col("split").str.to_lowercase().replace_strict(_PARTS, default=None))
    for line, value in rows.filter(pl.col("part").is_null()).select("line", "split").iter_rows():
        raise EnwalkError(f'{path}, line {line}: the split must be train, val, test or support, but it is "{value}".')
    rows = rows.unique(["account", "part"], keep="first", maintain_order=True)
    for line, account in rows.filter(~pl.col("account").is_first_distinct()).select("line", "account").iter_rows():
        raise EnwalkError(f'{path}, line {line}: the account "{account}" is in two parts of the split.')
    return rows.select("account", split="part")


def _read(path: Path, shapes: list[Shape]) -> pl.DataFrame:
    """Read a whole table that has one of these shapes, and name its columns as the first shape does."""
    names = shapes[0].required
    rows, shape = read_table(path, shapes, f"the columns {','.join(names)}")
    return rows.rename(dict(zip(shape.required, names, strict=True)))
