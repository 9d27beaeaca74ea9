"""Read the tables of Cresci and others, 2015 and 2017: users, tweets, and friends or followers."""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath

import polars as pl

from ingest.events import RawEvents
from ingest.files import lines, sources, tables
from ingest.files.headers import Header, Shape, find_header
from ingest.formats import shapes, table
from ingest.formats.options import ReadOptions

_GROUP_LABELS = {
    **dict.fromkeys(("E13", "TFP", "genuine_accounts"), "genuine"),
    **dict.fromkeys(("FSF", "INT", "TWT", "fake_followers", "social_spambots", "traditional_spambots"), "spammer"),
}
_GROUP = re.compile(rf"(?<![A-Za-z0-9])({'|'.join(_GROUP_LABELS)})(?![A-Za-z0-9])")

_USERS = {
    "account": "id",
    "handle": "screen_name",
    "followers": "followers_count",
    "following": "friends_count",
    "created": "created_at",
}
_TWEETS = {"id": "id", "account": "user_id", "text": "text", "time": "created_at"}
_FOLLOWS = {"follower": "source_id", "followed": "target_id"}


def recognise(source: sources.Source, block: lines.Block, options: ReadOptions) -> Header | None:
    """Return the header of one of these tables, unless the user has mapped the columns or they have our own names."""
    generic = table.recognise(source, block, options)
    is_generic = (generic and generic.mapped) or find_header(block, shapes.WITHOUT_ALIASES, options.columns)
    if options.format != "cresci" and (options.format or is_generic):
        return None
    mappings = [_TWEETS, _USERS]
    if not find_header(block, [Shape("label", ("id", "label"))]):
        mappings.insert(1, _USERS | {"label": "dataset"})
    # Any table may have source_id,target_id, so they say who follows whom only in a file known to be of this set.
    is_in_set = _folder_label(source.place) or source.sibling("users.csv")
    if options.format or (is_in_set and source.path.name.startswith(("friends.csv", "followers.csv"))):
        mappings.append(_FOLLOWS)
    for mapping in mappings:
        header = find_header(block, shapes.WITHOUT_ALIASES, mapping)
        if header and header.mapped.keys() == mapping.keys():
            return header
    return None


def read(blocks: Iterable[lines.Block], header: Header, source: str, options: ReadOptions) -> Iterator[RawEvents]:
    """Yield the events of a table. Anyone's table may have these columns, so a column `label` outranks the folder."""
    label = pl.lit(_folder_label(source), pl.String)
    if "label" in header.mapped:
        label = pl.coalesce(label, pl.col("label").replace_strict(_GROUP_LABELS, default=None))
    elif "label" in header.columns:
        label = pl.coalesce("label", label)

    def clean(rows: tables.Rows) -> None:
        rows.cells = rows.cells.with_columns(pl.col(pl.String).replace("NULL", None))
        if header.shape.name == "profile":
            # One group has its times in milliseconds, with the L that Python 2 put after a long number.
            rows.cells = rows.cells.with_columns(pl.col("created").str.strip_suffix("L"), label=label)

    stored_options = ReadOptions(format="cresci", values=options.values, unquoted=options.unquoted)
    return table.read(blocks, header, source, stored_options, clean)


def _folder_label(path: str) -> str | None:
    """Return the label of the group of accounts that a file or its folder is named after."""
    groups = [group for part in PurePath(path).parts[-2:] for group in _GROUP.findall(part)]
    return _GROUP_LABELS[groups[-1]] if groups else None
