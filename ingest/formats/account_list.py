"""A table that only lists accounts, such as the following_accounts.csv that Mastodon exports."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import polars as pl

from graphstore.runtime.errors import EnwalkError
from ingest.events import RawEvents
from ingest.files import column_names, tables
from ingest.files.lines import Block
from ingest.files.sources import Source, Unrecognised
from ingest.files.tables import Header, Shape
from ingest.formats import mastodon, table
from ingest.formats.options import ReadOptions
from ingest.ids import IdColumns

_ADDRESSES = Shape("addresses", ("account",), usual_names={"account": ("accountaddress",)})
_IDS = Shape("ids", ("account",), usual_names={"account": (*column_names.ACCOUNT_IDS, "id")})
_OF_MUTES = "hide notifications"


def find_header(block: Block, options: ReadOptions) -> Header | None:
    """Find the header of Mastodon's export or, if the user has said whose list it is, of a lone column of ids."""
    header = tables.find_header(block, [_ADDRESSES])
    if header and header.names["account"] != "account":
        return header
    header = tables.find_header(block, [_IDS]) if options.followers_of or options.followed_by else None
    return header if header and not header.ignored else None


def check(source: Source, header: Header, options: ReadOptions) -> None:
    """Refuse a list that holds no follows, or whose owner is not known."""
    if _OF_MUTES in header.cells:
        raise Unrecognised(f"{source} lists muted accounts, which are no follows.")
    if not (owner := options.followers_of or options.followed_by):
        raise Unrecognised(
            f"{source}: this list of accounts does not say whose it is, so give --followed-by ACCOUNT "
            "(as for Mastodon's following_accounts.csv) or --followers-of ACCOUNT."
        )
    if header.shape is _ADDRESSES and not mastodon.account_id(owner):
        raise EnwalkError(f'{source} lists Mastodon accounts, so its owner must be user@domain, not "{owner}".')


def read(blocks: Iterable[Block], header: Header, source: str, options: ReadOptions) -> Iterator[RawEvents]:
    """Yield a follow between the owner and each account. Addresses become ids as in Mastodon's other formats."""
    owner, are_addresses = options.followers_of or options.followed_by or "", header.shape is _ADDRESSES
    owners_end, members_end = ("followed", "follower") if options.followers_of else ("follower", "followed")
    id_columns = IdColumns()
    for rows in tables.rows(blocks, header):
        members, unreadable = rows.cells["account"], rows.unreadable
        if are_addresses:
            members = pl.Series([mastodon.account_id(address) for address in members], dtype=pl.String)
            wrong = rows.cells["row"].filter(members.is_null())
            unreadable = unreadable | dict.fromkeys(wrong, "not an account's address with its server's domain")
        owners = pl.lit(mastodon.account_id(owner) if are_addresses else owner)
        follows = rows.cells.select("row", owners.alias(owners_end), members.alias(members_end)).drop_nulls()
        as_follows = replace(rows, cells=follows, unreadable=unreadable)
        yield table.of_rows(as_follows, source, options, id_columns, table.FOLLOWS)
