"""What a back end provides: transactions of bulk reads and writes, with no arithmetic."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, Self, TypeVar

import polars as pl

from graphstore.records.backend import RecordBackend
from graphstore.runtime.errors import EnwalkError, TransactionTooLarge

FORMAT_VERSION = 2
"""Format 2 only adds to format 1 (see profile_times.py and tombstones.py), so migrating a store only stamps it."""
Result = TypeVar("Result")
Admitted = Callable[[pl.Series], pl.Series]

ACCOUNT = pl.Schema(
    {
        "id": pl.String,
        "version": pl.Int64,  # rises with every write to the account
        "stale_since": pl.Int64,  # null while its edges' dynamics are current
        "state": pl.Binary,  # see accounts.py; null for an account that this transaction created
        "handle": pl.String,
        "sources": pl.String,  # each source's label, as JSON
    }
)

PAIR = pl.Schema(
    {
        "follower": pl.String,
        "followed": pl.String,
        "time": pl.Int64,
        "live": pl.Boolean,  # a follow, or else the tombstone of an unfollow
        "keys": pl.String,  # the keys of its follow events, as JSON
        "dynamics": pl.Int64,  # see dynamics.pack
    }
)
EDGE = pl.Schema({"follower": pl.String, "followed": pl.String, "dynamics": pl.Int64})
DATED = pl.Schema({"follower": pl.String, "followed": pl.String, "time": pl.Int64})
STALE = pl.Schema({"id": pl.String, "version": pl.Int64, "degree": pl.Int64})


class Conflict(Exception):
    """What a transaction looked up changed before it was locked, so the transaction is run again."""


class Transaction(ABC):
    """Writes, and reads by pair, name only accounts that this transaction has locked."""

    records: RecordBackend

    @abstractmethod
    def now(self) -> int:
        """The store's clock, which all writers share."""

    @abstractmethod
    def lock(self, ids: pl.Series) -> None:
        """Lock those of these accounts that exist, in the order given."""

    @abstractmethod
    def claim(self, ids: pl.Series, admitted: Admitted = lambda missing: missing) -> pl.DataFrame:
        """Lock these accounts in the order given, creating the missing ones. Their ACCOUNT rows, in that order.

        `admitted` is asked which of the missing ids may be written. The others get a row all the same, and must be
        removed before the transaction ends. Their ids then never reach the store's files.
        """

    @abstractmethod
    def accounts(self, ids: pl.Series) -> pl.DataFrame:
        """The ACCOUNT rows of those that exist."""

    @abstractmethod
    def accounts_after(self, last: str, limit: int) -> pl.DataFrame:
        """A page of ACCOUNT rows, in the back end's order of ids."""

    @abstractmethod
    def ids_named(self, handles: Sequence[str], limit: int) -> list[str]:
        """The ids of accounts that have one of these handles, or else that have one in another case."""

    @abstractmethod
    def ids_labelled(self, label: str) -> list[str]:
        """This reads every account."""

    @abstractmethod
    def put_accounts(self, rows: pl.DataFrame) -> None:
        """Write the given columns of each row: those of ACCOUNT, and those that `Accounts.encode` adds for analysts."""

    @abstractmethod
    def remove_accounts(self, ids: pl.Series) -> None:
        """Remove accounts that have no pairs and no tweets."""

    @abstractmethod
    def stale(self, before: int, hubs_before: int, hub_degree: int, limit: int) -> pl.DataFrame:
        """STALE rows, longest stale first: accounts marked by `before`, but hubs only if marked by `hubs_before`."""

    @abstractmethod
    def staleness(self) -> tuple[int, int | None]:
        """How many accounts are stale, and the oldest mark."""

    @abstractmethod
    def pairs(self, ends: pl.DataFrame) -> pl.DataFrame:
        """The PAIR rows that exist among these (follower, followed)."""

    @abstractmethod
    def pairs_of(self, ids: pl.Series, incoming: bool = False, limit: int | None = None) -> pl.DataFrame:
        """PAIR rows that start at these accounts, or that end there."""

    @abstractmethod
    def add_pairs(self, rows: pl.DataFrame) -> None:
        """Write PAIR rows that do not exist."""

    @abstractmethod
    def remove_pairs(self, ends: pl.DataFrame) -> None: ...

    @abstractmethod
    def edges_at(self, ids: pl.Series) -> pl.DataFrame:
        """An EDGE row for each live follow with an end among these accounts, once."""

    @abstractmethod
    def edges_between(self, first: str, last: str, column: Literal["time", "dynamics"]) -> pl.DataFrame:
        """follower, followed and one more PAIR column for each live follow by the accounts in this range of ids."""

    @abstractmethod
    def follows_of(self, ids: pl.Series, incoming: bool, most: int) -> pl.DataFrame:
        """DATED rows for the live follows by these accounts, or of them: at most so many for each account."""

    @abstractmethod
    def follows_among(self, ends: pl.DataFrame) -> pl.DataFrame:
        """The DATED rows of the live follows among these (follower, followed). They need not be locked."""

    @abstractmethod
    def put_dynamics(self, edges: pl.DataFrame) -> None:
        """Write the dynamics of those EDGE rows that are still live follows."""

    @abstractmethod
    def tweets(self, keys: pl.DataFrame) -> pl.DataFrame:
        """The TWEET rows among these (account, id), or, given only ids, whoever posted them."""

    @abstractmethod
    def tweets_of(self, ids: pl.Series, limit: int | None = None, text: bool = True) -> pl.DataFrame:
        """TWEET rows of these accounts. Without `text`, that column is null."""

    @abstractmethod
    def latest_tweets(self, account: str, limit: int) -> pl.DataFrame:
        """Its newest TWEET rows, newest first."""

    @abstractmethod
    def drop_text(self, ids: pl.Series, before: int) -> None:
        """Remove the text of these accounts' tweets that are dated before a time."""

    @abstractmethod
    def add_tweets(self, rows: pl.DataFrame) -> None:
        """Write TWEET rows that do not exist."""

    @abstractmethod
    def remove_tweets(self, keys: pl.DataFrame) -> None: ...


