"""Record how far each partition has been stored. An offset moves in the same transaction as its events."""

import secrets
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from kafka import TopicPartition

from graphstore.records.collection import CONSUMER_GROUP, RecordCollection
from graphstore.store import Store, Transaction
from ingest.kafka.admin import KafkaAdmin

OFFSETS = RecordCollection("offset", str, accounts=None)
"""Each partition's `Offset`, with a space between its two fields."""


class Offset(NamedTuple):
    """Holds the next offset to read in a partition. It holds only as long as the topic has this id."""

    topic_id: str
    next: int


Moves = Mapping[TopicPartition, tuple[Offset | None, Offset]]
"""This gives, for each partition, the offset that the store must hold, and the one to put in its place."""


def read_offsets(
    tx: Transaction, partitions: Iterable[TopicPartition], lock: bool = False
) -> dict[TopicPartition, Offset]:
    """Return the stored offset of each of these partitions that has one."""
    keys = {partition_name(partition): partition for partition in partitions}
    found = OFFSETS.get(tx, keys, lock)
    return {keys[key]: Offset(value.split()[0], int(value.split()[1])) for key, value in found.items()}


def move(tx: Transaction, moves: Moves) -> bool:
    """Make all of these moves, or make none and return False if any stored offset is not the expected one.

    This is how a consumer that has lost a partition finds out that its successor has moved on.
    """
    current = read_offsets(tx, moves, lock=True)
    if any(current.get(partition) != expected for partition, (expected, _) in moves.items()):
        return False
    OFFSETS.put(tx, {partition_name(partition): f"{to.topic_id} {to.next}" for partition, (_, to) in moves.items()})
    return True


def lag(store: Store, admin: KafkaAdmin, topics: Iterable[str]) -> int:
    """Return the number of offsets in these topics that are not stored yet, whichever consumer has them."""
    topic_ids = admin.partitions(topics)
    ends, offsets = admin.end_offsets(topic_ids), store.read(lambda tx: read_offsets(tx, topic_ids))
    positions = {part: offset.next for part, offset in offsets.items() if offset.topic_id == topic_ids[part]}
    positions |= admin.start_offsets(ends.keys() - positions.keys())
    return sum(max(0, end - positions[partition]) for partition, end in ends.items())


def default_group(store: Store) -> str:
    """Return the name of the store's own consumer group, which is made up on first use.

    If two stores shared a group, each would silently get only some of the partitions.
    """

    def read_or_create(tx: Transaction) -> str:
        group = CONSUMER_GROUP.get(tx, lock=True) or f"enwalk-{secrets.token_hex(4)}"
        CONSUMER_GROUP.put(tx, group)
        return group

    return store.write(read_or_create)


def partition_name(partition: TopicPartition) -> str:
    """Return a partition's name in records and messages, such as "tweets/0"."""
    return f"{partition.topic}/{partition.partition}"
