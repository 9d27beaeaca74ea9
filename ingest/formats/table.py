"""Tables of events: under our own column names, or under a user's that are mapped to them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial

import polars as pl

from graphstore.batch import Reject
from ingest import ids, labels
from ingest.events import FIELDS, RawEvents
from ingest.files import column_names, tables
from ingest.files.lines import Block
from ingest.files.tables import Shape
from ingest.formats.options import ReadOptions
from ingest.ids import IdColumns

_PROFILE = ("handle", "created", "followers", "following")

FOLLOWS = Shape("follow", ("follower", "followed"), ("time",), ("key",), column_names.FOLLOW)
EDGES = Shape("edge", ("source", "target"), ("weight",))
_MIXED = Shape("event", ("type", "account", "target"), tuple(FIELDS), usual_names=column_names.MIXED)
SHAPES = (
    _MIXED,
    FOLLOWS,
    Shape(
        "tweet",
        ("id", "account", "text"),
        ("time", "label"),
        ("mentions", "hashtags", "urls", "repost", "source", *_PROFILE),
        column_names.TWEET,
    ),
    *(
        Shape("profile", ("account", one), ("time", *_PROFILE, "label"), ("source",), column_names.PROFILE)
        for one in _PROFILE
    ),
    Shape("label", ("account", "label"), ("time", "source"), usual_names=column_names.LABEL),
)
COLUMNS = ("follower", "followed", *FIELDS)
EXPECTED = "follower,followed or account,label or id,account,time,text or account,handle,created,followers,following"

_ITEMS = {
    "mentions": ("@", r"""[^\s,;|\[\]"'@][^\s,;|\[\]"']*"""),
    "hashtags": ("#", r"""[^\s,;|\[\]"'#]+"""),
    "urls": ("", r"""[^\s,;|\[\]"'][^\s|"']*[^\s,;|\[\]"']"""),
}


def shapes(options: ReadOptions) -> tuple[Shape, ...]:
    """Whoever maps a column to `type` has a table of mixed events."""
    return (replace(_MIXED, required=("type", "account")), *SHAPES) if "type" in options.columns else SHAPES


def by_our_names(shapes: Iterable[Shape]) -> list[Shape]:
    """Return the shapes as they are known by our own column names, without the usual other ones."""
    return [replace(shape, usual_names={}) for shape in shapes]


def read(blocks: Iterable[Block], header: tables.Header, source: str, options: ReadOptions) -> Iterator[RawEvents]:
    id_columns = IdColumns()
    for rows in tables.rows(blocks, replace(header, quoted=not options.unquoted)):
        yield of_rows(rows, source, options, id_columns)


def of_rows(
    rows: tables.Rows, source: str, options: ReadOptions, id_columns: IdColumns, shape: Shape | None = None
) -> RawEvents:
    """`shape` is that of the cells, if they are no longer those that the header names."""
    reject = partial(rows.reject, source, options=options.kept())
    found = events(rows.cells, shape or rows.header.shape, options, reject, id_columns)
    totals = {"row of totals": rows.totals} if rows.totals else {}
    return replace(found, unreadable={**found.unreadable, **rows.unreadable}, passed={**found.passed, **totals})


def events(
    cells: pl.DataFrame,
    shape: Shape,
    options: ReadOptions,
    reject: Callable[[int, str], Reject],
    id_columns: IdColumns | None,
) -> RawEvents:
    """`cells` has each event's `row`, and some of the COLUMNS as text.

    `id_columns` is None for messages, since what one of them means must not depend on those that come with it.
    """
    if shape.name == "follow":
        cells = cells.drop("account", "target", strict=False).rename({"follower": "account", "followed": "target"})
    cells = cells.drop("follower", "followed", strict=False).with_columns(
        *(_listed(name) for name in _ITEMS if name in cells),
        *([pl.col("repost").str.to_lowercase().is_in(["true", "1", "1.0", "yes"])] if "repost" in cells else []),
        *([pl.lit(shape.name).alias("type")] if shape.name != "event" else []),
    )
    cells, passed = with_values(cells, options.values, own_types=shape.name == "event")
    cells, spoiled = id_columns.mended(cells) if id_columns else ids.mended(cells)
    return RawEvents(_with_side_events(cells, shape), reject, spoiled, passed=passed)


def with_values(
    cells: pl.DataFrame, values: Mapping[str, str], own_types: bool = True
) -> tuple[pl.DataFrame, dict[str, int]]:
    """Translate the user's words for labels and perhaps types. Return the rows that stay, and count those skipped."""
    if not values:
        return cells, {}
    names = [name for name in ("label", *["type"] * own_types) if name in cells]
    cells = cells.with_columns(labels.translated(pl.col(name), values) for name in names)
    skipped = pl.col("type").eq_missing("skip")
    if "label" in cells:
        skipped |= pl.col("type").eq_missing("label") & pl.col("label").eq_missing("skip")
    kept = cells.filter(~skipped)
    return kept, {"skipped by its value": count} if (count := len(cells) - len(kept)) else {}


def _with_side_events(cells: pl.DataFrame, shape: Shape) -> pl.DataFrame:
    """Add the label that the row of a post or a profile gives its account, and the profile in a row of a post."""
    frames = [cells]
    if shape.name == "tweet" and (fields := [name for name in _PROFILE if name in cells]):
        profiles = cells.select("row", "account", *["time"] * ("time" in cells), *fields, type=pl.lit("profile"))
        frames = [cells.drop(fields), profiles.filter(pl.any_horizontal(pl.col(fields).is_not_null()))]
    if shape.name != "label" and "label" in cells:
        is_beside = pl.col("type").str.strip_chars().str.to_lowercase().is_in(["tweet", "profile"])
        is_given = ~pl.col("label").str.contains(rf"^\s*(?:skip|{ids.NO_VALUE})?\s*$")
        given = cells.filter(is_beside, is_given).select("row", "account", "label", *["source"] * ("source" in cells))
        # The row's time is that of the post, and says nothing of when the account was judged.
        frames = [
            frames[0].with_columns(label=pl.when(~is_beside).then("label")),
            *frames[1:],
            given.with_columns(type=pl.lit("label")),
        ]
    return pl.concat(frames, how="diagonal") if len(frames) > 1 else cells


def _listed(name: str) -> pl.Expr:
    sign, item = _ITEMS[name]
    return pl.col(name).str.extract_all(item).list.eval(sign + pl.element()).list.join(" ").alias(name)
