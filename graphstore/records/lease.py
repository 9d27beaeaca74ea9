"""The right to be the only process that does a job. It lapses if its holder dies."""

import uuid

from graphstore.records.collection import RecordCollection
from graphstore.store import Transaction

LEASES = RecordCollection("lease", str, accounts=None)
"""For each job, its holder and the time at which the lease lapses."""

_FREE = "nobody 0"


class LeaseLost(Exception):
    """Another process has taken the job over."""


class Lease:
    def __init__(self, job: str, seconds: float) -> None:
        self._job = job
        self._term = int(seconds * 1e6)
        self._holder = uuid.uuid4().hex

    def take(self, tx: Transaction) -> bool:
        """Take the lease if it is free, has lapsed or is ours already."""
        holder, until = self._lock(tx)
        if holder != self._holder and until > tx.now():
            return False
        self._extend(tx)
        return True

    def fence(self, tx: Transaction) -> None:
        """Renew the lease, or fail this transaction if someone else has held it since."""
        if self._lock(tx)[0] != self._holder:
            raise LeaseLost
        self._extend(tx)

    def release(self, tx: Transaction) -> None:
        if self._lock(tx)[0] == self._holder:
            LEASES.put(tx, {self._job: _FREE})

    def is_held(self, tx: Transaction) -> bool:
        """By anyone."""
        return int((LEASES.one(tx, self._job) or _FREE).partition(" ")[2]) > tx.now()

    def _lock(self, tx: Transaction) -> tuple[str, int]:
        holder, _, until = (LEASES.one(tx, self._job, lock=True) or _FREE).partition(" ")
        return holder, int(until)

    def _extend(self, tx: Transaction) -> None:
        LEASES.put(tx, {self._job: f"{self._holder} {tx.now() + self._term}"})
