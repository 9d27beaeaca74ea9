"""Lets one process at a time do a job.

A *lease* is the right to do the job until a set time. Its holder keeps renewing it, so it lapses if the holder dies.
"""

import uuid

from graphstore.records.collection import RecordCollection
from graphstore.store import Transaction

LEASES = RecordCollection("lease", str, accounts=None)
"""For each job, its holder and the time at which the lease lapses."""

_FREE = "nobody 0"


class LeaseLost(Exception):
    """Another process has taken the job over."""


class Lease:
    """Takes and renews the lease for a job, on behalf of one process. Each renewal lasts for `seconds`."""

    def __init__(self, job: str, seconds: float) -> None:
        self._job = job
        self._duration = int(seconds * 1e6)
        self._holder = uuid.uuid4().hex

    def acquire(self, tx: Transaction) -> bool:
        """Take the lease if it is free, has lapsed or is ours already, and return whether it is now ours."""
        holder, until = self._read(tx)
        if holder != self._holder and until > tx.now():
            return False
        self._renew(tx)
        return True

    def fence(self, tx: Transaction) -> None:
        """Renew the lease, or fail this transaction if someone else has held it since."""
        if self._read(tx)[0] != self._holder:
            raise LeaseLost
        self._renew(tx)

    def release(self, tx: Transaction) -> None:
        """Free the lease if it is ours."""
        if self._read(tx)[0] == self._holder:
            LEASES.put(tx, {self._job: _FREE})

    def is_held(self, tx: Transaction) -> bool:
        """Return whether any process holds the lease."""
        return self._read(tx, lock=False)[1] > tx.now()

    def _read(self, tx: Transaction, lock: bool = True) -> tuple[str, int]:
        """Return the holder, and the time at which the lease lapses."""
        holder, _, until = (LEASES.one(tx, self._job, lock) or _FREE).partition(" ")
        return holder, int(until)

    def _renew(self, tx: Transaction) -> None:
        LEASES.put(tx, {self._job: f"{self._holder} {tx.now() + self._duration}"})
