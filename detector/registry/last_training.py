"""The store's note of the last training, from which the schedule tells when the next one is due."""

from typing import Self

import msgspec

from graphstore.records.lease import Lease
from graphstore.records.totals import totals
from graphstore.store import Transaction

SCHEDULE = "schedule"
WALKER = "walker"
"""The lease that a scheduled training holds."""


class LastTraining(msgspec.Struct):
    time: int
    labels: int
    accounts: int

    @classmethod
    def now(cls, tx: Transaction) -> Self:
        counts = totals(tx)
        return cls(tx.now(), counts["labels"], counts["accounts"])

    @classmethod
    def noted(cls, tx: Transaction) -> Self | None:
        last = tx.records.get(SCHEDULE, ["last"]).get("last")
        return msgspec.json.decode(last, type=cls) if last else None

    def note(self, tx: Transaction) -> None:
        tx.records.put(SCHEDULE, {"last": msgspec.json.encode(self).decode()})


def is_training(tx: Transaction) -> bool:
    return Lease(WALKER, 0).is_held(tx)


def ask_for_training(tx: Transaction) -> bool:
    """With no record of a last run, one is due. False if one is under way, which would write that record."""
    if not (training := is_training(tx)):
        tx.records.put(SCHEDULE, {"last": None})
    return not training
