"""Defines the interface that SQLite and Neo4j both implement.

A `Store` runs functions in transactions, and hands each function a `Transaction`:

    rows = store.read(lambda tx: tx.accounts(ids))

A transaction only reads and writes tables of rows, as polars frames with the schemas below. What to write is decided
once for both back ends, by the reducer and the refresher. These terms are used throughout:

- A *relationship* is the newest thing that one account did about following another: a follow or an unfollow. An
  unfollow is stored so that an older follow which arrives later does not undo it.
- An *edge* is a relationship that is a follow. Its *dynamics* say how alike its two accounts behave (dynamics.py).
- An account is *stale* from when its behaviour changes until the refresher has updated the dynamics of its edges.
- A *hub* is an account with very many edges.
- A *record* is a text that is stored beside the graph, under a kind and a key. records/ gives records types and indexes.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Literal, Protocol, Self, TypeVar

import polars as pl

from graphstore.runtime.errors import EnwalkError, TransactionTooLarge

FORMAT_VERSION = 2
"""Format 2 only adds to format 1: profile times, tombstones of names, and the indexes and counters of records.

A back end migrates a store by writing this number. `records.lifecycle.build_indexes` then adds what records lack.
"""
ACCOUNT_PAGE_SIZE = 10_000
"""One query reads at most this many accounts. Neo4j holds its result in the heap, and SQLite in one text of up to 1 GB."""
PAGE_SIZE = 5_000
"""How many records a scan returns by default."""
Result = TypeVar("Result")
IdFilter = Callable[[pl.Series], pl.Series]
"""A function that is given some account ids and returns those of them that pass."""

ACCOUNT = pl.Schema(
    {
        "id": pl.String,
        "version": pl.Int64,  # It rises with every write to the account.
        "stale_since": pl.Int64,  # It is null unless the account is stale.
        "state": pl.Binary,  # See accounts/state.py. It is null for an account that this transaction created.
        "handle": pl.String,
        "sources": pl.String,  # It holds the label that each source gave, as JSON.
    }
)
RELATIONSHIP = pl.Schema(
    {
        "follower": pl.String,
        "followed": pl.String,
        "time": pl.Int64,
        "live": pl.Boolean,  # It is true for a follow, and false for an unfollow.
        "keys": pl.String,  # It holds the keys of the follow events, as JSON. See reducer/follows.py.
        "dynamics": pl.Int64,  # See dynamics.pack.
    }
)
"""The columns of a relationship."""
EDGE = pl.Schema({"follower": pl.String, "followed": pl.String, "dynamics": pl.Int64})
DATED_EDGE = pl.Schema({"follower": pl.String, "followed": pl.String, "time": pl.Int64})
STALE_ACCOUNT = pl.Schema({"id": pl.String, "version": pl.Int64, "degree": pl.Int64})


class Conflict(Exception):
    """Something that a transaction read changed before it was locked, so the store runs the transaction again."""


class RecordBackend(Protocol):
    """Reads and writes the records of one transaction, which are text values under a kind and a key."""

    def get(self, kind: str, keys: Sequence[str]) -> dict[str, str]:
        """Return the values of those keys that have one."""

    def lock(self, kind: str, keys: Sequence[str]) -> dict[str, str]:
        """Return what `get` does, and keep other transactions from these keys, present or not, until this one ends."""

    def put(self, kind: str, values: Mapping[str, str | None]) -> None:
        """Write each value, or remove the record where the value is None."""

    def scan(self, kind: str, prefix: str = "", after: str | None = None, limit: int = PAGE_SIZE) -> dict[str, str]:
        """Return the first records past the key `after` whose keys start with `prefix`, in the back end's order."""

    def kinds(self) -> list[str]:
        """Return every kind that has a record."""


