"""Asks a reputation service about the links of stored tweets. What it lists becomes one more blocklist."""

import logging
import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from threading import Event
from typing import NamedTuple, Protocol

import msgspec
import polars as pl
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
_LONGEST_REST = {True: 24 * _HOUR, False: 30 * 24 * _HOUR}
"""Before something is asked about again, if it is listed and if it is not."""
_LONGEST_PAUSE = 1_800.0
_FAILURES = 3
_KEYS_AT_ONCE = 2_000
_LISTED_EVERY = 60_000_000
"""Microseconds between looks, within a long round, for listed keys whose answers have expired."""


class Answer(NamedTuple):
    listed: set[str]
    seconds: float
    """For which it must be cached."""
    most_seconds: float = math.inf
    """The service does not allow it to be cached for longer than this."""


class Service(Protocol):
    name: str
    at_once: int
    limits_caching: bool
    """Whether its answers state `most_seconds`."""

    def keys(self, url: str) -> list[str]:
        """The domains or URLs to ask about, for one link."""

    def ask(self, keys: list[str]) -> Answer:
        """Raises EnwalkError for a refusal or an outage, which says nothing either way."""


class _Cached(msgspec.Struct, array_like=True):
    until: int
    rest: float
    listed: bool
    within_limit: bool = False
    """False for an answer that an earlier release cached without regard to the service's limit."""


LOOKUPS = RecordCollection("lookup", _Cached, accounts=None)
"""When to ask again, under the hash of what was asked, so that an erased account's links are not kept here."""


