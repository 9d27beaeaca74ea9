"""The tables of Cresci and others, 2015 and 2017: users, tweets, and friends or followers."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import PurePath

import polars as pl

from ingest.events import RawEvents
from ingest.files import tables
from ingest.files.lines import Block
from ingest.files.sources import Source
from ingest.formats import table
from ingest.formats.options import ReadOptions
from ingest.ids import IdColumns

_GROUPS = {
    **dict.fromkeys(("E13", "TFP", "genuine_accounts"), "genuine"),
    **dict.fromkeys(("FSF", "INT", "TWT", "fake_followers", "social_spambots", "traditional_spambots"), "spammer"),
}
_GROUP = re.compile(rf"(?<![A-Za-z0-9])({'|'.join(_GROUPS)})(?![A-Za-z0-9])")

_USERS = {
    "account": "id",
    "handle": "screen_name",
    "followers": "followers_count",
    "following": "friends_count",
    "created": "created_at",
}
_TWEETS = {"id": "id", "account": "user_id", "text": "text", "time": "created_at"}
_FOLLOWS = {"follower": "source_id", "followed": "target_id"}


def holds_follows(source: Source) -> bool:
    """Any table may have source_id,target_id, so they say who follows whom only in a file known to be of this set."""
    in_set = label_of(PurePath(source.place)) or source.beside("users.csv")
    return source.path.name.startswith(("friends.csv", "followers.csv")) and in_set is not None


def find_header(block: Block, directed: bool) -> tables.Header | None:
    has_labels = tables.find_header(block, [tables.Shape("label", ("id", "label"))])
    for columns in (
        _TWEETS,
        *([] if has_labels else [{**_USERS, "label": "dataset"}]),
        _USERS,
        *([_FOLLOWS] if directed else []),
    ):
        header = tables.find_header(block, table.by_our_names(table.SHAPES), columns)
        if header and header.mapped.keys() == columns.keys():
            return header
    return None


def label_of(path: PurePath) -> str | None:
    """Each group of accounts has a folder of its own."""
    groups = [group for part in path.parts[-2:] for group in _GROUP.findall(part)]
    return _GROUPS[groups[-1]] if groups else None


def read(blocks: Iterable[Block], header: tables.Header, source: str, given: ReadOptions) -> Iterator[RawEvents]:
    """A table with these columns may be anyone's, so a column of labels is read too, and outranks the folder."""
    label = pl.lit(label_of(PurePath(source)), pl.String)
    if "label" in header.mapped:
        label = pl.coalesce(label, pl.col("label").replace_strict(_GROUPS, default=None))
    elif "label" in header.columns:
        label = pl.coalesce("label", label)
    options, id_columns = ReadOptions(format="cresci", values=given.values, unquoted=given.unquoted), IdColumns()
    for rows in tables.rows(blocks, replace(header, quoted=not options.unquoted)):
        cells = rows.cells.with_columns(pl.col(pl.String).replace("NULL", None))
        if header.shape.name == "profile":
            # One group has its times in milliseconds, with Python's mark of a long number.
            cells = cells.with_columns(pl.col("created").str.strip_suffix("L"), label=label)
        yield table.of_rows(replace(rows, cells=cells), source, options, id_columns)
