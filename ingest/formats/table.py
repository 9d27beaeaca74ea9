"""Tables of events: under our own column names, or under a user's that are mapped to them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial

import polars as pl

from graphstore.batch import Reject
from ingest import tables
from ingest.events import FIELDS, Unchecked
from ingest.formats.options import Options
from ingest.lines import Block
from ingest.tables import Shape

FOLLOWS = Shape("follow", ("follower", "followed"), ("time",))
EDGES = Shape("edge", ("source", "target"), ("weight",))
_MIXED = Shape("event", ("type", "account", "target"), tuple(FIELDS))
SHAPES = (
    _MIXED,
    FOLLOWS,
    Shape("tweet", ("id", "account", "text"), ("time",)),
    *(
        Shape("profile", ("account", one), ("time", "handle", "created", "followers", "following", "label"))
        for one in ("handle", "created", "followers", "following")
    ),
    Shape("label", ("account", "label"), ("time", "source")),
)
COLUMNS = ("follower", "followed", *FIELDS)
EXPECTED = "follower,followed or account,label or id,account,time,text or account,handle,created,followers,following"

_AS_NUMBER = r"^(?:[0-9](?:[.,][0-9]+)?[eE]\+[0-9]{2}|[0-9]{1,3}(?:[,\s][0-9]{3}){2,})$"
_ITEMS = {
    "mentions": ("@", r"""[^\s,;|\[\]"'@][^\s,;|\[\]"']*"""),
    "hashtags": ("#", r"""[^\s,;|\[\]"'#]+"""),
    "urls": ("", r"""[^\s,;|\[\]"'][^\s|"']*[^\s,;|\[\]"']"""),
}


def shapes(options: Options) -> tuple[Shape, ...]:
    """Whoever maps a column to `type` has a table of mixed events."""
    return (replace(_MIXED, required=("type", "account")), *SHAPES) if "type" in options.columns else SHAPES


def read(blocks: Iterable[Block], header: tables.Header, source: str, options: Options) -> Iterator[Unchecked]:
    for rows in tables.rows(blocks, header):
        yield of_rows(rows, source, options)


def of_rows(rows: tables.Rows, source: str, options: Options) -> Unchecked:
    found = events(rows.cells, rows.header.shape, options, partial(rows.reject, source, options=options.kept()))
    totals = {"row of totals": rows.totals} if rows.totals else {}
    return replace(found, unreadable={**found.unreadable, **rows.unreadable}, passed={**found.passed, **totals})


def events(cells: pl.DataFrame, shape: Shape, options: Options, reject: Callable[[int, str], Reject]) -> Unchecked:
    """`cells` has each event's `row`, and some of the COLUMNS as text."""
    if shape is FOLLOWS:
        cells = cells.drop("account", "target", strict=False).rename({"follower": "account", "followed": "target"})
    cells = cells.drop("follower", "followed", strict=False)
    words = {theirs.lower(): ours for theirs, ours in options.values.items()}
    cells = cells.with_columns(
        *(pl.col(name).str.to_lowercase().replace(words) for name in ("type", "label") if words and name in cells),
        *(_listed(name) for name in _ITEMS if name in cells),
        *([pl.col("repost").str.to_lowercase().is_in(["true", "1", "yes"])] if "repost" in cells else []),
    )
    passed: Mapping[str, int] = {}
    if shape.name != "event":
        cells = cells.with_columns(type=pl.lit(shape.name))
    if "skip" in words.values():
        skipped = pl.col("label" if shape.name == "label" else "type").eq_missing("skip")
        passed = {"skipped by its value": count} if (count := len(cells.filter(skipped))) else {}
        cells = cells.filter(~skipped)
    spoiled = {}
    for name in filter(cells.__contains__, ("id", "target", "account")):
        for row, id in cells.select("row", name).filter(cells[name].str.contains(_AS_NUMBER)).iter_rows():
            spoiled[row] = f'{name} "{id}" was written as a number, and may be rounded; save ids as text'
    cells = cells.filter(~pl.col("row").is_in(list(spoiled))) if spoiled else cells
    if shape.name == "profile" and "label" in cells:
        labels = cells.filter(pl.col("label") != "skip").select("row", "account", "label", type=pl.lit("label"))
        cells = pl.concat([cells.drop("label"), labels.drop_nulls()], how="diagonal")
    return Unchecked(cells, reject, spoiled, passed=passed)


def _listed(name: str) -> pl.Expr:
    sign, item = _ITEMS[name]
    return pl.col(name).str.extract_all(item).list.eval(sign + pl.element()).list.join(" ").alias(name)
