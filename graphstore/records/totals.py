"""Keeps the store's totals, such as its number of accounts, so that reading them scans nothing.

The totals are split over 16 records, the *shards*. A writer locks one at random, so writers seldom wait for each other.
"""

import random
from collections import Counter

from graphstore.records.collection import RecordCollection
from graphstore.records.rejects import REJECTS
from graphstore.store import Transaction

_TOTALS = RecordCollection("totals", dict[str, int], accounts=None)
_NAMES = ("accounts", "tweets", "follows", "labels", "rejected", "linked", "writes")
"""`linked` counts the accounts that follow or are followed, and `writes` the transactions that held a shard."""
_SHARDS = [f"{shard:02}" for shard in range(16)]
_rng = random.SystemRandom()


class TotalsUpdate:
    """Holds one transaction's changes to the totals, and the lock on a shard.

    Every writer of events holds a shard. So `exclusive`, which locks them all, shuts out every other writer.
    """

    def __init__(self, tx: Transaction, exclusive: bool = False) -> None:
        self._tx = tx
        self._shard = _rng.choice(_SHARDS)
        held = _TOTALS.get(tx, _SHARDS if exclusive else [self._shard], lock=True)
        self._totals = Counter(held.get(self._shard, {}))

    def add(self, **changes: int) -> None:
        """Add these amounts to the totals of the same names."""
        self._totals.update(changes)

    def save(self) -> None:
        """Write the shard back."""
        self.add(writes=1)
        _TOTALS.put(self._tx, {self._shard: dict(self._totals)})


def totals(tx: Transaction) -> dict[str, int]:
    """Return the numbers of accounts, tweets, follows, labels, rejected events, linked accounts and writes."""
    shards = _TOTALS.get(tx, _SHARDS).values()
    return {name: sum(shard.get(name, 0) for shard in shards) for name in _NAMES} | {"rejected": REJECTS.count(tx)}
