"""Read tables of events, whose columns have our own names, their usual other names, or names that the user maps."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial

import polars as pl
from polars.selectors import by_name

from graphstore.runtime.errors import EnwalkError
from ingest import ids, labels
from ingest.events import EVENT_TYPE, FIELDS, MakeReject, RawEvents
from ingest.files import tables
from ingest.files.headers import Header, Shape, find_header, number_columns
from ingest.files.lines import Block
from ingest.files.sources import Source
from ingest.formats import shapes
from ingest.formats.options import ReadOptions

COLUMNS = ("follower", "followed", *FIELDS)
"""The fields that a column can be mapped to."""
EXPECTED = "follower,followed or account,label or id,account,time,text or account,handle,created,followers,following"

_LIST_ITEMS = {
    "mentions": ("@", r"""[^\s,;|\[\]"'@][^\s,;|\[\]"']*"""),
    "hashtags": ("#", r"""[^\s,;|\[\]"'#]+"""),
    "urls": ("", r"""[^\s,;|\[\]"'][^\s|"']*[^\s,;|\[\]"']"""),
}
"""For each field that holds a list, the prefix that its items get and the pattern that finds them in a cell."""


def recognise(source: Source, block: Block, options: ReadOptions) -> Header | None:
    """Return the header of a table of events. If the user maps columns by number, the table needs no header line."""
    if not options.columns or not all(map(str.isdecimal, options.columns.values())):
        return find_header(block, shapes.candidates(options.columns), options.columns)
    if header := find_header(block, shapes.WITHOUT_ALIASES):
        return header
    numbered, rows = number_columns(block)
    header = numbered.match(shapes.candidates(options.columns), options.columns)
    has_digits = [any(map(str.isdigit, "".join(row))) for row in rows]
    if header and not has_digits[0] and len(rows) > 1 and all(has_digits[1:]):
        raise EnwalkError(
            f"{source}, line {header.line + 1} looks like a header, so give --columns its names, not numbers."
        )
    return header


def read(
    blocks: Iterable[Block],
    header: Header,
    source: str,
    options: ReadOptions,
    prepare: Callable[[tables.Rows], None] = lambda rows: None,
) -> Iterator[RawEvents]:
    """Yield the events in a table's rows. A format that builds on this one changes the cells first, in `prepare`."""
    id_columns = ids.IdColumns()
    for rows in tables.rows(blocks, replace(header, quoted=not options.unquoted)):
        prepare(rows)
        reject = partial(rows.reject, source, options=options.to_json())
        part = to_events(rows.cells, header.shape, options, reject, id_columns)
        totals = {"row of totals": rows.totals} if rows.totals else {}
        yield replace(part, unreadable=part.unreadable | rows.unreadable, non_events={**part.non_events, **totals})


def to_events(
    cells: pl.DataFrame, shape: Shape, options: ReadOptions, reject: MakeReject, id_columns: ids.IdColumns | None
) -> RawEvents:
    """Return the events in `cells`, which has each `row` and some of the COLUMNS as text.

    `id_columns` is None for messages, since the meaning of a message must not depend on those that come with it.
    """
    if shape.name == "follow":
        cells = cells.drop("account", "target", strict=False).rename({"follower": "account", "followed": "target"})
    cells = cells.drop("follower", "followed", strict=False)
    cells = cells.with_columns(_normalise_list(name) for name in _LIST_ITEMS if name in cells)
    if "repost" in cells:
        cells = cells.with_columns(pl.col("repost").str.to_lowercase().is_in(["true", "1", "1.0", "yes"]))
    if shape.name != "event":
        cells = cells.with_columns(type=pl.lit(shape.name))
    cells, skipped = translate_values(cells, options.values, has_types=shape.name == "event")
    cells, unreadable = id_columns.repair(cells) if id_columns else ids.repair(cells)
    return RawEvents(_add_implied_events(cells, shape), reject, unreadable, non_events=skipped)


def translate_values(
    cells: pl.DataFrame, values: Mapping[str, str], has_types: bool = True
) -> tuple[pl.DataFrame, dict[str, int]]:
    """Translate the user's words for labels and types. Return the rows that remain, and a count of the skipped ones.

    `has_types` is False if the column `type` was filled in by us, and so holds none of the user's words.
    """
    if not values:
        return cells, {}
    names = ("label", "type") if has_types else ("label",)
    cells = cells.with_columns(labels.translate(pl.col(name), values) for name in names if name in cells)
    is_skipped = pl.col("type").eq_missing("skip")
    if "label" in cells:
        is_skipped |= pl.col("type").eq_missing("label") & pl.col("label").eq_missing("skip")
    remaining = cells.filter(~is_skipped)
    return remaining, {"skipped by its value": len(cells) - len(remaining)} if len(remaining) < len(cells) else {}


def _add_implied_events(cells: pl.DataFrame, shape: Shape) -> pl.DataFrame:
    """Add the profile that the row of a post holds, and the label that the row of a post or a profile holds."""
    implied = []
    if shape.name == "tweet" and (fields := [name for name in shapes.PROFILE_FIELDS if name in cells]):
        profiles = cells.select("row", "account", by_name("time", require_all=False), *fields, type=pl.lit("profile"))
        implied.append(profiles.filter(pl.any_horizontal(pl.col(fields).is_not_null())))
        cells = cells.drop(fields)
    if shape.name != "label" and "label" in cells:
        implies_label = EVENT_TYPE.is_in(["tweet", "profile"])
        labelled = cells.filter(implies_label, ~pl.col("label").str.contains(rf"^\s*(?:skip|{ids.NO_VALUE})?\s*$"))
        # The label gets no time: the row's is that of the post, and says nothing of when the account was judged.
        labelled = labelled.select(by_name("row", "account", "label", "source", require_all=False))
        implied.append(labelled.with_columns(type=pl.lit("label")))
        cells = cells.with_columns(label=pl.when(~implies_label).then("label"))
    return pl.concat([cells, *implied], how="diagonal") if implied else cells


def _normalise_list(name: str) -> pl.Expr:
    """Return the items of a list in a cell, however it was written, with their prefixes and between spaces."""
    prefix, item = _LIST_ITEMS[name]
    return pl.col(name).str.extract_all(item).list.eval(prefix + pl.element()).list.join(" ").alias(name)
