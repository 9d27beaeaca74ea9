"""How far each partition has been stored. Offsets live in the store, and move in the transaction of their events."""

import secrets
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from kafka import TopicPartition

from graphstore.records.collection import CONSUMER_GROUP, RecordCollection
from graphstore.store import Store, Transaction
from ingest.kafka.admin import KafkaAdmin

OFFSETS = RecordCollection("offset", str, accounts=None)


class Offset(NamedTuple):
    topic_id: str
    next: int


Moves = Mapping[TopicPartition, tuple[Offset | None, Offset]]
"""For each partition, the offset that the store must hold, and the one to put in its place."""


def stored(tx: Transaction, partitions: Iterable[TopicPartition], lock: bool = False) -> dict[TopicPartition, Offset]:
    keys = {name(partition): partition for partition in partitions}
    found = OFFSETS.get(tx, keys, lock)
    return {keys[key]: Offset(value.split()[0], int(value.split()[1])) for key, value in found.items()}


def move(tx: Transaction, moves: Moves) -> bool:
    """All or none. A consumer that has lost a partition finds that its successor has moved the offset."""
    current = stored(tx, moves, lock=True)
    if any(current.get(partition) != expected for partition, (expected, _) in moves.items()):
        return False
    OFFSETS.put(tx, {name(partition): f"{to.topic_id} {to.next}" for partition, (_, to) in moves.items()})
    return True


def lag(store: Store, cluster: KafkaAdmin, names: Iterable[str]) -> int:
    """Offsets in these topics that are not stored yet, whichever consumer has them."""
    topics = cluster.topics(names)
    partitions = [partition for topic in topics.values() for partition in topic.partitions]
    ends, offsets = cluster.ends(partitions), store.read(lambda tx: stored(tx, partitions))
    reached = {part: offset.next for part, offset in offsets.items() if offset.topic_id == topics[part.topic].id}
    reached |= cluster.beginnings(ends.keys() - reached.keys())
    return sum(max(0, end - reached[partition]) for partition, end in ends.items())


def default_group(store: Store) -> str:
    """One for each store. If two stores shared a group, each would silently get only some of the partitions."""

    def read_or_make(tx: Transaction) -> str:
        group = CONSUMER_GROUP.get(tx, lock=True) or f"enwalk-{secrets.token_hex(4)}"
        CONSUMER_GROUP.put(tx, group)
        return group

    return store.write(read_or_make)


def name(partition: TopicPartition) -> str:
    return f"{partition.topic}/{partition.partition}"
