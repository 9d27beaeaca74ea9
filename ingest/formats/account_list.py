"""Read a table that only lists accounts, such as the following_accounts.csv that Mastodon exports, as follows."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import polars as pl
from msgspec import structs

from graphstore.runtime.errors import EnwalkError
from ingest.events import RawEvents
from ingest.files import headers, lines, sources, tables
from ingest.formats import mastodon, shapes, table
from ingest.formats.options import ReadOptions

_ADDRESSES = headers.Shape("follow", ("account",), aliases={"account": ("accountaddress",)})
_IDS = replace(shapes.ACCOUNT_LIST, name="follow")


def recognise(source: sources.Source, block: lines.Block, options: ReadOptions) -> headers.Header | None:
    """Return the header of Mastodon's export or, if the user has said whose list it is, of a lone column of ids."""
    owner = options.followers_of or options.followed_by
    header = headers.find_header(block, [_ADDRESSES])
    if not header or header.names["account"] == "account":
        header = headers.find_header(block, [_IDS])
        if not header or header.ignored or not owner:
            return None
    if "hide notifications" in header.lower_titles:
        raise sources.Unrecognised(f"{source} lists muted accounts, which are no follows.")
    if not owner:
        raise sources.Unrecognised(
            f"{source}: this list of accounts does not say whose it is, so give --followed-by ACCOUNT "
            "(as for Mastodon's following_accounts.csv) or --followers-of ACCOUNT."
        )
    if header.shape is _ADDRESSES and not mastodon.account_id(owner):
        raise EnwalkError(f'{source} lists Mastodon accounts, so its owner must be user@domain, not "{owner}".')
    return replace(header, summary_name="table")


def read(
    blocks: Iterable[lines.Block], header: headers.Header, source: str, options: ReadOptions
) -> Iterator[RawEvents]:
    """Yield a follow between the owner and each account. Addresses become ids as in Mastodon's other formats."""
    owner_end, member_end = ("followed", "follower") if options.followers_of else ("follower", "followed")

    def to_follows(rows: tables.Rows) -> None:
        owner, members = options.followers_of or options.followed_by, rows.cells["account"]
        if header.shape is _ADDRESSES:
            owner = mastodon.account_id(owner or "")
            members = pl.Series([mastodon.account_id(address) for address in members], dtype=pl.String)
            invalid = rows.cells["row"].filter(members.is_null())
            rows.unreadable |= dict.fromkeys(invalid, "not an account's address with its server's domain")
        rows.cells = rows.cells.select("row", pl.lit(owner).alias(owner_end), members.alias(member_end)).drop_nulls()

    # A list holds no posts, so a quotation mark in it always encloses a cell.
    return table.read(blocks, header, source, structs.replace(options, unquoted=False), to_follows)
