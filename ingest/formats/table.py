"""Read tables of events, whose columns have our own names, their usual other names, or names that the user maps."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import polars as pl
from polars.selectors import by_name

from graphstore.runtime.errors import EnwalkError
from ingest import ids, labels
from ingest.events import EVENT_TYPE, FIELDS, LIST_PREFIXES, MakeReject, RawEvents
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
    "mentions": r"""[^\s,;|\[\]"'@][^\s,;|\[\]"']*""",
    "hashtags": r"""[^\s,;|\[\]"'#]+""",
    "urls": r"""[^\s,;|\[\]"'][^\s|"']*[^\s,;|\[\]"']""",
}
"""For each field that holds a list, the pattern that finds the items in a cell, however the list was written."""


@dataclass(frozen=True)
class Preview:
    """A preview is what a table format is shown of a file: its first lines, or the header line of a reject."""

    source: Source
    block: Block
    options: ReadOptions


@dataclass(frozen=True)
class Table:
    """A table format returns this to say how a file that it has recognised is read."""

    header: Header
    options: ReadOptions
    """The options to read it with, which its rejects store."""
    prepare: Callable[[tables.Rows], None] = lambda rows: None
    """Changes the cells of each block, or marks rows as unreadable, before they become events."""
    summary_name: str | None = None
    """What the summary of an ingest calls it, unless that is the name of its format."""

    def read(self, blocks: Iterable[Block], source: str) -> Iterator[RawEvents]:
        """Yield the events in the rows below the header. `source` is where their rejects say that they came from."""
        id_columns = ids.IdColumns()
        for rows in tables.split_rows(blocks, replace(self.header, quoted=not self.options.unquoted)):
            self.prepare(rows)
            reject = partial(rows.reject, source, options=self.options.to_json())
            part = to_events(rows.cells, self.header.shape, self.options, reject, id_columns)
            totals = {"row of totals": rows.totals} if rows.totals else {}
            yield replace(part, unreadable=part.unreadable | rows.unreadable, non_events={**part.non_events, **totals})


def recognise(file: Preview) -> Table | None:
    """Recognise a table of events by its header. If the user maps columns by number, it needs no header line."""
    mapping = file.options.columns
    if mapping and all(map(str.isdecimal, mapping.values())):
        header = find_header(file.block, shapes.WITHOUT_ALIASES) or _numbered_header(file)
    else:
        header = find_header(file.block, shapes.candidates(mapping), mapping)
    return Table(header, file.options) if header else None


def _numbered_header(file: Preview) -> Header | None:
    """Map columns by number, but refuse a file whose first row alone has no digits, since that is likely a header."""
    numbered, rows = number_columns(file.block)
    header = numbered.match(shapes.candidates(file.options.columns), file.options.columns)
    has_digits = [any(map(str.isdigit, "".join(row))) for row in rows]
    if header and not has_digits[0] and len(rows) > 1 and all(has_digits[1:]):
        place = f"{file.source}, line {header.line + 1}"
        raise EnwalkError(f"{place} looks like a header, so give --columns its names, not numbers.")
    return header


def to_events(
    cells: pl.DataFrame, shape: Shape, options: ReadOptions, reject: MakeReject, id_columns: ids.IdColumns | None
) -> RawEvents:
    """Return the events in `cells`, which has each `row` and some of the COLUMNS as text.

    `id_columns` is None for messages, since the meaning of a message must not depend on those that come with it.
    """
    if shape.name == "follow":
        cells = cells.drop("account", "target", strict=False).rename({"follower": "account", "followed": "target"})
    cells = cells.drop("follower", "followed", strict=False)
    for name in filter(cells.__contains__, _LIST_ITEMS):
        items = pl.col(name).str.extract_all(_LIST_ITEMS[name]).list.eval(LIST_PREFIXES[name] + pl.element())
        cells = cells.with_columns(items.list.join(" "))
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
