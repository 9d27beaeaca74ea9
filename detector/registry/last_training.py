"""Keeps the store's note of the last training, from which the schedule tells when the next one is due."""

from typing import Self

import msgspec

from graphstore.records.collection import RecordCollection, Singleton
from graphstore.records.lease import Lease
from graphstore.records.totals import totals
from graphstore.store import Transaction

TRAINING_LEASE = "walker"
"""A scheduled training holds the lease of this name."""


class LastTraining(msgspec.Struct):
    """This notes when a training began, and how many labels and accounts the store held then."""

    time: int
    labels: int
    accounts: int

    @classmethod
    def now(cls, tx: Transaction) -> Self:
        """Return the note of a training that begins now."""
        counts = totals(tx)
        return cls(tx.now(), counts["labels"], counts["accounts"])


LAST_TRAINING = Singleton(RecordCollection("schedule", LastTraining, accounts=None), "last")


def is_training(tx: Transaction) -> bool:
    """Return whether a scheduled training is under way."""
    return Lease(TRAINING_LEASE, 0).is_held(tx)


def ask_for_training(tx: Transaction) -> bool:
    """Make a training due, by deleting the note. Return False if one is under way, which would write it again."""
    if not (training := is_training(tx)):
        LAST_TRAINING.put(tx, None)
    return not training
