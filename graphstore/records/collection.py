"""Defines a typed collection of records, which declares its indexes, its counters and the account ids that it holds.

Everything that is stored beside the graph lives in such a collection. Indexes and counters are updated in the same
transaction as the records. Erasure and retention (lifecycle.py) work from the declarations alone.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Generic, TypeVar, cast

import msgspec

from graphstore.records import tombstones
from graphstore.store import PAGE_SIZE, Store, Transaction

Value = TypeVar("Value")

COLLECTIONS: list["RecordCollection[Any]"] = []
"""Every collection that the imported modules have declared."""


def account_key(account: str, name: str = "") -> str:
    """Return a key that belongs to an account. Without a name, it is a prefix of that account's keys and no other's."""
    return f"{len(account)}:{account}{name}"


def in_key(key: str, value: object) -> list[str]:
    """Declare that each record's key is an account's id."""
    return [key]


def in_key_prefix(key: str, value: object) -> list[str]:
    """Declare that each record's key was made by `account_key`, and so starts with an account's id."""
    length, _, rest = key.partition(":")
    return [rest[: int(length)]]


@dataclass(frozen=True)
class Index(Generic[Value]):
    """Orders a collection in a second way. `keys` gives the entries of a record, which must differ from all others'."""

    kind: str
    keys: Callable[[Value], Iterable[str]]

    def get(self, tx: Transaction, entries: Iterable[str]) -> dict[str, str]:
        """Return those of these entries that exist, each with its record's key."""
        return tx.records.get(self.kind, list(entries))

    def scan(self, tx: Transaction, prefix: str, after: str, limit: int) -> dict[str, str]:
        """Return the entries that follow `prefix + after`, without the prefix, each with its record's key."""
        found = tx.records.scan(self.kind, prefix, prefix + after, limit)
        return {entry.removeprefix(prefix): key for entry, key in found.items()}


@dataclass(frozen=True)
class Retention(Generic[Value]):
    """Says which setting limits the age of a collection's records, in days.

    `keep` returns what is left of a value once everything before a time has expired, or None. Without it, a record's
    age counts from the first retention pass that saw it.
    """

    setting: str
    keep: Callable[[Value, int], Value | None] | None = None


