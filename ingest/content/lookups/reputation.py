"""Ask a reputation service about the links of stored tweets. What it lists becomes one more blocklist.

A *key* is what a service is asked about: a link's domain, or one of its spellings as a URL. A *round* goes once over
all stored links, and asks about each key whose cached answer has expired. Requests are limited by the minute, and each
holds as many keys as the service takes.
"""

import logging
import math
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from threading import Event
from typing import NamedTuple, Protocol

import msgspec
from xxhash import xxh3_128_hexdigest

from graphstore.records import marking
from graphstore.records.collection import RecordCollection
from graphstore.records.lease import Lease
from graphstore.runtime.errors import EnwalkError
from graphstore.runtime.progress import OnProgress, ignore_progress
from graphstore.store import Store, Transaction
from ingest.content import blocklists, stored_lists

log = logging.getLogger("enwalk.lists")

_HOUR = 3_600
_MAX_TTL = {True: 24 * _HOUR, False: 30 * 24 * _HOUR}
"""An answer is cached for at most so many seconds, by whether its key is listed."""
_MAX_PAUSE = 1_800.0
_MAX_FAILURES = 3
_LINKS_PER_PAGE = 2_000
_RECHECK_INTERVAL = 60_000_000
"""Within a long round, the listed keys are checked for expired answers after so many microseconds."""


class Answer(NamedTuple):
    """An answer says which keys of a request are listed, and for how many seconds that must and may be cached."""

    listed: set[str]
    min_ttl: float = 0
    max_ttl: float = math.inf


class Service(Protocol):
    """A reputation service says which domains or URLs are bad."""

    name: str
    keys_per_request: int
    limits_caching: bool
    """Says whether its answers state a `max_ttl`."""

    def keys(self, url: str) -> list[str]:
        """Return the domains or URLs to ask about for one link."""

    def ask(self, keys: list[str]) -> Answer:
        """Send one request. A refusal or an outage raises `EnwalkError`, and says nothing about the keys."""


class _CachedAnswer(msgspec.Struct, array_like=True):
    """Holds the last answer for one key. It is stored as an array, so the order of its fields is fixed."""

    expires: int
    ttl: float
    listed: bool
    within_limit: bool = False
    """It is false for an answer that enwalk 0.1.0 cached without regard to the service's `max_ttl`."""


LOOKUPS = RecordCollection("lookup", _CachedAnswer, accounts=None)
"""The cached answers, under the hashes of their keys, so that an erased account's links are not kept here."""


