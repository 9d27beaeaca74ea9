"""The word lists and blocklists that the settings name: putting them in force, and keeping stored tweets true to them."""

import logging
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

from enwalk.settings import Settings
from graphstore.records.lease import Lease
from graphstore.runtime.background import Job, in_background
from graphstore.runtime.errors import EnwalkError
from graphstore.runtime.progress import OnStage, ignore_stage
from graphstore.runtime.retry import retry_unavailable
from graphstore.store import Store, Transaction
from ingest.content import remarking, stored_lists
from ingest.content.blocklists import Blocklist
from ingest.content.checks import WORD_LISTS, Lists, entries
from ingest.content.stored_lists import BLOCKLIST, ListsCache
from ingest.files import sources
from ingest.files.lines import blocks, text_lines

if TYPE_CHECKING:
    from ingest.content.lookups.reputation import Lookups

log = logging.getLogger("enwalk.lists")

_LOOK_EVERY = 2.0
_BETWEEN_ROUNDS = 60.0


def configured(settings: Settings) -> Lists:
    """Only what the settings name, for work that leaves the store alone."""
    return stored_lists.assembled(_read(settings))


def in_force(settings: Settings, store: Store) -> Lists:
    """For a writer. What the settings name replaces the store's list of that kind, and the others stay."""
    stored_lists.publish(store, _read(settings))
    return ListsCache(store).now()


def remark(store: Store, stage: OnStage = ignore_stage) -> int:
    """Bring the marks of stored tweets up to date, and say how many changed. Edges may then be stale."""
    if not store.read(remarking.pending):
        return 0
    advance, total = stage("Marking stored tweets", 0), 0
    for read, changed in remarking.steps(store, ListsCache(store)):
        advance(read)
        total += changed
    return total


def settle(store: Store, asking: Iterable["Lookups"] = (), stage: OnStage = ignore_stage) -> int:
    """Ask the services, mark again, and refresh the edges. If a service fails, what was learned until then counts."""
    from graphstore.refresher import Refresher

    failure = None
    for lookups in asking:
        try:
            if not lookups.round(Event(), advance=stage(f"Asking {lookups.service.name}", 0)):
                log.warning("Another process is asking %s.", lookups.service.name)
        except EnwalkError as error:
            failure = failure or error
    changed = remark(store, stage)
    with Refresher(store) as refresher:
        refresher.settle()
    if failure:
        raise failure
    return changed


def reset(settings: Settings, store: Store) -> None:
    """Drop every list that the settings do not name, and all that the services have said."""
    from ingest.content.lookups import reputation

    named, kept = _read(settings), store.read(stored_lists.names)
    reputation.forget(store)
    stored_lists.publish(store, dict.fromkeys([*WORD_LISTS, BLOCKLIST, *kept]) | named)


def sizes(tx: Transaction) -> dict[str, int | None]:
    """The number of entries in each list in force. A built-in list, or no blocklist, has None."""
    kept = {name: len(stored_lists.entries(tx, name)) for name in stored_lists.names(tx)}
    return dict.fromkeys([*WORD_LISTS, BLOCKLIST]) | kept


def services(settings: Settings, store: Store) -> list["Lookups"]:
    """Those that the settings turn on."""
    from ingest.content.lookups.reputation import Lookups

    found = []
    if settings.uribl:
        from ingest.content.lookups.uribl import Uribl

        found.append(Lookups(store, Uribl(settings.uribl_zone, settings.uribl_resolver), settings.uribl_per_minute))
    if settings.safe_browsing_key:
        from ingest.content.lookups.safe_browsing import SafeBrowsing

        service = SafeBrowsing(settings.safe_browsing_url, settings.safe_browsing_key.get_secret_value())
        found.append(Lookups(store, service, settings.safe_browsing_per_minute))
    return found


