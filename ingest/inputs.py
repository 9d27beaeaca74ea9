"""Recognise all the files that one command names, and then read them in turn."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import PurePath

import polars as pl

from graphstore.runtime.errors import EnwalkError, UsageError
from graphstore.runtime.progress import OnProgress, ignore_progress
from ingest.events import RawEvents
from ingest.files import sources, workbooks
from ingest.files.sources import PathName, Source, Unrecognised
from ingest.formats import file_dates, kwak, registry
from ingest.formats.options import ReadOptions
from ingest.formats.recognition import Input, recognise

_DOCUMENTATION = re.compile(r"(?i)(readme|licen[cs]e)(\..*)?|.*\.(md|rst|html|ipynb)")
"""In a folder or an archive, files with these names are skipped, since their examples may look like data."""


class Inputs:
    """Holds a command's files. It refuses what cannot be read when it is made, before anything is stored or sent.

    `stored_authors` returns the accounts that have tweets already. It is called only to join an edge list to them.
    """

    def __init__(
        self,
        paths: Iterable[PathName],
        options: ReadOptions,
        stored_authors: Callable[[], pl.Series] = lambda: pl.Series(dtype=pl.String),
    ) -> None:
        self._options = registry.check_options(options)
        self._skipped: list[str] = []
        files = [file for name in paths for path in sources.expand_pattern(name) for file in self._recognise(path)]
        # An edge list is joined to the table of names, and that to the tweets, so they are read in the reverse order.
        self.files = sorted(files, key=lambda file: {kwak.NAMES: 1, kwak.PAIRS: 2}.get(file.format, 0))
        self.size = sum(file.source.size for file in files)
        self.title = files[0].source.path.name if len(files) == 1 else f"{len(files):,} files"
        self._formats = {file.format for file in files}
        has_names, has_pairs = kwak.NAMES in self._formats, kwak.PAIRS in self._formats
        if has_names and not has_pairs:
            raise EnwalkError(f"{self.files[-1].source} has ids and handles, which are read only with an edge list.")
        if options.only_with_tweets and not has_pairs:
            raise UsageError("--only-with-tweets prunes an edge list of bare numbers, but none was given.")
        needs_join = has_names or options.only_with_tweets
        self._join = kwak.Join(has_names, options.only_with_tweets, stored_authors) if needs_join else None
        for name, title in options.columns.items():
            if not any(file.columns.get(name, "").lower() == title.lower() for file in files):
                raise UsageError(
                    f'--columns reads {name} from "{title}", but no file has that column, or its events have no {name}.'
                )

    def read(self, advance: OnProgress = ignore_progress) -> Iterator[tuple[Input, RawEvents]]:
        """Yield each part of each file, with its file, and call `advance` with how many more bytes have been read."""
        for file in self.files:
            parts = file.read(advance)
            if file.format not in registry.MESSAGE_FORMATS:  # A platform's dates are never ambiguous.
                read_again = None if isinstance(file.source, sources.Pipe) else partial(file.read, ignore_progress)
                parts = file_dates.resolve_dates(parts, self._options.dates, read_again)
            for part in parts:
                file.ignored = list(dict.fromkeys([*file.ignored, *part.ignored]))
                yield file, self._join.apply(file.format, part) if self._join else part

    def notes(self) -> list[str]:
        """Return what the user should know once all files are read, such as which files and columns were left out."""
        notes = [f"Passed over: {reason}" for reason in self._skipped[:3]]
        if len(self._skipped) > 3:
            notes.append(f"Passed over {len(self._skipped) - 3:,} more files of no known kind.")
        if self._join:
            notes += self._join.notes()
        elif {"twitter7", kwak.PAIRS} <= self._formats:
            notes.append(
                "The edge list has numbers and the tweets have handles: give numeric2screen too, to join them."
            )
        sources_by_note: dict[str, list[Source]] = defaultdict(list)
        for file in self.files:
            if file.ignored:
                noun = "field" if file.format in registry.message_format_names() else "column"
                names = ", ".join(name[:80] for name in file.ignored)
                sources_by_note[f"ignored the {noun}{'s' * (len(file.ignored) > 1)} {names}."].append(file.source)
            if (encoding := file.source.encoding) and not encoding.lower().startswith("utf"):
                note = f"read as {encoding}, since it is not UTF-8. If that is wrong, save it as UTF-8."
                sources_by_note[note].append(file.source)
        for note, (first, *others) in sources_by_note.items():
            notes.append(f"{first}{f' and {len(others):,} more' if others else ''}: {note}")
        return notes

    def _recognise(self, path: PathName) -> list[Input]:
        """Return the inputs at a path, skipping those of no known kind unless all of them are."""
        files, errors = [], []
        for source in sources.walk(path):
            try:
                if source.path != PurePath(path) and _DOCUMENTATION.fullmatch(source.path.name):
                    raise Unrecognised(f"{source} is documentation.")
                for table in list(workbooks.sheets(source)) if sources.is_zip(source) else [source]:
                    try:
                        files.append(recognise(table, self._options))
                    except Unrecognised as error:
                        errors.append(error)
            except Unrecognised as error:
                errors.append(error)
        if not files:
            raise errors[0] if errors else EnwalkError(f"{path} is empty.")
        self._skipped += map(str, errors)
        return files
