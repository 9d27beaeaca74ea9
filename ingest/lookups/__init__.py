"""Asks a reputation service about the links of stored tweets. What it lists becomes one more blocklist."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from threading import Event
from typing import NamedTuple, Protocol

import msgspec
import polars as pl
from xxhash import xxh3_128_hexdigest

from graphstore import marking
from graphstore.errors import EnwalkError
from graphstore.lease import Lease
from graphstore.progress import Advance, unheard
from graphstore.store import Store, Transaction
from ingest import blocklists, editions

LOOKUPS = "lookup"
"""When to ask again, under the hash of what was asked, so that an erased account's links are not kept here."""

log = logging.getLogger("enwalk.lists")

_HOUR = 3_600
_LONGEST_REST = {True: 24 * _HOUR, False: 30 * 24 * _HOUR}
"""Before something is asked about again, if it is listed and if it is not."""
_LONGEST_PAUSE = 1_800.0
_FAILURES = 3
_KEYS_AT_ONCE = 2_000


class Answer(NamedTuple):
    listed: set[str]
    seconds: float
    """For which it must be cached."""


class Service(Protocol):
    name: str
    at_once: int

    def keys(self, url: str) -> list[str]:
        """The domains or URLs to ask about, for one link."""

    def ask(self, keys: list[str]) -> Answer:
        """Raises EnwalkError for a refusal or an outage, which says nothing either way."""


class _Cached(msgspec.Struct, array_like=True):
    until: int
    rest: float
    listed: bool


@dataclass
class Lookups:
    """One process at a time asks each service, so that its limit holds for all of them together."""

    store: Store
    service: Service
    per_minute: float

    def round(self, stop: Event, patient: bool = False, advance: Advance = unheard) -> bool:
        """Ask about every link that is due. False if another process is doing so.

        After a failure the pause doubles, and the next request is tried. Unless it is `patient`, a failure is raised:
        at the end, or as soon as it is the third in a row.
        """
        usual = 60 / self.per_minute
        lease, pause, in_a_row, failure = Lease(f"lookups {self.service.name}", 2 * usual + 60), 0.0, 0, None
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
                    pause, in_a_row = usual, 0
                    advance(len(keys))
        finally:
            if pause:
                with suppress(EnwalkError):  # the lease lapses anyway
                    self.store.write(lease.release)
        if failure and not patient:
            raise failure
        return True

    def _due(self, stop: Event) -> Iterator[list[str]]:
        """Full requests, as far as that goes, since it is requests that are limited."""
        waiting: dict[str, None] = {}
        for page in self.store.account_pages(marking.PAGE_ACCOUNTS):
            for ids in marking.authors(page, with_links=True):
                if stop.is_set():
                    return
                tweets = self.store.read(lambda tx: tx.tweets_of(ids, text=False))  # noqa: B023
                for links in _links(tweets).iter_slices(_KEYS_AT_ONCE):
                    keys = list(dict.fromkeys(key for url in links["urls"] for key in self.service.keys(url)))
                    waiting |= dict.fromkeys(self.store.read(partial(self._expired, keys=keys)))
                    due, size = list(waiting), self.service.at_once
                    waiting = dict.fromkeys(due[len(due) // size * size :])
                    yield from (due[at : at + size] for at in range(0, len(due) - len(waiting), size))
        if waiting:
            yield list(waiting)

    def _expired(self, tx: Transaction, keys: list[str]) -> list[str]:
        cached, now = self._cached(tx, keys), tx.now()
        return [key for key in keys if key not in cached or cached[key].until <= now]

    def _cached(self, tx: Transaction, keys: list[str]) -> dict[str, _Cached]:
        places = {self._place(key): key for key in keys}
        found = tx.records.get(LOOKUPS, list(places))
        return {places[place]: msgspec.json.decode(value, type=_Cached) for place, value in found.items()}

    def _note(self, tx: Transaction, lease: Lease, keys: list[str], answer: Answer) -> None:
        """A link is usually listed soon after it is posted, so the rest doubles each time that the answer is the same."""
        if not lease.take(tx):
            return
        before, now, cached = self._cached(tx, keys), tx.now(), {}
        for key in keys:
            listed = key in answer.listed
            rest = 2 * before[key].rest if key in before and before[key].listed == listed else _HOUR
            rest = max(min(rest, _LONGEST_REST[listed]), answer.seconds)
            cached[self._place(key)] = msgspec.json.encode(_Cached(now + int(rest * 1e6), rest, listed)).decode()
        cleared = {key for key, was in before.items() if was.listed} - answer.listed
        if answer.listed or cleared:
            editions.amend(tx, self.service.name, _entries(answer.listed), _entries(cleared))
        tx.records.put(LOOKUPS, cached)

    def _place(self, key: str) -> str:
        return f"{self.service.name} {xxh3_128_hexdigest(key.encode())}"


def forget(store: Store) -> None:
    """Empty the cache, so that everything is asked about again."""
    for page in store.record_pages(LOOKUPS):
        store.write(lambda tx: tx.records.put(LOOKUPS, dict.fromkeys(page)))  # noqa: B023


def _links(tweets: pl.DataFrame) -> pl.DataFrame:
    """The newest first."""
    urls = (
        tweets.drop_nulls("urls").sort("time", descending=True, nulls_last=True).select(pl.col("urls").str.split(" "))
    )
    return urls.explode("urls").drop_nulls().unique(maintain_order=True)


def _entries(keys: set[str]) -> set[str]:
    return {entry for key in keys if (entry := blocklists.entry(key))}
