"""Read bare pairs of numbers, as in the follow graph of Kwak and others, and that graph's table of ids and handles.

The graph names accounts by number, and the tweets of twitter7 name them by handle. `Join` uses the table of names to
turn the numbers into handles, and can drop the follows of accounts that have no tweets.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from graphstore.batch import Reject
from graphstore.runtime.errors import EnwalkError
from ingest.events import EVENT_TYPE, RawEvents
from ingest.files import jsonl, tables
from ingest.files.headers import Header, Shape, find_header, find_number_pairs
from ingest.formats import shapes
from ingest.formats.options import ReadOptions, event_reject
from ingest.formats.table import Preview, Table

NAMES, PAIRS = "kwak names", "edge list"
"""What the summary of an ingest calls the two kinds of file."""

_NAME_LINE = re.compile(r"\d+([\t ])\s*(\w{1,20})\s*")


def recognise(file: Preview) -> Table | None:
    """Recognise a table of names or an edge list, and refuse an edge list whose direction is unknown."""
    if header := find_header(file.block, shapes.UNDIRECTED):
        raise shapes.undirected_error(f"{file.source}, line {header.line}", header)
    opening = file.block.opening_lines()
    matches = [match for _, line in opening if (match := _NAME_LINE.fullmatch(line))]
    handles = [match[2] for match in matches if not match[2].isdigit()]
    # A table of labels also has a number and a word on most lines, but its words repeat.
    if len(matches) * 10 >= len(opening) * 6 and len(handles) * 2 >= len(matches) and len(set(handles)) == len(handles):
        header = Header(["id", "handle"], opening[0][0] - 1, None, matches[0][1], Shape("name", ("id", "handle")))
        return Table(header, ReadOptions(), _parse_names, NAMES)
    if not (header := find_number_pairs(file.block)):
        return None
    order = file.options.edges or ("followed,follower" if file.options.format in ("twitter7", "kwak") else None)
    if order is None:
        raise EnwalkError(
            f"{file.source}: pairs of numbers do not say who follows whom; give --edges follower,followed "
            "or, as for the graph of Kwak and others, --edges followed,follower."
        )
    header = replace(header, shape=shapes.FOLLOWS, mapped={name: at for at, name in enumerate(order.split(","))})
    return Table(header, ReadOptions(columns=header.names), summary_name=PAIRS)


def _parse_names(rows: tables.Rows) -> None:
    """Give each row of the table of names a `number` and a `handle`. They are no events, and `Join` takes them away."""
    number, handle = pl.col("id").cast(pl.Int64, strict=False), pl.col("handle").str.to_lowercase()
    names = rows.cells.select("row", handle, number=number)
    broken = names.filter(pl.any_horizontal(pl.all().is_null()))["row"]
    rows.unreadable = dict.fromkeys(broken, "not an id and a handle") | rows.unreadable
    rows.cells = names.drop_nulls()


class Join:
    """A join collects the authors and the names in a command's files, and then rewrites the command's edge lists."""

    def __init__(self, has_names: bool, only_with_tweets: bool, stored_authors: Callable[[], pl.Series]) -> None:
        self._has_names, self._only_with_tweets, self._stored_authors = has_names, only_with_tweets, stored_authors
        self._new_authors = [pl.Series(dtype=pl.String)]
        self._names: list[pl.DataFrame] = []
        self._edges = self._between_authors = 0

    def apply(self, format: str, part: RawEvents) -> RawEvents:
        """Return a part of a file as it is to be stored. All other files must come before the first edge list."""
        if format == PAIRS:
            return self._join_edges(part)
        if format == NAMES:
            self._names.append(part.events.select(id="number", account="handle"))
            return RawEvents(reject=part.reject, unreadable=part.unreadable)
        if "type" in part.events and "account" in part.events:
            self._new_authors.append(part.events.filter(EVENT_TYPE == "tweet")["account"].drop_nulls().unique())
            if sum(map(len, self._new_authors[1:])) > len(self._new_authors[0]):
                # Adding an empty string copies the ids, so that they do not keep their blocks of text in memory.
                self._new_authors = [pl.concat(self._new_authors).unique() + ""]
        return part

    def notes(self) -> list[str]:
        """Return a note on how many accounts and follows were matched, if any edge was read."""
        if not self._edges:
            return []
        authors, matched = len(self._authors), self._table["account"].filter(self._table["has_tweets"]).n_unique()
        if not authors:
            return ["No account has tweets yet, so there is nothing to match the table of names with."]
        named = f"The table of names has {matched:,} of the {authors:,} accounts with tweets ({matched / authors:.1%})."
        share = f"{self._between_authors:,} of {self._edges:,} follows ({self._between_authors / self._edges:.1%})"
        note = f"{share} are between accounts with tweets.{' Only those were kept.' if self._only_with_tweets else ''}"
        return [f"{named} {note}" if self._has_names else note]

    @cached_property
    def _authors(self) -> pl.Series:
        """Return the accounts that have tweets, in these files or in the store."""
        authors = pl.concat([*self._new_authors, self._stored_authors()]).unique()
        if authors.is_empty() and self._only_with_tweets:
            raise EnwalkError("--only-with-tweets would keep nothing: give the tweets too, or ingest them first.")
        return authors

    @cached_property
    def _table(self) -> pl.DataFrame:
        """Return each `id` with its `account` and `has_tweets`, sorted by id. A dummy row keeps it from being empty."""
        numbered = pl.DataFrame({"id": self._authors.cast(pl.Int64, strict=False), "account": self._authors})
        known = pl.concat([*(self._names or [numbered.drop_nulls()]), pl.DataFrame({"id": [-1], "account": [""]})])
        self._names = []
        known = known.with_columns(has_tweets=pl.col("account").is_in(self._authors.implode()))
        return known.sort("id", "account").rechunk()

    def _join_edges(self, part: RawEvents) -> RawEvents:
        """Replace the numbers in follows by handles, and drop the follows of accounts without tweets if asked to."""
        follows, between_authors = part.events, np.ones(len(part.events), bool)
        ids, positions = self._table["id"].to_numpy(), {}
        for end in ("account", "target"):
            numbers = follows[end].cast(pl.Int64, strict=False).fill_null(-2).to_numpy()
            at = np.minimum(np.searchsorted(ids, numbers), len(ids) - 1)
            positions[end] = pl.Series(at).set(pl.Series(ids[at] != numbers), None)
            between_authors &= self._table["has_tweets"].gather(positions[end]).fill_null(False).to_numpy()
        self._edges += len(follows)
        self._between_authors += int(between_authors.sum())
        # A row that lacks an end stays, to be rejected.
        lacks_end = (follows["account"].is_null() | follows["target"].is_null()).to_numpy()
        keep = between_authors | lacks_end | (not self._only_with_tweets)
        # A handle may be all digits, so an id that has no handle gets a prefix.
        follows = follows.filter(keep).with_columns(
            pl.coalesce(self._table["account"].gather(at.filter(keep)), "id:" + pl.col(end)).alias(end)
            for end, at in positions.items()
        )

        def reject(row: int, reason: str) -> Reject:
            line = part.reject(row, reason)
            if row in part.unreadable:
                return line
            return event_reject(line.source, line.position, reason, jsonl.encode_events(follows.filter(row=row))[0])

        pruned = {} if keep.all() else {"follow of an account without tweets": len(keep) - len(follows)}
        return replace(part, events=follows, reject=reject, non_events={**part.non_events, **pruned})
