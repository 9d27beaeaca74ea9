"""The lists in force. They are kept in the store, so that every writer marks alike, whatever it was told itself."""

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

LISTS = RecordCollection("list", str, accounts=None)
"""Each list's entries, one to a line. A word list that is absent is the built-in one.

A change to a list must start a new version of the lists, so an erasure reaches them through `remove_erased`.
"""
BLOCKLIST = "blocklist"
"""What the blocklist files hold. Lists of other names hold what a service has said."""
EVERY_MARK = sum(WORD_LISTS.values()) | Mark.BLOCKLISTED.value

Changes = Mapping[str, Collection[str] | None]
"""The new entries of some lists, by name. None drops a list."""

log = logging.getLogger("enwalk.lists")

_RELEASE = "release"
_LOOK_EVERY = 1.0


def publish(store: Store, changes: Changes) -> None:
    """Put these lists in force, with this release's matching. A list that is not named stays as it is."""
    texts = {name: None if entries is None else _text(entries) for name, entries in changes.items()}
    if store.read(lambda tx: _changed(marking.edition(tx), texts)):
        for name, (added, removed) in store.write(partial(_publish, texts=texts)).items():
            log.info("The %s has changed: %d added, %d removed.", _title(name), added, removed)


def amend(tx: Transaction, name: str, listed: set[str], cleared: set[str]) -> None:
    """Change a service's list. Only the holder of that service's lease may."""
    was = set(entries(tx, name))
    if (now := was - cleared | listed) != was:
        _publish(tx, {name: _text(now)})


def remove_erased(tx: Transaction) -> None:
    """Drop the links that hold an erased account's id or handle from what reputation services have listed.

    If another account has posted such a link, the next lookup lists it again.
    """
    for service in set(names(tx)) - {BLOCKLIST, *WORD_LISTS}:
        words = {entry: tombstones.distinctive_words(entry) for entry in entries(tx, service)}
        erased = tombstones.erased_among(tx, set(), set[str]().union(*words.values()))
        amend(tx, service, set(), {entry for entry in words if erased & words[entry]})


def names(tx: Transaction) -> list[str]:
    return sorted(marking.edition(tx).digests.keys() - {_RELEASE})


def marks_of(name: str) -> int:
    return EVERY_MARK if name == _RELEASE else WORD_LISTS.get(name, Mark.BLOCKLISTED).value


def entries(tx: Transaction, name: str) -> list[str]:
    return _entries(LISTS.one(tx, name))


def assembled(lists: Mapping[str, Collection[str]]) -> Lists:
    words: dict[str, Any] = {name: tuple(found) for name, found in lists.items() if name in WORD_LISTS}
    links = frozenset[str]().union(*(found for name, found in lists.items() if name not in words))
    return Lists(**words, blocklist=Blocklist(links))


class ListsCache:
    """Follows a store's lists, and reads only those that change."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._held: dict[str, tuple[str, list[str]]] = {}
        self._lists, self._looked = Lists(newest=self.lately), -_LOOK_EVERY

    def lately(self) -> Lists:
        """As they were a moment ago. A writer may be that far behind, since what it writes is marked again."""
        return self.now() if time.monotonic() - self._looked >= _LOOK_EVERY else self._lists

    def now(self) -> Lists:
        self._looked = time.monotonic()
        if self._store.read(marking.edition).number != self._lists.edition:
            number, held = self._store.write(self._read)
            self._held = held
            self._lists = replace(
                assembled({name: found for name, (_, found) in held.items()}), edition=number, newest=self.lately
            )
        return self._lists

    def _read(self, tx: Transaction) -> tuple[int, dict[str, tuple[str, list[str]]]]:
        edition, held = marking.edition(tx, lock=True), self._held
        return edition.number, {
            name: held[name] if held.get(name, [None])[0] == digest else (digest, entries(tx, name))
            for name, digest in edition.digests.items()
            if name != _RELEASE
        }


def _publish(tx: Transaction, texts: dict[str, str | None]) -> dict[str, tuple[int, int]]:
    """Returns how many entries each list that was already kept has gained and lost."""
    ledger = TotalsUpdate(tx, exclusive=True)
    edition, has_tweets = marking.edition(tx, lock=True), totals(tx)["tweets"] > 0
    if not (changed := _changed(edition, texts)):
        return {}
    if has_tweets and not edition.number:
        edition.inherited = EVERY_MARK
    old = LISTS.get(tx, changed)
    LISTS.put(tx, {name: texts[name] for name in changed if name != _RELEASE})
    for name in changed:
        edition.due |= marks_of(name) if has_tweets else 0
        edition.inherited &= ~marks_of(name) if name in (BLOCKLIST, *WORD_LISTS) else EVERY_MARK
    edition.digests = {name: digest for name, digest in (edition.digests | changed).items() if digest}
    edition.number += 1
    marking.keep(tx, edition)
    ledger.save()
    sets = {name: (set(_entries(texts[name])), set(_entries(text))) for name, text in old.items()}
    return {name: (len(now - was), len(was - now)) for name, (now, was) in sets.items()}


def _changed(edition: marking.ListsVersion, texts: dict[str, str | None]) -> dict[str, str]:
    """The new digests, with an empty one for a list that goes. Dropping a list also drops its inherited marks."""
    digests = {name: "" if text is None else xxh3_64_hexdigest(text.encode()) for name, text in texts.items()}
    changed = {
        name: digest
        for name, digest in digests.items()
        if digest != edition.digests.get(name, "") or (not digest and edition.inherited & marks_of(name))
    }
    return changed if edition.digests.get(_RELEASE) == _release() else changed | {_RELEASE: _release()}


@cache
def _release() -> str:
    built_in = Lists()
    return xxh3_64_hexdigest(repr([MATCHING, *(getattr(built_in, name) for name in WORD_LISTS)]).encode())


def _title(name: str) -> str:
    return name if name == BLOCKLIST else f"{name} list"


def _text(entries: Collection[str]) -> str:
    return "\n".join(sorted(set(entries)))


def _entries(text: str | None) -> list[str]:
    return text.split("\n") if text else []
