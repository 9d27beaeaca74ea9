"""Bare pairs of numbers, as in the follow graph of Kwak and others, and its table of ids and handles.

The table joins the graph to twitter7, whose accounts are handles.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import polars as pl
from msgspec import structs

from graphstore.batch import Reject
from graphstore.runtime.errors import EnwalkError
from ingest.events import RawEvents
from ingest.files import jsonl, tables
from ingest.files.lines import Block
from ingest.files.tables import Header, Shape
from ingest.formats import table
from ingest.formats.options import ReadOptions, kept_as_event

_NAMES = Shape("names", ("id", "handle"))
_NAMED = re.compile(r"\d+([\t ])\s*(\w{1,20})\s*")


def names_header(block: Block) -> Header | None:
    """A number and a handle on each line. Labels look alike, but repeat."""
    opening = tables.opening(block)
    found = [match for _, line in opening if (match := _NAMED.fullmatch(line))]
    handles = [match[2] for match in found if not match[2].isdigit()]
    if len(found) * 10 < len(opening) * 6 or len(handles) * 2 < len(found) or len(set(handles)) < len(handles):
        return None
    return Header(_NAMES, opening[0][0] - 1, "", found[0][1], ["id", "handle"])


class Join:
    """Hears of every tweet and name in a command's files, and then reads its edge lists."""

    def __init__(self, options: ReadOptions, stored_authors: Callable[[], pl.Series]) -> None:
        self._options, self._stored_authors = options, stored_authors
        self._heard = [pl.Series(dtype=pl.String)]
        self._names: list[pl.DataFrame] = []
        self._named = False
        self._edges = self._between_authors = 0

    def hear(self, part: RawEvents) -> RawEvents:
        if "type" in part.events and "account" in part.events:
            is_tweet = pl.col("type").str.strip_chars().str.to_lowercase() == "tweet"
            self._heard.append(part.events.filter(is_tweet)["account"].drop_nulls().unique())
            if sum(map(len, self._heard[1:])) > len(self._heard[0]):
                # Adding nothing copies them, so that they do not keep their blocks of text in memory.
                self._heard = [pl.concat(self._heard).unique() + ""]
        return part

    def read_names(self, blocks: Iterable[Block], header: Header, source: str) -> Iterator[RawEvents]:
        self._named = True
        for rows in tables.rows(blocks, header):
            names = rows.cells.select(
                "row", pl.col("id").cast(pl.Int64, strict=False), account=pl.col("handle").str.to_lowercase()
            )
            broken = dict.fromkeys(names.filter(pl.any_horizontal(pl.all().is_null()))["row"], "not an id and a handle")
            self._names.append(names.drop_nulls().drop("row"))
            yield RawEvents(reject=partial(_reject_name, rows, source), unreadable=broken | rows.unreadable)

    def read_edges(
        self, blocks: Iterable[Block], header: Header, source: str, options: ReadOptions
    ) -> Iterator[RawEvents]:
        for part in table.read(blocks, header, source, options):
            yield self._joined(part) if self._named or self._options.only_with_tweets else part

    def report(self) -> str | None:
        if not self._edges:
            return None
        authors, matched = len(self._authors), self._table["account"].filter(self._table["has_tweets"]).n_unique()
        if not authors:
            return "No account has tweets yet, so there is nothing to match the table of names with."
        kept = " Only those were kept." if self._options.only_with_tweets else ""
        named = (
            f"The table of names has {matched:,} of the {authors:,} accounts with tweets ({matched / authors:.1%}). "
        )
        share = f"{self._between_authors:,} of {self._edges:,} follows ({self._between_authors / self._edges:.1%})"
        return f"{named if self._named else ''}{share} are between accounts with tweets.{kept}"

    @cached_property
    def _authors(self) -> pl.Series:
        authors = pl.concat([*self._heard, self._stored_authors()]).unique()
        if authors.is_empty() and self._options.only_with_tweets:
            raise EnwalkError("--only-with-tweets would keep nothing: give the tweets too, or ingest them first.")
        return authors

    @cached_property
    def _table(self) -> pl.DataFrame:
        """Sorted by id, and never empty."""
        numbered = self._authors.to_frame("account").select(
            id=pl.col("account").cast(pl.Int64, strict=False), account="account"
        )
        known = pl.concat([*(self._names or [numbered.drop_nulls()]), pl.DataFrame({"id": [-1], "account": [""]})])
        self._names = []
        known = known.with_columns(has_tweets=pl.col("account").is_in(self._authors.implode()))
        return known.sort("id", "account").rechunk()

    def _joined(self, part: RawEvents) -> RawEvents:
        follows, both = part.events, np.ones(len(part.events), bool)
        ids, has_tweets = self._columns
        rows = {}
        for end in ("account", "target"):
            numbers = follows[end].cast(pl.Int64, strict=False).fill_null(-2).to_numpy()
            at = np.minimum(np.searchsorted(ids, numbers), len(ids) - 1)
            rows[end] = pl.Series(at).set(pl.Series(ids[at] != numbers), None)
            both &= (ids[at] == numbers) & has_tweets[at]
        self._edges += len(follows)
        self._between_authors += int(both.sum())
        # A row that lacks an end stays, to be rejected.
        whole = (follows["account"].is_not_null() & follows["target"].is_not_null()).to_numpy()
        kept = both | ~whole | (not self._options.only_with_tweets)
        # A handle may be all digits, so an id that has none is marked.
        follows = follows.filter(kept).with_columns(
            pl.coalesce(self._table["account"].gather(at.filter(kept)), "id:" + pl.col(end)).alias(end)
            for end, at in rows.items()
        )

        def reject(row: int, reason: str) -> Reject:
            line = part.reject(row, reason)
            if row in part.unreadable:
                return line
            return kept_as_event(line.source, line.position, reason, jsonl.written(follows.filter(row=row))[0])

        pruned = {"follow of an account without tweets": count} if (count := int((~kept).sum())) else {}
        return replace(part, events=follows, reject=reject, passed={**part.passed, **pruned})

    @cached_property
    def _columns(self) -> tuple[np.ndarray, np.ndarray]:
        return self._table["id"].to_numpy(), self._table["has_tweets"].to_numpy()


def _reject_name(rows: tables.Rows, source: str, row: int, reason: str) -> Reject:
    """Without a header, since by itself such a line is no event of any kind."""
    return structs.replace(rows.reject(source, row, reason), header=None)