class Store(ABC):
    """Safe to share between threads. A transaction is a function that may be run more than once."""

    batch_events = 300_000
    """How many events a transaction takes when plenty are waiting. An account is written once for all of its events."""

    remote = False
    most_events = 0
    """If it is above `batch_events`, a batch from a file may grow to this with the store."""

    def take_less_than(self, events: int, refusal: TransactionTooLarge) -> None:
        """After a batch that the server could not hold."""
        if events <= 1_000:
            raise refusal
        self.batch_events = min(self.batch_events, events // 2)

    @abstractmethod
    def read(self, work: Callable[[Transaction], Result]) -> Result: ...

    @abstractmethod
    def write(self, work: Callable[[Transaction], Result]) -> Result: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def scrub(self) -> None:
        """Make what was removed unreadable in the store's files, as far as the back end allows."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def account_pages(self, size: int | None = None) -> Iterator[pl.DataFrame]:
        """Every account's ACCOUNT row. Each page has a transaction of its own, so writers never wait."""
        last, size = "", size or (10_000 if self.remote else 50_000)  # a server holds a whole page in its heap
        while len(page := self.read(lambda tx: tx.accounts_after(last, size))):  # noqa: B023
            yield page
            last = page["id"][-1]

    def record_pages(self, kind: str, size: int = 1_000, prefix: str = "") -> Iterator[dict[str, str]]:
        after = None
        while page := self.read(lambda tx: tx.records.scan(kind, prefix, after, size)):  # noqa: B023
            yield page
            after = next(reversed(page))


def check_format(version: int, where: str) -> None:
    if version > FORMAT_VERSION:
        raise EnwalkError(
            f"The store at {where} has format {version}, but this enwalk reads up to {FORMAT_VERSION}: upgrade enwalk."
        )