@dataclass(frozen=True, eq=False)
class RecordCollection(Generic[Value]):
    """Stores values of one type under text keys. A `str` is stored as it is, and any other type as JSON."""

    kind: str
    """The name under which the records are stored. It is part of the store's format."""
    value_type: type[Value]
    _: KW_ONLY
    accounts: Callable[[str, Value], Iterable[str]] | None
    """Gives the account ids that a record's key and value hold. None declares that no record holds any."""
    mentions: Callable[[Value], Iterable[str]] = lambda _: ()
    """Gives the words of a value that may spell an account's id or handle, such as those of a link."""
    redact: Callable[[Value, set[str]], Value | None] = lambda value, erased: None
    """Returns a value without some of its ids and mentions. By default, the whole record is deleted."""
    on_erase: Callable[[Transaction], None] | None = None
    """Takes erased accounts out of a collection whose records may not simply be rewritten, in place of `redact`."""
    indexes: tuple[Index[Value], ...] = ()
    counted_as: Callable[[Value], Iterable[str]] | None = None
    """Gives the groups in which a record is counted. If it is set, the whole collection is counted too."""
    retention: Retention[Value] | None = None

    def __post_init__(self) -> None:
        COLLECTIONS.append(self)

    def get(self, tx: Transaction, keys: Iterable[str], lock: bool = False) -> dict[str, Value]:
        """Return the records that exist among these keys. With `lock`, no other transaction can change the keys."""
        return self._decoded((tx.records.lock if lock else tx.records.get)(self.kind, list(keys)))

    def one(self, tx: Transaction, key: str, lock: bool = False) -> Value | None:
        """Return the record with this key, or None."""
        return self.get(tx, [key], lock).get(key)

    def scan(
        self, tx: Transaction, prefix: str = "", after: str | None = None, limit: int = PAGE_SIZE
    ) -> dict[str, Value]:
        """Return the first records past the key `after` whose keys start with `prefix`, in the order of the keys."""
        return self._decoded(tx.records.scan(self.kind, prefix, after, limit))

    def all(self, tx: Transaction, prefix: str = "") -> dict[str, Value]:
        """Return every record whose key starts with `prefix`. Use `pages` if they may be many."""
        found: dict[str, Value] = {}
        while len(page := self.scan(tx, prefix, next(reversed(found), None))) == PAGE_SIZE:
            found |= page
        return found | page

    def pages(self, store: Store, size: int = 1_000) -> Iterator[dict[str, Value]]:
        """Yield the whole collection. Each page is read in a transaction of its own, so writers never wait."""
        return map(self._decoded, store.record_pages(self.kind, size))

    def is_empty(self, tx: Transaction) -> bool:
        """Return whether the collection has no record."""
        return not tx.records.scan(self.kind, limit=1)

    def count(self, tx: Transaction, lock: bool = False) -> int:
        """Return the number of records, from the counter that `counted_as` keeps. With `lock`, it cannot change."""
        return COUNTERS.one(tx, f"{self.kind}/", lock) or 0

    def counts(self, tx: Transaction, groups: Iterable[str]) -> Counter[str]:
        """Return the number of records in each of these groups of `counted_as`."""
        found = COUNTERS.get(tx, [f"{self.kind}/{group}" for group in groups])
        return Counter({key.removeprefix(f"{self.kind}/"): number for key, number in found.items()})

    def put(self, tx: Transaction, values: Mapping[str, Value | None], check_erased: bool = True) -> None:
        """Write each value, or delete the record where the value is None.

        Erased accounts are taken out first, since one may have been erased after the caller read it. An erasure that
        begins after that check waits for this transaction. A caller that holds the accounts' locks needs neither, and
        may turn the check off.
        """
        if not values:
            return
        if check_erased and self.accounts:
            tombstones.delay_erasure(tx)
            values = {**values, **self.redactions(tx, values)}
        if self.indexes or self.counted_as:
            self.update_indexes(tx, self.get(tx, values, lock=True), values)
        tx.records.put(self.kind, {key: self._encoded(value) for key, value in values.items()})

    def delete(self, tx: Transaction, keys: Iterable[str]) -> None:
        """Delete the records with these keys."""
        self.put(tx, dict.fromkeys(keys), check_erased=False)

    def redactions(self, tx: Transaction, values: Mapping[str, Value | None]) -> dict[str, Value | None]:
        """Return what is left of each of these records that names an erased account."""
        if self.accounts is None or not tombstones.exist(tx):
            return {}
        present = {key: value for key, value in values.items() if value is not None}
        ids = {key: set(self.accounts(key, value)) for key, value in present.items()}
        words = {key: set(self.mentions(value)) for key, value in present.items()}
        erased = tombstones.erased_among(tx, set[str]().union(*ids.values()), set[str]().union(*words.values()))
        return {key: self.redact(value, erased) for key, value in present.items() if erased & (ids[key] | words[key])}

    def update_indexes(self, tx: Transaction, old: Mapping[str, Value], new: Mapping[str, Value | None]) -> None:
        """Bring the indexes and the counters up to date after the `old` records have been replaced by the `new`."""
        present = {key: value for key, value in new.items() if value is not None}
        for index in self.indexes:
            removed = {entry: None for value in old.values() for entry in index.keys(value)}
            added = {entry: key for key, value in present.items() for entry in index.keys(value)}
            tx.records.put(index.kind, {**removed, **added})
        if self.counted_as:
            changes = Counter(group for value in present.values() for group in ("", *self.counted_as(value)))
            changes.subtract(group for value in old.values() for group in ("", *self.counted_as(value)))
            changed = {f"{self.kind}/{group}": change for group, change in changes.items() if change}
            before = COUNTERS.get(tx, changed, lock=True)
            COUNTERS.put(tx, {key: (before.get(key, 0) + change) or None for key, change in changed.items()})

    def _encoded(self, value: Value | None) -> str | None:
        return value if value is None or isinstance(value, str) else msgspec.json.encode(value).decode()

    def _decoded(self, stored: dict[str, str]) -> dict[str, Value]:
        if self.value_type is str:
            return cast(dict[str, Value], stored)
        return {key: msgspec.json.decode(value, type=self.value_type) for key, value in stored.items()}


@dataclass(frozen=True)
class Singleton(Generic[Value]):
    """Reads and writes one record of a collection, under a fixed key."""

    collection: RecordCollection[Value]
    key: str

    def get(self, tx: Transaction, lock: bool = False) -> Value | None:
        """Return the value, or None if there is none. With `lock`, no other transaction can change it."""
        return self.collection.one(tx, self.key, lock)

    def put(self, tx: Transaction, value: Value | None) -> None:
        """Write the value, or delete the record if it is None."""
        self.collection.put(tx, {self.key: value})


COUNTERS = RecordCollection("count", int, accounts=None)
"""The counters of all collections, under the collection's kind and the group. One that is zero is not stored."""
METADATA = RecordCollection("store", str, accounts=None)
"""Facts about the store itself, each a `Singleton`."""
FORMAT = Singleton(METADATA, "format")
"""The format version of a Neo4j store. SQLite keeps it in the file's header."""
CONSUMER_GROUP = Singleton(METADATA, "group")
"""The store's own Kafka consumer group. Two stores in one group would each get only some of the partitions."""
