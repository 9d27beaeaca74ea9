"""The store's totals, kept in shards so that writers seldom wait for each other and reading them scans nothing."""

import random
from collections import Counter

import msgspec

from graphstore.store import Transaction

TOTALS = "totals"
NAMES = ("accounts", "tweets", "follows", "labels", "rejected", "linked", "writes")
"""`linked` counts the accounts that follow or are followed, and `writes` the transactions that held a shard."""

_SHARDS = [f"{shard:02}" for shard in range(16)]
_chance = random.SystemRandom()


class Ledger:
    """One transaction's changes to the totals. Every writer of events holds a shard; `exclusive` holds them all."""

    def __init__(self, tx: Transaction, exclusive: bool = False) -> None:
        self._tx = tx
        self._shard = _chance.choice(_SHARDS)
        held = tx.records.lock(TOTALS, _SHARDS if exclusive else [self._shard])
        self._totals = Counter[str](msgspec.json.decode(held.get(self._shard, "{}")))

    def add(self, **changes: int) -> None:
        self._totals.update(changes)

    def save(self) -> None:
        self.add(writes=1)
        self._tx.records.put(TOTALS, {self._shard: msgspec.json.encode(dict(self._totals)).decode()})


def totals(tx: Transaction) -> dict[str, int]:
    shards = [msgspec.json.decode(shard) for shard in tx.records.get(TOTALS, _SHARDS).values()]
    return {name: sum(shard.get(name, 0) for shard in shards) for name in NAMES}
