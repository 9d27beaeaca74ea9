"""Keeps the lists current: reloads changed files, asks the reputation services, and marks stored tweets again."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from threading import Event

from enwalk.operations import lists
from enwalk.settings import Settings
from graphstore.records.lease import Lease
from graphstore.refresher import Refresher
from graphstore.runtime.background import Job, in_background
from graphstore.runtime.errors import EnwalkError, UsageError
from graphstore.runtime.progress import OnStage
from graphstore.runtime.retry import retry_unavailable
from graphstore.store import Store, Transaction
from ingest.content import remarking, stored_lists
from ingest.content.checks import WORD_LISTS, Lists
from ingest.content.lookups import reputation
from ingest.content.lookups.reputation import ReputationChecker
from ingest.content.lookups.safe_browsing import SafeBrowsing
from ingest.content.lookups.uribl import Uribl
from ingest.content.stored_lists import BLOCKLIST, ListsCache

log = logging.getLogger("enwalk.lists")

_POLL_SECONDS = 2.0
_SECONDS_BETWEEN_ROUNDS = 60.0


def update(store: Store, settings: Settings, ask: bool, reset_others: bool, progress: OnStage) -> int:
    """Do the work of `enwalk lists`, and return how many tweets have new marks.

    If a service fails, what it said until then counts, and its failure is raised at the end.
    """
    to_ask = services(store, settings) if ask else []
    if ask and not to_ask:
        raise UsageError("No service is turned on: set ENWALK_URIBL=true or ENWALK_SAFE_BROWSING_KEY.")
    (reset if reset_others else lists.in_force)(store, settings)
    failure = None
    for checker in to_ask:
        try:
            if not checker.run_round(Event(), advance=progress(f"Asking {checker.service.name}", 0)):
                log.warning("Another process is asking %s.", checker.service.name)
        except EnwalkError as error:
            failure = failure or error
    changed = lists.remark(store, progress)
    with Refresher(store) as refresher:
        refresher.refresh_all()
    if failure:
        raise failure
    return changed


def reset(store: Store, settings: Settings) -> None:
    """Drop every list that the settings do not name, and all that the services have said."""
    named, stored = lists.read_lists(settings), store.read(stored_lists.list_names)
    reputation.clear_cache(store)
    stored_lists.publish(store, dict.fromkeys([*WORD_LISTS, BLOCKLIST, *stored]) | named)


def sizes(tx: Transaction) -> dict[str, int | None]:
    """Return the number of entries in each list in force. A built-in list, or a missing blocklist, has None."""
    stored = {name: len(stored_lists.read_entries(tx, name)) for name in stored_lists.list_names(tx)}
    return dict.fromkeys([*WORD_LISTS, BLOCKLIST]) | stored


def services(store: Store, settings: Settings) -> list[ReputationChecker]:
    """Return the reputation services that the settings turn on."""
    found = []
    if settings.uribl:
        uribl = Uribl(settings.uribl_zone, settings.uribl_resolver)
        found.append(ReputationChecker(store, uribl, settings.uribl_per_minute))
    if settings.safe_browsing_key:
        service = SafeBrowsing(settings.safe_browsing_url, settings.safe_browsing_key.get_secret_value())
        found.append(ReputationChecker(store, service, settings.safe_browsing_per_minute))
    return found


@contextmanager
def kept_current(store: Store, settings: Settings, stop: Event) -> Iterator[Lists]:
    """Yield the lists to a writer that runs for long, and keep them current in the background.

    If one of the background jobs fails, `stop` is set and the failure is raised.
    """
    jobs: list[Job] = [partial(_reload_files, store, settings, _versions(settings)), partial(_keep_remarking, store)]
    jobs += [partial(_keep_asking, checker) for checker in services(store, settings)]
    in_force = retry_unavailable(partial(lists.in_force, store, settings), stop)
    with in_background(stop, *(partial(_retry_job, job) for job in jobs)):
        yield in_force


def _retry_job(job: Job, done: Event) -> None:
    retry_unavailable(partial(job, done), done)


def _reload_files(store: Store, settings: Settings, published: dict[str, list[object]], done: Event) -> None:
    """Put a list in force once its file has changed and then stopped changing. If it cannot be read, the old one stays.

    A process does that only when it starts and when its own file changes, so two whose files differ do not take turns.
    """
    previous = dict(published)
    while not done.wait(_POLL_SECONDS):
        now = _versions(settings)
        for name in [name for name in now if published[name] != now[name] == previous[name]]:
            try:
                entries = lists.read_list(name, lists.list_paths(settings)[name])
            except EnwalkError as error:
                log.warning("%s The list in force stays.", error)
            else:
                if _versions(settings)[name] == now[name]:
                    stored_lists.publish(store, {name: entries})
            published[name] = now[name]
        previous = now


def _keep_remarking(store: Store, done: Event) -> None:
    """Mark stored tweets again whenever that is due. One process does it, and rests as long as each step took."""
    lease, cache = Lease("marker", 60), ListsCache(store)
    while not done.wait(_POLL_SECONDS / 4):
        if not store.read(remarking.is_pending) or not store.write(lease.acquire):
            continue
        began, total = time.monotonic(), 0
        for _, changed in remarking.run_steps(store, cache):
            total += changed
            if done.wait(time.monotonic() - began) or not store.write(lease.acquire):
                break
            began = time.monotonic()
        store.write(lease.release)
        if total:
            log.info("Stored tweets with new marks: %d.", total)


def _keep_asking(checker: ReputationChecker, done: Event) -> None:
    while not done.is_set():
        began = time.monotonic()
        checker.run_round(done, keep_going=True)
        took = min(time.monotonic() - began, 10 * _SECONDS_BETWEEN_ROUNDS)
        done.wait(max(_SECONDS_BETWEEN_ROUNDS, 60 / checker.per_minute, took))


def _versions(settings: Settings) -> dict[str, list[object]]:
    """Return, for each list, values that change whenever its files do."""
    return {name: list(map(_file_version, paths)) for name, paths in lists.list_paths(settings).items()}


def _file_version(path: Path) -> object:
    with suppress(OSError):
        if path.is_file():  # A pipe can be read only once, so it never counts as changed.
            found = path.stat()
            return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
    return None