@dataclass
class Lookups:
    """One process at a time asks each service, so that its limit holds for all of them together."""

    store: Store
    service: Service
    per_minute: float
    _listed: set[str] = field(default_factory=set, init=False)
    """The keys that this round and the last found to be listed."""

    def round(self, stop: Event, patient: bool = False, advance: OnProgress = ignore_progress) -> bool:
        """Ask about every link that is due. False if another process is doing so.

        After a failure the pause doubles, and the next request is tried. Unless it is `patient`, a failure is raised:
        at the end, or as soon as it is the third in a row.
        """
        usual = 60 / self.per_minute
        lease, pause, in_a_row, failure = Lease(f"lookups {self.service.name}", 2 * usual + 60), 0.0, 0, None
        entries_before = set(self.store.read(partial(stored_lists.entries, name=self.service.name)))
        try:
            for keys in self._due(stop):
                if (in_a_row == _FAILURES and not patient) or stop.wait(pause):
                    break
                if not self.store.write(lease.take):
                    return False
                try:
                    answer = self.service.ask(keys)
                except EnwalkError as error:
                    pause, in_a_row, failure = max(usual, min(2 * pause, _LONGEST_PAUSE)), in_a_row + 1, error
                    if patient:
                        log.warning("%s Those links stay as they were.", error)
                else:
                    self.store.write(partial(self._note, lease=lease, keys=keys, answer=answer))
                    self._listed |= answer.listed
                    pause, in_a_row = usual, 0
                    advance(len(keys))
            else:
                if not stop.is_set():
                    self._drop_unposted(lease, entries_before)
        finally:
            if pause:
                with suppress(EnwalkError):  # the lease lapses anyway
                    self.store.write(lease.release)
        if failure and not patient:
            raise failure
        return True

    def _due(self, stop: Event) -> Iterator[list[str]]:
        """Yield the keys to ask about, in full requests as far as that goes, since it is requests that are limited.

        Listed keys are asked about together, because one of them shortens the caching of its whole request. Their
        answers also expire soonest, so a long round returns to them every minute.
        """
        size, earlier, self._listed = self.service.at_once, self._listed, set()
        waiting: dict[str, None] = {}
        listed: set[str] = set()
        looked = self._now()
        for keys in self._posted_keys(stop):
            cached = self.store.read(partial(self._cached, keys=keys))
            listed.update(key for key, was in cached.items() if was.listed)
            self._listed |= listed.intersection(keys)
            waiting |= dict.fromkeys(key for key in self._expired(keys, cached) if key not in listed)
            requests = _in_groups(list(waiting), size)
            waiting = dict.fromkeys(requests.pop() if len(waiting) % size else ())
            for request in requests:
                yield request
                if self._now() - looked >= _LISTED_EVERY:
                    yield from _in_groups(self._expired_among(earlier | self._listed), size)
                    looked = self._now()
        if stop.is_set():
            return
        yield from _in_groups([*self._expired_among(listed), *waiting], size)

    def _posted_keys(self, stop: Event) -> Iterator[list[str]]:
        """Yield the keys of every stored link, some thousands at a time."""
        for page in self.store.account_pages(marking.PAGE_ACCOUNTS):
            for ids in marking.authors(page, with_links=True):
                if stop.is_set():
                    return
                tweets = self.store.read(lambda tx: tx.tweets_of(ids, text=False))  # noqa: B023
                for links in _links(tweets).iter_slices(_KEYS_AT_ONCE):
                    yield list(dict.fromkeys(key for url in links["urls"] for key in self.service.keys(url)))

    def _drop_unposted(self, lease: Lease, entries_before: set[str]) -> None:
        """After a whole round, make the service's list hold just the listed keys of the stored links.

        An entry whose posts are gone is never asked about again, so its expired answer would judge a later post.
        """

        def changes(tx: Transaction) -> tuple[set[str], set[str]]:
            listed = _entries({key for key, was in self._cached(tx, sorted(self._listed)).items() if was.listed})
            entries = set(stored_lists.entries(tx, self.service.name))
            return listed - entries, (entries & entries_before) - listed

        def amend(tx: Transaction) -> None:
            if lease.take(tx):
                stored_lists.amend(tx, self.service.name, *changes(tx))
                lease.release(tx)

        if any(self.store.read(changes)):
            self.store.write(amend)

    def _expired_among(self, keys: Iterable[str]) -> list[str]:
        ordered = sorted(keys)
        return self._expired(ordered, self.store.read(partial(self._cached, keys=ordered)))

    def _expired(self, keys: list[str], cached: dict[str, _Cached]) -> list[str]:
        now, any_will_do = self._now(), not self.service.limits_caching
        fresh = {key for key, was in cached.items() if was.until > now and (was.within_limit or any_will_do)}
        return [key for key in keys if key not in fresh]

    def _now(self) -> int:
        return self.store.read(lambda tx: tx.now())

    def _cached(self, tx: Transaction, keys: list[str]) -> dict[str, _Cached]:
        places = {self._place(key): key for key in keys}
        return {places[place]: cached for place, cached in LOOKUPS.get(tx, places).items()}

    def _note(self, tx: Transaction, lease: Lease, keys: list[str], answer: Answer) -> None:
        """A link is usually listed soon after it is posted, so the rest doubles each time that the answer is the same."""
        if not lease.take(tx):
            return
        before, now, cached = self._cached(tx, keys), tx.now(), {}
        for key in keys:
            listed = key in answer.listed
            rest = max(2 * before[key].rest, _HOUR) if key in before and before[key].listed == listed else _HOUR
            rest = max(min(rest, _LONGEST_REST[listed], answer.most_seconds), answer.seconds)
            kept = _Cached(now + int(rest * 1e6), rest, listed, within_limit=True)
            cached[self._place(key)] = kept
        cleared = {key for key, was in before.items() if was.listed} - answer.listed
        if answer.listed or cleared:
            stored_lists.amend(tx, self.service.name, _entries(answer.listed), _entries(cleared))
        LOOKUPS.put(tx, cached)

    def _place(self, key: str) -> str:
        return f"{self.service.name} {xxh3_128_hexdigest(key.encode())}"


def forget(store: Store) -> None:
    """Empty the cache, so that everything is asked about again."""
    for page in LOOKUPS.pages(store):
        store.write(partial(LOOKUPS.delete, keys=page))


def _in_groups(keys: list[str], size: int) -> list[list[str]]:
    return [keys[at : at + size] for at in range(0, len(keys), size)]


def _links(tweets: pl.DataFrame) -> pl.DataFrame:
    """The newest first."""
    urls = (
        tweets.drop_nulls("urls").sort("time", descending=True, nulls_last=True).select(pl.col("urls").str.split(" "))
    )
    return urls.explode("urls").drop_nulls().unique(maintain_order=True)


def _entries(keys: set[str]) -> set[str]:
    return {entry for key in keys if (entry := blocklists.entry(key))}
