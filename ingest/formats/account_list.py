"""Read a table that only lists accounts, such as the following_accounts.csv that Mastodon exports, as follows."""

from dataclasses import replace

import polars as pl
from msgspec import structs

from graphstore.runtime.errors import EnwalkError
from ingest.files import sources, tables
from ingest.files.headers import Shape, find_header
from ingest.formats import mastodon, shapes
from ingest.formats.table import Preview, Table

_ADDRESSES = Shape("follow", ("account",), aliases={"account": ("accountaddress",)})
_IDS = replace(shapes.ACCOUNT_LIST, name="follow")


def recognise(file: Preview) -> Table | None:
    """Recognise Mastodon's export or, if the user has said whose list it is, a table with a lone column of ids."""
    owner = file.options.followers_of or file.options.followed_by
    header = find_header(file.block, [_ADDRESSES])
    if not header or header.names["account"] == "account":
        header = find_header(file.block, [_IDS])
        if not header or header.ignored or not owner:
            return None
    if "hide notifications" in header.lower_titles:
        raise sources.Unrecognised(f"{file.source} lists muted accounts, which are no follows.")
    if not owner:
        raise sources.Unrecognised(
            f"{file.source}: this list of accounts does not say whose it is, so give --followed-by ACCOUNT "
            "(as for Mastodon's following_accounts.csv) or --followers-of ACCOUNT."
        )
    owner_id = mastodon.account_id(owner) if header.shape is _ADDRESSES else owner
    if not owner_id:
        raise EnwalkError(f'{file.source} lists Mastodon accounts, so its owner must be user@domain, not "{owner}".')
    owner_end, member_end = ("followed", "follower") if file.options.followers_of else ("follower", "followed")

    def to_follows(rows: tables.Rows) -> None:
        """Make a follow between the owner and each account. Addresses become ids as in Mastodon's other formats."""
        members = rows.cells["account"]
        if header.shape is _ADDRESSES:
            members = pl.Series([mastodon.account_id(address) for address in members], dtype=pl.String)
            invalid = rows.cells["row"].filter(members.is_null())
            rows.unreadable |= dict.fromkeys(invalid, "not an account's address with its server's domain")
        rows.cells = rows.cells.select("row", pl.lit(owner_id).alias(owner_end), members.alias(member_end)).drop_nulls()

    # A list holds no posts, so a quotation mark in it always encloses a cell.
    return Table(header, structs.replace(file.options, unquoted=False), to_follows, summary_name="table")
