"""Keep the lists in force in the store, so that every writer marks alike, whatever its own settings name.

There are three word lists, the blocklist, and a list for each reputation service. Each change of one starts a new lists
version, and makes a re-marking pass due (graphstore/records/marking.py).
"""

import logging
import time
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any

from xxhash import xxh3_64_hexdigest

from graphstore.batch import Mark
from graphstore.records import marking, tombstones
from graphstore.records.collection import RecordCollection
from graphstore.records.totals import TotalsUpdate, totals
from graphstore.store import Store, Transaction
from ingest.content.blocklists import Blocklist
from ingest.content.checks import MATCHING, WORD_LISTS, Lists

LISTS = RecordCollection("list", str, accounts=None, on_erase=lambda tx: remove_erased(tx))
"""Each list's entries, one to a line. A word list that is absent is the built-in one.

A link in a service's list may spell an account's id or handle. That is not declared, because a change to a list must
start a new lists version. Erasure reaches those links through `remove_erased` instead.
"""
BLOCKLIST = "blocklist"
"""The name of the list that holds the entries of all blocklist files. A service's list has the service's name."""

log = logging.getLogger("enwalk.lists")

_RELEASE = "release"
"""The name under which a lists version holds the digest of the built-in lists and the matching rules."""
_MARKS = WORD_LISTS | {_RELEASE: Mark(sum(WORD_LISTS.values())) | Mark.BLOCKLISTED}
"""The marks that a change of each digest may affect. Every other list is a list of links."""
_CACHE_SECONDS = 1.0


def publish(store: Store, changes: Mapping[str, Collection[str] | None]) -> None:
    """Put these lists in force, with this release's matching rules.

    None drops a list, and one that is not named stays.
    """
    texts = {name: None if entries is None else _join(entries) for name, entries in changes.items()}
    if store.read(lambda tx: _changed_digests(marking.lists_version(tx), texts)):
        for name, old_text in store.write(partial(_publish, texts=texts)).items():
            old, new = set(_split(old_text)), set(changes[name] or ())
            title = name if name == BLOCKLIST else f"{name} list"
            log.info("The %s has changed: %d added, %d removed.", title, len(new - old), len(old - new))


def update_service_list(tx: Transaction, name: str, added: set[str], removed: set[str]) -> None:
    """Add entries to a service's list and remove others. Only erasure and the holder of that service's lease may."""
    old = set(read_entries(tx, name))
    if (new := old - removed | added) != old:
        _publish(tx, {name: _join(new)})


def remove_erased(tx: Transaction) -> None:
    """Take erased accounts out of the services' lists and out of the lists version.

    A link that holds an erased account's id or handle is dropped. If another account has posted it, the next lookup
    lists it again. A re-marking pass that has stopped at an erased account starts again from the first account.
    """
    for service in set(list_names(tx)) - {BLOCKLIST, *WORD_LISTS}:
        words = {entry: tombstones.distinctive_words(entry) for entry in read_entries(tx, service)}
        erased = tombstones.erased_among(tx, set(), set[str]().union(*words.values()))
        update_service_list(tx, service, set(), {entry for entry in words if erased & words[entry]})
    version = marking.lists_version(tx, lock=True)
    if tombstones.erased_among(tx, {version.after}, set()):
        version.after = ""
        marking.LISTS_VERSION.put(tx, version)


def list_names(tx: Transaction) -> list[str]:
    """Return the names of the lists that the store holds, in order."""
    return sorted(marking.lists_version(tx).digests.keys() - {_RELEASE})


def read_entries(tx: Transaction, name: str) -> list[str]:
    """Return the entries of a stored list, or none if the store does not hold it."""
    return _split(LISTS.one(tx, name))


def build_lists(lists: Mapping[str, Collection[str]]) -> Lists:
    """Build `Lists` from each list's entries. All those that are not word lists together make the blocklist."""
    words: dict[str, Any] = {name: tuple(found) for name, found in lists.items() if name in WORD_LISTS}
    links = frozenset[str]().union(*(found for name, found in lists.items() if name not in words))
    return Lists(**words, blocklist=Blocklist(links))


class ListsCache:
    """Holds a store's lists in memory, and reads again only those that have changed."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._entries_by_digest: dict[str, list[str]] = {}
        self._lists, self._checked_at = Lists(latest=self._recent), -_CACHE_SECONDS

    def current(self) -> Lists:
        """Return the lists that are in force now."""
        self._checked_at = time.monotonic()
        if self._store.read(marking.lists_version).number != self._lists.version:
            number, lists = self._store.write(self._read)
            self._lists = replace(build_lists(lists), version=number, latest=self._recent)
        return self._lists

    def _recent(self) -> Lists:
        """Return the lists as they were a moment ago.

        A writer may be that far behind, since late tweets are marked again.
        """
        return self.current() if time.monotonic() - self._checked_at >= _CACHE_SECONDS else self._lists

    def _read(self, tx: Transaction) -> tuple[int, dict[str, list[str]]]:
        """Return the version's number and each list's entries. The version's lock keeps the two consistent."""
        version = marking.lists_version(tx, lock=True)
        digests = {name: version.digests[name] for name in list_names(tx)}
        lists = {name: self._entries_by_digest.get(digests[name]) or read_entries(tx, name) for name in digests}
        self._entries_by_digest = {digests[name]: found for name, found in lists.items()}
        return version.number, lists


def _publish(tx: Transaction, texts: dict[str, str | None]) -> dict[str, str]:
    """Store the lists that differ as a new version, and return the texts that they replace."""
    update = TotalsUpdate(tx, exclusive=True)  # This waits for every writer, and keeps the others out.
    version, has_tweets = marking.lists_version(tx, lock=True), totals(tx)["tweets"] > 0
    if not (changed := _changed_digests(version, texts)):
        return {}
    old = LISTS.get(tx, changed)
    LISTS.put(tx, {name: texts[name] for name in changed if name != _RELEASE})
    for name in changed:
        version.due |= _MARKS.get(name, Mark.BLOCKLISTED).value if has_tweets else 0
    version.digests = {name: digest for name, digest in (version.digests | changed).items() if digest}
    version.number += 1
    marking.LISTS_VERSION.put(tx, version)
    update.save()
    return old


def _changed_digests(version: marking.ListsVersion, texts: dict[str, str | None]) -> dict[str, str]:
    """Return the digests of these lists and of the release that differ from the version's.

    The digest of a list that is to be dropped is empty.
    """
    digests = {name: "" if text is None else xxh3_64_hexdigest(text.encode()) for name, text in texts.items()}
    digests[_RELEASE] = _release_digest()
    return {name: digest for name, digest in digests.items() if digest != version.digests.get(name, "")}


@cache
def _release_digest() -> str:
    """Return the digest of the matching rules and the built-in lists. If it changes, every store is marked again."""
    built_in = Lists()
    return xxh3_64_hexdigest(repr([MATCHING, *(getattr(built_in, name) for name in WORD_LISTS)]).encode())


def _join(entries: Collection[str]) -> str:
    """Return the text in which a list is stored, which does not depend on the order of its entries."""
    return "\n".join(sorted(set(entries)))


def _split(text: str | None) -> list[str]:
    """Return the entries in a stored list's text."""
    return text.split("\n") if text else []
