"""Read the tables of Cresci and others, 2015 and 2017: users, tweets, and friends or followers."""

import re
from functools import partial
from pathlib import PurePath

import polars as pl

from ingest.files import tables
from ingest.files.headers import Shape, find_header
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


def recognise(file: table.Preview) -> table.Table | None:
    """Recognise one of these tables, unless the user has mapped the columns or they have our own names."""
    generic, named = table.recognise(file), file.options.format
    has_our_names = find_header(file.block, shapes.WITHOUT_ALIASES, file.options.columns)
    if named != "cresci" and (named or has_our_names or (generic and generic.header.mapped)):
        return None
    groups = [group for part in PurePath(file.source.full_name).parts[-2:] for group in _GROUP.findall(part)]
    label = _GROUP_LABELS[groups[-1]] if groups else None  # Each group of accounts has a folder of its own.
    mappings = [_TWEETS, _USERS]
    if not find_header(file.block, [Shape("label", ("id", "label"))]):
        mappings.insert(1, _USERS | {"label": "dataset"})
    # Any table may have source_id,target_id, so they say who follows whom only in a file known to be of this set.
    is_in_set = label or file.source.sibling("users.csv")
    if named or (is_in_set and file.source.path.name.startswith(("friends.csv", "followers.csv"))):
        mappings.append(_FOLLOWS)
    options = ReadOptions(format="cresci", values=file.options.values, unquoted=file.options.unquoted)
    for mapping in mappings:
        header = find_header(file.block, shapes.WITHOUT_ALIASES, mapping)
        if header and header.mapped.keys() == mapping.keys():
            return table.Table(header, options, partial(_clean, label))
    return None


def _clean(folder_label: str | None, rows: tables.Rows) -> None:
    """Read NULL as empty, and label each user. Anyone's table may have these columns, so its own labels come first."""
    rows.cells = rows.cells.with_columns(pl.col(pl.String).replace("NULL", None))
    if rows.header.shape.name == "profile":
        label = pl.lit(folder_label, pl.String)
        if "label" in rows.header.mapped:
            label = pl.coalesce(label, pl.col("label").replace_strict(_GROUP_LABELS, default=None))
        elif "label" in rows.header.columns:
            label = pl.coalesce("label", label)
        # One group has its times in milliseconds, with the L that Python 2 put after a long number.
        rows.cells = rows.cells.with_columns(pl.col("created").str.strip_suffix("L"), label=label)
