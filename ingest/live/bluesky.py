"""Bluesky's profiles, for the counts of followers and follows that Jetstream does not carry."""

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
from ingest import formats
from ingest.content.checks import Lists
from ingest.events import check
from ingest.http_client import HttpClient
from ingest.live.listener import now

DID = r"^did:[a-z]+:[a-zA-Z0-9._:%-]*[a-zA-Z0-9._-]$"

log = logging.getLogger("enwalk.live")

_AT_ONCE = 25
_BETWEEN_REQUESTS = 0.2
_AFTER_FAILURE = 60.0
_REMEMBERED = 100_000


class ProfileFetcher:
    def __init__(self, url: str) -> None:
        self._api = HttpClient("Bluesky", url, timeout=3)
        self._asked: OrderedDict[str, int] = OrderedDict()
        """When, the oldest first. So an account that Bluesky does not know is not asked about again at once."""
        self._resting_until = self._next_request = 0.0

    def wanted(self, accounts: Accounts) -> list[str]:
        """Those with no counts from the last day. After a failure, none for a while."""
        if time.monotonic() < self._resting_until:
            return []
        state, since = accounts.state, now() - DAY
        lacking = (state["profile_followers"] < 0) | (state["profile_time"] < since)
        dids = accounts.ids.filter(pl.Series(lacking) & accounts.ids.str.contains(DID))
        return [did for did in dids if self._asked.get(did, 0) < since]

    def fetch(self, store: Store, dids: list[str], live: bool, fence: Callable[[Transaction], None]) -> None:
        """Store their profiles. A failure is only logged, so that their alerts are raised without."""

        def write(tx: Transaction) -> None:
            fence(tx)
            reducer.apply(tx, batch, live=live)

        for start in range(0, len(dids), _AT_ONCE):
            some = dids[start : start + _AT_ONCE]
            try:
                batch = self._ask(some)
            except EnwalkError as error:
                rest = error.seconds if isinstance(error, RateLimited) else _AFTER_FAILURE
                self._resting_until = time.monotonic() + rest
                log.warning("%s For %.0f s, suspects are judged without their profiles.", error, rest)
                return
            store.write(write)
            for did in some:
                self._asked[did] = now()
                self._asked.move_to_end(did)
                if len(self._asked) > _REMEMBERED:
                    self._asked.popitem(last=False)

    def _ask(self, dids: list[str]) -> Batch:
        """An account could label itself, so only profiles are taken from the answer."""
        time.sleep(max(0, self._next_request - time.monotonic()))
        self._next_request = time.monotonic() + _BETWEEN_REQUESTS
        answer = self._api.call("GET", "/xrpc/app.bsky.actor.getProfiles", params={"actors": dids})
        options = formats.ReadOptions(format="atproto", seen=str(now()))
        found = formats.read([answer.content], options, lambda _: (self._api.name, 0))
        for reason in found.unreadable.values():
            raise EnwalkError(f"Bluesky's answer cannot be used: {reason}.")
        batch = check(found, Lists())
        known = pl.when(pl.col("created") > 0).then("created")  # an unknown date is given as the year 1
        return Batch(
            profiles=batch.profiles.filter(pl.col("account").is_in(dids)).with_columns(known), rejects=batch.rejects
        )