@dataclass
class ReputationChecker:
    """Runs the rounds for one service. A lease lets one process ask at a time, so the rate holds for all."""

    store: Store
    service: Service
    per_minute: float
    _listed: set[str] = field(default_factory=set, init=False)
    """The keys that the current round has found to be listed. Between rounds, these are the last round's."""

    def run_round(self, stop: Event, keep_going: bool = False, advance: OnProgress = ignore_progress) -> bool:
        """Ask about every link that is due. Return False if another process is doing so.

        A request that fails is left to the next round, so that one bad key holds up no others, and the pause doubles
        with each failure in a row. With `keep_going`, a failure is only logged. Otherwise it is raised at the end, or
        as soon as it is the third in a row.
        """
        interval = 60 / self.per_minute
        lease = Lease(f"lookups {self.service.name}", 2 * interval + 60)
        pause, failures_in_a_row, failure = 0.0, 0, None
        old_entries = set(self.store.read(partial(stored_lists.read_entries, name=self.service.name)))
        try:
            for keys in self._due_requests(stop):
                if (failures_in_a_row == _MAX_FAILURES and not keep_going) or stop.wait(pause):
                    break
                if not self.store.write(lease.acquire):
                    return False
                try:
                    answer = self.service.ask(keys)
                except EnwalkError as error:
                    # This is no retry: the next request has other keys, and only waits longer.
                    pause = max(interval, min(2 * pause, _MAX_PAUSE))
                    failures_in_a_row, failure = failures_in_a_row + 1, error
                    if keep_going:
                        log.warning("%s Those links stay as they were.", error)
                else:
                    self.store.write(partial(self._save_answer, lease=lease, keys=keys, answer=answer))
                    self._listed |= answer.listed
                    pause, failures_in_a_row = interval, 0
                    advance(len(keys))
            else:
                if not stop.is_set():
                    self.store.write(partial(self._prune_list, lease=lease, old_entries=old_entries))
        finally:
            with suppress(EnwalkError):  # The lease lapses anyway.
                self.store.write(lease.release)
        if failure and not keep_going:
            raise failure
        return True

    def _due_requests(self, stop: Event) -> Iterator[list[str]]:
        """Yield the keys to ask about, in full requests as far as that goes, since it is requests that are limited.

        Listed keys are asked about together, because one of them shortens the caching of its whole request. Their
        answers also expire soonest, so a long round returns to them every minute.
        """
        size = self.service.keys_per_request
        listed_last_round, self._listed = self._listed, set()
        waiting: dict[str, None] = {}  # This is a set that keeps its order.
        listed: set[str] = set()
        checked_at = self._now()
        for keys in self._posted_keys(stop):
            cached = self.store.read(partial(self._cached, keys=keys))
            listed.update(key for key, answer in cached.items() if answer.listed)
            self._listed |= listed.intersection(keys)
            waiting |= dict.fromkeys(key for key in self._expired(keys, cached) if key not in listed)
            requests = _chunks(list(waiting), size)
            waiting = dict.fromkeys(requests.pop() if len(waiting) % size else ())
            for request in requests:
                yield request
                if self._now() - checked_at >= _RECHECK_INTERVAL:
                    yield from _chunks(self._read_expired(listed_last_round | self._listed), size)
                    checked_at = self._now()
        if not stop.is_set():
            yield from _chunks([*self._read_expired(listed), *waiting], size)

    def _posted_keys(self, stop: Event) -> Iterator[list[str]]:
        """Yield the keys of every stored link, some thousands at a time.

        Within a group of authors, the newest links come first.
        """
        for page in self.store.account_pages(marking.PAGE_ACCOUNTS):
            for ids in marking.author_groups(page, with_links=True):
                if stop.is_set():
                    return
                tweets = self.store.read(lambda tx: tx.tweets_of(ids, text=False))  # noqa: B023
                urls = tweets.drop_nulls("urls").sort("time", descending=True, nulls_last=True)["urls"]
                links = urls.str.split(" ").explode().drop_nulls().unique(maintain_order=True)
                for chunk in _chunks(links.to_list(), _LINKS_PER_PAGE):
                    yield list(dict.fromkeys(key for url in chunk for key in self.service.keys(url)))

    def _save_answer(self, tx: Transaction, lease: Lease, keys: list[str], answer: Answer) -> None:
        """Cache an answer and update the service's list, unless the lease has been lost.

        A link is usually listed soon after it is posted, so its TTL doubles each time that the answer is the same.
        """
        if not lease.acquire(tx):
            return
        old, now, new = self._cached(tx, keys), tx.now(), {}
        for key in keys:
            listed = key in answer.listed
            ttl = max(2 * old[key].ttl, _HOUR) if key in old and old[key].listed == listed else _HOUR
            ttl = max(min(ttl, _MAX_TTL[listed], answer.max_ttl), answer.min_ttl)
            new[self._record_key(key)] = _CachedAnswer(now + int(ttl * 1e6), ttl, listed, within_limit=True)
        cleared = {key for key, cached in old.items() if cached.listed} - answer.listed
        if answer.listed or cleared:
            stored_lists.update_service_list(tx, self.service.name, _entries(answer.listed), _entries(cleared))
        LOOKUPS.put(tx, new)

    def _prune_list(self, tx: Transaction, lease: Lease, old_entries: set[str]) -> None:
        """After a complete round, make the service's list hold just the listed keys of the stored links.

        An entry whose posts are gone is never asked about again, so its expired answer would judge a later post.
        Only `old_entries`, which were there before the round, can be dropped: another process may have added others.
        """
        if lease.acquire(tx):
            listed = _entries({key for key, answer in self._cached(tx, self._listed).items() if answer.listed})
            stored_lists.update_service_list(tx, self.service.name, listed, old_entries - listed)

    def _read_expired(self, keys: set[str]) -> list[str]:
        """Read the cache, and return in order those of these keys that must be asked about."""
        return self._expired(sorted(keys), self.store.read(partial(self._cached, keys=keys)))

    def _expired(self, keys: list[str], cached: dict[str, _CachedAnswer]) -> list[str]:
        """Return the keys that have no answer among `cached` which may still be used."""
        now, unlimited = self._now(), not self.service.limits_caching
        fresh = {key for key, answer in cached.items() if answer.expires > now and (answer.within_limit or unlimited)}
        return [key for key in keys if key not in fresh]

    def _now(self) -> int:
        """Return the time by the store's clock, which all processes share."""
        return self.store.read(lambda tx: tx.now())

    def _cached(self, tx: Transaction, keys: Collection[str]) -> dict[str, _CachedAnswer]:
        """Return the cached answer of each of these keys that has one, even if it has expired."""
        records = {self._record_key(key): key for key in keys}
        return {records[record]: answer for record, answer in LOOKUPS.get(tx, records).items()}

    def _record_key(self, key: str) -> str:
        return f"{self.service.name} {xxh3_128_hexdigest(key.encode())}"


def clear_cache(store: Store) -> None:
    """Empty the cache, so that everything is asked about again."""
    for page in LOOKUPS.pages(store):
        store.write(partial(LOOKUPS.delete, keys=page))


def _chunks(items: list[str], size: int) -> list[list[str]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _entries(keys: set[str]) -> set[str]:
    """Return these keys as the entries of a blocklist."""
    return {entry for key in keys if (entry := blocklists.parse_entry(key))}