@contextmanager
def kept_current(settings: Settings, store: Store, stop: Event) -> Iterator[Lists]:
    """The lists for a writer that runs for long, until `stop` is set.

    Beside it, changed files are read again, the services are asked, and stored tweets are marked again. If one of
    those jobs fails, `stop` is set and the failure is raised.
    """
    files, asking = _Files(settings, store), services(settings, store)
    lists = retry_unavailable(partial(in_force, settings, store), stop)
    jobs: list[Job] = [files.watch, partial(_remark_always, store), *(partial(_ask_always, each) for each in asking)]
    with in_background(stop, *(partial(_patiently, job) for job in jobs)):
        yield lists


class _Files:
    """A process puts a list in force when it starts and when its file changes, so two that differ do not take turns."""

    def __init__(self, settings: Settings, store: Store) -> None:
        self._settings, self._store = settings, store
        self._published = self._stamps()

    def watch(self, done: Event) -> None:
        """A file is read once it has stopped changing. One that cannot be read leaves its list as it was."""
        last = self._published
        while not done.wait(_LOOK_EVERY):
            now = self._stamps()
            for name in [name for name in now if self._published[name] != now[name] == last[name]]:
                try:
                    found = _entries(name, _paths(self._settings)[name])
                except EnwalkError as error:
                    log.warning("%s The list in force stays.", error)
                else:
                    if self._stamps()[name] == now[name]:
                        stored_lists.publish(self._store, {name: found})
                self._published = self._published | {name: now[name]}
            last = now

    def _stamps(self) -> dict[str, list[object]]:
        return {name: list(map(_stamp, paths)) for name, paths in _paths(self._settings).items()}


def _patiently(job: Job, done: Event) -> None:
    retry_unavailable(partial(job, done), done)


def _remark_always(store: Store, done: Event) -> None:
    """One process does it, with a rest as long as each step, so that ingest goes on."""
    lease, lists = Lease("marker", 60), ListsCache(store)
    while not done.wait(_LOOK_EVERY / 4):
        if not store.read(remarking.pending) or not store.write(lease.take):
            continue
        began, total = time.monotonic(), 0
        for _, changed in remarking.steps(store, lists):
            total += changed
            if done.wait(time.monotonic() - began) or not store.write(lease.take):
                break
            began = time.monotonic()
        store.write(lease.release)
        if total:
            log.info("Stored tweets with new marks: %d.", total)


def _ask_always(lookups: "Lookups", done: Event) -> None:
    while not done.is_set():
        began = time.monotonic()
        lookups.round(done, patient=True)
        done.wait(max(_BETWEEN_ROUNDS, 60 / lookups.per_minute, min(time.monotonic() - began, 10 * _BETWEEN_ROUNDS)))


def _read(settings: Settings) -> dict[str, Collection[str]]:
    return {name: _entries(name, paths) for name, paths in _paths(settings).items()}


def _paths(settings: Settings) -> dict[str, list[Path]]:
    words = {name: [path] for name in WORD_LISTS if (path := getattr(settings, f"{name}_words"))}
    return words | ({BLOCKLIST: settings.blocklists} if settings.blocklists else {})


def _entries(name: str, paths: list[Path]) -> Collection[str]:
    if name in WORD_LISTS:
        return entries(text_lines(paths[0]))
    return frozenset[str]().union(*(each.entries for path in paths for each in _blocklists(sources.file(path))))


def _blocklists(file: sources.Source) -> Iterator[Blocklist]:
    """Publishers write their entries in ASCII, and their comments in any encoding."""
    for source in sources.members(file).values() if sources.is_zip(file) else [file]:
        lines = (line.decode(errors="replace") for block in blocks(source.text()) for line in block.lines)
        if (first := next(lines, None)) is None:
            raise EnwalkError(f"{source} is empty, as after a failed download: to list nothing, put a # comment in it.")
        yield Blocklist.of(chain([first], lines), str(source))


def _stamp(path: Path) -> object:
    """A pipe can be read only once, so it never counts as changed."""
    with suppress(OSError):
        found = path.stat()
        return (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns) if path.is_file() else None
    return None
