"""All the files that one command names, recognised before any of them is read."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from os import PathLike
from pathlib import PurePath

import polars as pl

from graphstore.runtime.errors import EnwalkError, UsageError
from graphstore.runtime.progress import OnProgress, ignore_progress
from ingest import formats
from ingest.events import RawEvents
from ingest.files import sources, workbooks
from ingest.files.lines import Block, blocks
from ingest.files.sources import Source, Unrecognised
from ingest.files.tables import first_block, unrecognised
from ingest.formats import ReadOptions, file_dates, kwak
from ingest.formats.recognition import NAMES, PAIRS, Input, recognise

__all__ = ["Inputs", "opened", "read", "unrecognised"]

Place = str | PathLike[str]

_PROSE = re.compile(r"(?i)(readme|licen[cs]e)(\..*)?|.*\.(md|rst|html|ipynb)")
"""Its examples may look like data."""


def _nobody() -> pl.Series:
    return pl.Series(dtype=pl.String)


class Inputs:
    """Whatever cannot be read is refused here, before anything is stored or sent.

    `stored_authors` gives the accounts that have tweets already. It is asked only if an edge list is joined to them.
    """

    def __init__(
        self, places: Iterable[Place], options: ReadOptions, stored_authors: Callable[[], pl.Series] = _nobody
    ) -> None:
        self._options = formats.checked(options)
        self._join = kwak.Join(options, stored_authors)
        self.skipped: list[str] = []
        """Why each file of no known kind was passed over. These lay in a folder or archive beside known ones."""
        found = [each for pattern in places for place in sources.matching(pattern) for each in self._within(place)]
        # An edge list is joined to the names, and those to the tweets.
        self.each = sorted(found, key=lambda one: {NAMES: 1, PAIRS: 2}.get(one.format, 0))
        self._ignored = {id(one): dict.fromkeys(one.ignored) for one in found}
        kinds = {one.format for one in found}
        self._joining = NAMES in kinds or options.only_with_tweets
        if PAIRS not in kinds and NAMES in kinds:
            raise EnwalkError(f"{self.each[-1].source} has ids and handles, which are read only with an edge list.")
        if PAIRS not in kinds and options.only_with_tweets:
            raise UsageError("--only-with-tweets prunes an edge list of bare numbers, but none was given.")
        for ours, theirs in options.columns.items():
            if not any(one.columns.get(ours, "").lower() == theirs.lower() for one in found):
                raise UsageError(
                    f'--columns reads {ours} from "{theirs}", but no file has that column, or its events have no {ours}.'
                )

    @property
    def size(self) -> int:
        return sum(one.source.size for one in self.each)

    @property
    def title(self) -> str:
        return self.each[0].source.path.name if len(self.each) == 1 else f"{len(self.each):,} files"

    def read(self, advance: OnProgress = ignore_progress) -> Iterator[tuple[Input, RawEvents]]:
        for one in self.each:
            parts = one.read(advance)
            if one.format not in formats.READERS:  # a platform writes its dates in one plain way
                again = None if one.source.is_pipe else partial(one.read, ignore_progress)
                parts = file_dates.settled(parts, self._options.dates, again)
            for part in parts:
                self._ignored[id(one)] |= dict.fromkeys(part.ignored)
                yield one, self._join.hear(part) if self._joining else part

    def notes(self) -> list[str]:
        """What the user should know, once all is read."""
        notes = [f"Passed over: {reason}" for reason in self.skipped[:3]]
        if len(self.skipped) > 3:
            notes.append(f"Passed over {len(self.skipped) - 3:,} more files of no known kind.")
        if not self._joining and {"twitter7", PAIRS} <= {one.format for one in self.each}:
            notes.append(
                "The edge list has numbers and the tweets have handles: give numeric2screen too, to join them."
            )
        return notes + list(filter(None, [self._join.report()])) + self._notes_on_reading()

    def ignored(self, one: Input) -> list[str]:
        """Return the columns or fields of a file that have not been read."""
        return list(self._ignored[id(one)])

    def _notes_on_reading(self) -> list[str]:
        """Name what was ignored and each encoding that was guessed, once for all the files that are alike."""
        files: dict[str, list[Source]] = defaultdict(list)
        for one in self.each:
            if ignored := self.ignored(one):
                noun = "field" if one.format in formats.OF_MESSAGES else "column"
                names = ", ".join(name[:80] for name in ignored)
                files[f"ignored the {noun}{'s' * (len(ignored) > 1)} {names}."].append(one.source)
            if (encoding := one.source.encoding) and not encoding.lower().startswith("utf"):
                files[f"read as {encoding}, since it is not UTF-8. If that is wrong, save it as UTF-8."].append(
                    one.source
                )
        return [
            f"{first}{f' and {len(others):,} more' if others else ''}: {note}"
            for note, (first, *others) in files.items()
        ]

    def _within(self, place: Place) -> list[Input]:
        found, unknown = [], []
        for source in sources.within(place):
            try:
                if source.path != PurePath(place) and _PROSE.fullmatch(source.path.name):
                    raise Unrecognised(f"{source} is documentation.")
                tables: Iterable[Source] = list(workbooks.sheets(source)) if sources.is_zip(source) else [source]
            except Unrecognised as error:
                unknown.append(error)
                continue
            for each in tables:
                try:
                    found.append(recognise(each, self._options, self._join))
                except Unrecognised as error:
                    unknown.append(error)
        if not found:
            raise unknown[0] if unknown else EnwalkError(f"{place} is empty.")
        self.skipped += map(str, unknown)
        return found


def read(place: Place, options: ReadOptions | None = None) -> Iterator[RawEvents]:
    """What is of no known kind is refused by this call itself, before anything is read from the result."""
    return (part for _, part in Inputs([place], options or ReadOptions()).read())


def opened(place: Place) -> tuple[Block, Iterator[Block]]:
    """For one table that holds no events: its first block that has text, and all its blocks."""
    source = sources.file(place)
    return first_block(source), blocks(source.text())