class Transaction(Protocol):
    """A transaction reads and writes accounts, relationships and tweets in bulk.

    Lock accounts before you write them, their relationships or their tweets. Do so in one call, with the ids sorted so
    that writers cannot deadlock. Other reads need no lock, except where their docstrings say so. A method that takes
    `ends` takes a frame with the columns follower and followed. Tweets have the columns of `batch.TWEET`.
    """

    records: RecordBackend
    """The records beside the graph. Use them through a `RecordCollection`."""

    def now(self) -> int:
        """Return the time on the store's clock, which all writers share, in microseconds since 1970."""

    # Accounts

    def lock(self, ids: pl.Series) -> None:
        """Lock those of these accounts that exist, in the order given."""

    def lock_or_create(self, ids: pl.Series, may_create: IdFilter = lambda missing: missing) -> pl.DataFrame:
        """Lock these accounts in the order given, create the missing ones, and return ACCOUNT rows in that order.

        `may_create` picks the missing ids that may be stored. The others get a row too, but the caller must remove
        them before the transaction ends. Their ids then never reach the store's files.
        """

    def accounts(self, ids: pl.Series) -> pl.DataFrame:
        """Return the ACCOUNT rows of those of these accounts that exist."""

    def accounts_after(self, last: str, limit: int) -> pl.DataFrame:
        """Return a page of the ACCOUNT rows that follow the id `last`, in the back end's order of ids."""

    def ids_with_handle(self, handles: Sequence[str], limit: int) -> list[str]:
        """Return the ids of the accounts with one of these handles. If there are none, upper and lower case match."""

    def ids_with_label(self, label: str) -> list[str]:
        """Return the ids of the accounts with this label. This scans every account."""

    def put_accounts(self, rows: pl.DataFrame) -> None:
        """Write the given columns of each account. They may be any of ACCOUNT's, and of `Accounts.encode`'s."""

    def remove_accounts(self, ids: pl.Series) -> None:
        """Remove these accounts, which must have no relationships and no tweets left."""

    def stale_accounts(self, before: int, hubs_before: int, hub_degree: int, limit: int) -> pl.DataFrame:
        """Return STALE_ACCOUNT rows for the accounts that became stale by the time `before`, the earliest first.

        An account with more than `hub_degree` edges is included only if it became stale by `hubs_before`.
        """

    def staleness(self) -> tuple[int, int | None]:
        """Return the number of stale accounts, and the earliest time at which one of them became stale."""

    # Relationships and edges

    def relationships(self, ends: pl.DataFrame) -> pl.DataFrame:
        """Return the relationships that exist between these ends, which must be locked."""

    def relationships_of(self, ids: pl.Series, incoming: bool = False, limit: int | None = None) -> pl.DataFrame:
        """Return the relationships that start at these accounts, or with `incoming`, those that end at them."""

    def add_relationships(self, rows: pl.DataFrame) -> None:
        """Write these relationships, which must not exist yet."""

    def remove_relationships(self, ends: pl.DataFrame) -> None:
        """Remove the relationships between these ends."""

    def edges_at(self, ids: pl.Series) -> pl.DataFrame:
        """Return one EDGE row for each edge that starts or ends at one of these accounts."""

    def edges_between(self, first: str, last: str, column: Literal["time", "dynamics"]) -> pl.DataFrame:
        """Return the ends and one more column of each edge whose follower's id is from `first` to `last`."""

    def follows_of(self, ids: pl.Series, incoming: bool, limit: int) -> pl.DataFrame:
        """Return DATED_EDGE rows for up to `limit` outgoing, or incoming, edges of each of these accounts."""

    def follows_among(self, ends: pl.DataFrame) -> pl.DataFrame:
        """Return DATED_EDGE rows for the edges that exist between these ends."""

    def put_dynamics(self, edges: pl.DataFrame) -> None:
        """Write the dynamics in these EDGE rows, and skip any edge that no longer exists."""

    # Tweets

    def tweets(self, keys: pl.DataFrame) -> pl.DataFrame:
        """Return the tweets with these values of (account, id), whose authors must be locked.

        If `keys` has only an id column, return the tweets of any author with those ids. That needs no lock.
        """

    def tweets_of(self, ids: pl.Series, limit: int | None = None, text: bool = True) -> pl.DataFrame:
        """Return the tweets of these accounts, in no set order. Without `text`, that column is null."""

    def latest_tweets(self, account: str, limit: int) -> pl.DataFrame:
        """Return an account's newest tweets, the newest first."""

    def drop_text(self, ids: pl.Series, before: int) -> None:
        """Remove the text of these accounts' tweets that are dated before a time."""

    def add_tweets(self, rows: pl.DataFrame) -> None:
        """Write these tweets, which must not exist yet."""

    def remove_tweets(self, keys: pl.DataFrame) -> None:
        """Remove the tweets with these values of (account, id)."""


class Store(ABC):
    """A store runs functions in transactions, and is safe to share between threads.

    It may run a function more than once, so the function must have no effect outside its transaction.
    """

    remote = False
    """Whether the store is on a server."""
    writable = True
    """Whether this user may change the store. One that may only be read is never migrated."""
    batch_events = 300_000
    """How many events a transaction takes when plenty are waiting. It writes each account once for all of them."""
    max_batch_events = 0
    """If this is above `batch_events`, a batch from a file may grow to this size as the store grows."""

    @abstractmethod
    def read(self, work: Callable[[Transaction], Result]) -> Result:
        """Run a function that only reads, and return its result."""

    @abstractmethod
    def write(self, work: Callable[[Transaction], Result]) -> Result:
        """Run a function, commit what it wrote, and return its result. If it raises, nothing is written."""

    @abstractmethod
    def scrub(self) -> None:
        """Make what was removed unreadable in the store's files, as far as the back end allows."""

    @abstractmethod
    def close(self) -> None:
        """Close the store's connections."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def shrink_batches(self, events: int, error: TransactionTooLarge) -> None:
        """Lower `batch_events` after a batch of this many events failed, or raise the error if it was small already."""
        if events <= 1_000:
            raise error
        self.batch_events = min(self.batch_events, events // 2)

    def account_pages(self, size: int = ACCOUNT_PAGE_SIZE) -> Iterator[pl.DataFrame]:
        """Yield every account's ACCOUNT row. Each page is read in a transaction of its own, so writers never wait."""
        last = ""
        while len(page := self.read(lambda tx: tx.accounts_after(last, size))):  # noqa: B023
            yield page
            last = page["id"][-1]

    def record_pages(self, kind: str, size: int = 1_000) -> Iterator[dict[str, str]]:
        """Yield the records of one kind. Each page is read in a transaction of its own."""
        after = None
        while page := self.read(lambda tx: tx.records.scan(kind, after=after, limit=size)):  # noqa: B023
            yield page
            after = next(reversed(page))


def endpoints(edges: pl.DataFrame) -> pl.Series:
    """Return the distinct ids at either end of these edges or relationships, sorted for locking."""
    return pl.concat([edges["follower"], edges["followed"]]).unique().sort()


def check_format(version: int, location: str) -> None:
    """Refuse a store that a later release has written."""
    if version > FORMAT_VERSION:
        raise EnwalkError(
            f"The store at {location} has format {version}, but this enwalk reads up to {FORMAT_VERSION}: upgrade enwalk."
        )
