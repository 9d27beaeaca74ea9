"""Fetch Bluesky's profiles, for the counts of followers and follows that Jetstream does not carry."""

import logging
import time
from collections import OrderedDict
from collections.abc import Callable

import polars as pl

from graphstore import reducer
from graphstore.accounts.state import Accounts
from graphstore.batch import Batch
from graphstore.columns import DAY
from graphstore.runtime.errors import EnwalkError, RateLimited
from graphstore.store import Store, Transaction
from ingest.content.checks import Lists
from ingest.events import check_events
from ingest.formats.messages import read_messages
from ingest.formats.options import ReadOptions
from ingest.http_client import HttpClient
from ingest.live.listener import now

DID = r"^did:[a-z]+:[a-zA-Z0-9._:%-]*[a-zA-Z0-9._-]$"
"""Matches a decentralised identifier, which is the id of a Bluesky account."""

log = logging.getLogger("enwalk.live")

_ACCOUNTS_PER_REQUEST = 25
_SECONDS_BETWEEN_REQUESTS = 0.2
_SECONDS_AFTER_FAILURE = 60.0
_MAX_REMEMBERED = 100_000


class ProfileFetcher:
    """Fetches suspects' profiles from the AppView at `url`, at most once a day for each account."""

    def __init__(self, url: str) -> None:
        self._api = HttpClient("Bluesky", url, timeout=3)
        self._requested_at: OrderedDict[str, int] = OrderedDict()
        """When each account was requested, the oldest first, so that an unknown one is not requested again at once."""
        self._paused_until = self._next_request = 0.0

    def missing_profiles(self, accounts: Accounts) -> list[str]:
        """Return the DIDs of the accounts that have no counts from the last day.

        After a failure, return none for a while.
        """
        if time.monotonic() < self._paused_until:
            return []
        state, since = accounts.state, now() - DAY
        is_outdated = (state["profile_followers"] < 0) | (state["profile_time"] < since)
        dids = accounts.ids.filter(pl.Series(is_outdated) & accounts.ids.str.contains(DID))
        return [did for did in dids if self._requested_at.get(did, 0) < since]

    def fetch(self, store: Store, dids: list[str], live: bool, fence: Callable[[Transaction], None]) -> None:
        """Fetch and store these accounts' profiles. A failure is only logged, so that their alerts are still raised.

        `fence` is called first in each transaction, and raises if this process may no longer write.
        """

        def write(tx: Transaction) -> None:
            fence(tx)
            reducer.apply(tx, batch, live=live)

        for start in range(0, len(dids), _ACCOUNTS_PER_REQUEST):
            chunk = dids[start : start + _ACCOUNTS_PER_REQUEST]
            try:
                batch = self._request(chunk)
            except EnwalkError as error:
                pause = error.seconds if isinstance(error, RateLimited) else _SECONDS_AFTER_FAILURE
                self._paused_until = time.monotonic() + pause
                log.warning("%s For %.0f s, suspects are judged without their profiles.", error, pause)
                return
            store.write(write)
            for did in chunk:
                self._requested_at[did] = now()
                self._requested_at.move_to_end(did)
                if len(self._requested_at) > _MAX_REMEMBERED:
                    self._requested_at.popitem(last=False)

    def _request(self, dids: list[str]) -> Batch:
        """Request these accounts' profiles. An account could label itself, so no labels are taken from the response."""
        time.sleep(max(0, self._next_request - time.monotonic()))
        self._next_request = time.monotonic() + _SECONDS_BETWEEN_REQUESTS
        response = self._api.call("GET", "/xrpc/app.bsky.actor.getProfiles", params={"actors": dids})
        options = ReadOptions(format="atproto", seen=str(now()))
        found = read_messages([response.content], options, lambda _: (self._api.name, 0))
        for reason in found.unreadable.values():
            raise EnwalkError(f"Bluesky's answer cannot be used: {reason}.")
        batch = check_events(found, Lists())
        known = pl.when(pl.col("created") > 0).then("created")  # An unknown date is given as the year 1.
        profiles = batch.profiles.filter(pl.col("account").is_in(dids)).with_columns(known)
        return Batch(profiles=profiles, rejects=batch.rejects)
