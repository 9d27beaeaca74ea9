"""Reads the word lists and blocklists that the settings name, puts them in force, and marks stored tweets by them."""

from collections.abc import Collection, Iterator
from itertools import chain
from pathlib import Path

from enwalk.settings import Settings
from graphstore.runtime.errors import EnwalkError
from graphstore.runtime.progress import OnStage, ignore_stage
from graphstore.store import Store
from ingest.content import remarking, stored_lists
from ingest.content.blocklists import Blocklist
from ingest.content.checks import WORD_LISTS, Lists, parse_word_list
from ingest.content.stored_lists import BLOCKLIST, ListsCache
from ingest.files import sources
from ingest.files.lines import blocks, text_lines


def configured(settings: Settings) -> Lists:
    """Return only the lists that the settings name, for work that leaves the store alone."""
    return stored_lists.build_lists(read_lists(settings))


def in_force(store: Store, settings: Settings) -> Lists:
    """Return the lists for a writer. Those that the settings name replace the store's, and its others stay."""
    stored_lists.publish(store, read_lists(settings))
    return ListsCache(store).current()


def remark(store: Store, progress: OnStage = ignore_stage) -> int:
    """Bring the marks of stored tweets up to date, and return how many changed. Edges may then be stale."""
    if not store.read(remarking.is_pending):
        return 0
    advance, total = progress("Marking stored tweets", 0), 0
    for read, changed in remarking.run_steps(store, ListsCache(store)):
        advance(read)
        total += changed
    return total


def list_paths(settings: Settings) -> dict[str, list[Path]]:
    """Return the files of each list that the settings name."""
    words = {name: [path] for name in WORD_LISTS if (path := getattr(settings, f"{name}_words"))}
    return words | ({BLOCKLIST: settings.blocklists} if settings.blocklists else {})


def read_lists(settings: Settings) -> dict[str, Collection[str]]:
    """Return the entries of each list that the settings name."""
    return {name: read_list(name, paths) for name, paths in list_paths(settings).items()}


def read_list(name: str, paths: list[Path]) -> Collection[str]:
    """Return the entries of one list, from its files."""
    if name in WORD_LISTS:
        return parse_word_list(text_lines(paths[0]))
    return frozenset[str]().union(*(each.entries for path in paths for each in _blocklists(sources.open_source(path))))


def _blocklists(file: sources.Source) -> Iterator[Blocklist]:
    """Yield the blocklists in a file or an archive. Entries are ASCII, but publishers' comments have any encoding."""
    for source in sources.zip_members(file).values() if sources.is_zip(file) else [file]:
        lines = (line.decode(errors="replace") for block in blocks(source.text()) for line in block.lines)
        if (first := next(lines, None)) is None:
            raise EnwalkError(f"{source} is empty, as after a failed download: to list nothing, put a # comment in it.")
        yield Blocklist.parse(chain([first], lines), str(source))
