"""Read a consumer's partitions from the stored offsets, and turn their messages into checked batches.

The poller reads ahead of the store, so it remembers the offsets that the store will hold once all its batches are
committed: the *expected* offsets. A rebalance, a failed commit or an error makes those unreliable. The poller then
*rewinds*: it drops what it has gathered, waits until the writer is idle, and seeks to the offsets that the store holds.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from threading import Event
from typing import Any

from kafka import ConsumerRebalanceListener, KafkaConsumer, OffsetAndMetadata, TopicPartition, errors
from kafka.consumer.fetcher import Fetcher

from graphstore.batch import KAFKA_SOURCE_PREFIX, Batch
from graphstore.runtime.errors import EnwalkError
from graphstore.store import Store
from ingest.content.checks import Lists
from ingest.events import check_events
from ingest.files import json_files
from ingest.formats.messages import read_messages
from ingest.formats.options import ReadOptions
from ingest.kafka import offsets
from ingest.kafka.admin import KafkaAdmin
from ingest.kafka.offsets import Moves, Offset, partition_name
from ingest.loader import BATCH_BYTES

log = logging.getLogger("enwalk.consumer")

_LINGER_SECONDS = 0.15
"""A batch is gathered for this long after the last was written, so that the refresher can have the locks."""
_MAX_WAIT_SECONDS = 0.3
"""A batch lingers no longer than this from its start, so the one after a slow write does not linger as well."""
_CHECK_CHUNK_SIZE = 20_000
_CATCH_UP_LAG = 1_000
"""While more messages than this are waiting, a batch is filled further, even if the writer is idle."""
_MAX_SILENCE_SECONDS = 1.0
"""Catching up ends when no message has come for this long, as when the brokers are down."""
_POSITION_LOST = (
    *(errors.NoOffsetForPartitionError, errors.OffsetOutOfRangeError, errors.LogTruncationError),
    *(errors.IllegalStateError, KeyError),  # These mean that a rebalance took the partition away.
)


@dataclass(frozen=True)
class Subscription:
    """A subscription says which topics to consume, in which group, and how to read their messages."""

    topics: tuple[str, ...]
    group: str | None
    """None reads every partition, without joining a group or committing to one."""
    accept_gap: bool
    """Says whether to go on if Kafka has lost messages that were never stored."""
    read_options: Callable[[str], ReadOptions]
    """Returns the options with which a topic's messages are read."""


@dataclass(frozen=True)
class PolledBatch:
    """Holds a batch of checked events, with the moves of offsets that must be committed together with it."""

    batch: Batch
    moves: Moves
    lag: int
    """The number of offsets that come after it in this consumer's partitions."""


class _PartitionRecords(Fetcher.PartitionRecords):  # type: ignore[misc]
    """Lets kafka-python read past a transaction marker that compaction has emptied.

    A commit or an abort is written as a control batch with one record. Compaction may remove that record and keep the
    batch, so that the broker remembers the producer's epoch. kafka-python 3.0 expects the record, and fails every poll.
    """

    def _contains_abort_marker(self, batch: Any) -> bool:
        return bool(batch.records_count and super()._contains_abort_marker(batch))


class Poller(ConsumerRebalanceListener):  # type: ignore[misc]
    """A poller is one member of the consumer group. Only one thread at a time may call `read` and `mirror`."""

    def __init__(self, store: Store, admin: KafkaAdmin, subscription: Subscription, lists: Lists) -> None:
        self._store, self._admin, self._subscription, self._lists = store, admin, subscription, lists
        self._expected: dict[TopicPartition, Offset | None] = {}
        self._topic_ids: dict[TopicPartition, str] = {}
        self._must_seek = Event()
        self._joined = False
        self.writer_idle = Event()
        """The caller clears this while it writes the last batch, and sets it when it is ready for the next."""
        self.writer_idle.set()
        self._consumer = admin.brokers.connect(
            KafkaConsumer,
            group_id=subscription.group,
            enable_auto_commit=False,
            auto_offset_reset="none",  # Any other value skips a gap silently.
            isolation_level="read_committed",
            allow_auto_create_topics=False,
            session_timeout_ms=10_000,
            heartbeat_interval_ms=1_000,
            metadata_max_age_ms=10_000,
            fetch_max_wait_ms=100,
            fetch_max_bytes=2**24,
            metrics_enabled=False,
        )
        self._consumer._fetcher.PartitionRecords = _PartitionRecords
        if subscription.group:
            self._consumer.subscribe(subscription.topics, listener=self)
        else:
            self._consumer.assign(sorted(admin.partitions(subscription.topics)))
            self.rewind()

    def close(self) -> None:
        """Leave the group and disconnect."""
        self._consumer.close(autocommit=False, timeout_ms=3_000)

    def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        """Rewind when a rebalance begins. This runs on the client's I/O thread, which must not wait for the store."""
        self.rewind()

    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        """Pause the new partitions until `read` has found their stored offsets. This too runs on the I/O thread."""
        self._consumer.pause(*assigned)
        self.rewind()
        self._joined = True

    def rewind(self) -> None:
        """Make `read` drop what it has gathered, and go on from the stored offsets."""
        self._must_seek.set()

    def read(self, max_messages: int) -> PolledBatch:
        """Return the next batch, which is empty after a rewind.

        Messages are gathered until the batch is full, or until the poller has caught up and the writer is idle. So
        batches grow with the lag, but never past `max_messages`.
        """
        try:
            with self._admin.brokers.translate_errors():
                if polled := self._gather(max_messages):
                    return polled
                self.writer_idle.wait()  # The batch before this one may still move the stored offsets.
                self._seek()
                return PolledBatch(Batch(), {}, 0)
        except BaseException:
            self.rewind()
            raise

    @property
    def is_positioned(self) -> bool:
        """Return whether the poller has joined its group, and has found its stored offsets to be still in Kafka."""
        return self._joined and not self._must_seek.is_set()

    def position(self, partition: TopicPartition) -> int:
        """Return the offset up to which a partition has been read, or 0 if that is not known yet."""
        offset = self._expected.get(partition)
        return offset.next if offset else 0

    def mirror(self, moves: Moves) -> None:
        """Commit these offsets to the group too, for the usual lag tools. Nothing depends on it, so it may fail."""
        own = {part: OffsetAndMetadata(to.next, "", -1) for part, (_, to) in moves.items() if part in self._expected}
        try:
            if own and self._subscription.group and not self._must_seek.is_set():
                self._consumer.commit(own, timeout_ms=2_000)
        except errors.KafkaError as error:
            log.debug("The group's offsets were not updated: %s", error)

    def _gather(self, max_messages: int) -> PolledBatch | None:
        """Poll until a batch is complete, and return it. Return None if the poller must seek first."""
        checked, count, size = [Batch()], 0, 0
        unchecked = defaultdict[str, list[Any]](list)
        catching_up = True
        began = last_message = time.monotonic()
        deadline = began + _LINGER_SECONDS
        while count < max_messages and size < BATCH_BYTES:
            if not self.writer_idle.is_set():
                deadline = min(time.monotonic() + _LINGER_SECONDS, began + _MAX_WAIT_SECONDS)
            elif not catching_up and time.monotonic() >= deadline:
                break
            self._finish_joining()
            if self._must_seek.is_set():
                return None
            try:
                polled = self._consumer.poll(timeout_ms=25, max_records=min(5_000, max_messages - count))
                last_message = time.monotonic() if polled else last_message
                catching_up = time.monotonic() - last_message < _MAX_SILENCE_SECONDS and self._lag() > _CATCH_UP_LAG
            except _POSITION_LOST:
                return None
            for partition, records in polled.items():
                unchecked[partition.topic] += records
                count += len(records)
                size += sum(record.serialized_value_size for record in records)
            if sum(map(len, unchecked.values())) >= _CHECK_CHUNK_SIZE:
                checked += map(self._check, unchecked.values())
                unchecked.clear()
        try:
            positions = {part: self._consumer.position(part, timeout_ms=1_000) for part in self._expected}
            lag = self._lag()
        except _POSITION_LOST:
            return None
        # If a topic was deleted and made again, the client reads on from the old offset and says nothing.
        same_topics = self._topic_ids.items() <= self._admin.partitions(self._subscription.topics).items()
        if self._must_seek.is_set() or None in positions.values() or not same_topics:
            return None
        reached = {part: Offset(self._topic_ids[part], position) for part, position in positions.items()}
        moves = {part: (self._expected[part], to) for part, to in reached.items() if to != self._expected[part]}
        self._expected.update(reached)
        return PolledBatch(Batch.concat([*checked, *map(self._check, unchecked.values())]), moves, lag)

    def _lag(self) -> int:
        """Return the number of offsets that the poller's partitions have past its positions, as far as it knows."""
        ends = {part: self._consumer.highwater(part) for part in self._expected}
        spans = ((self._consumer.position(part, timeout_ms=0), end) for part, end in ends.items())
        # A partition that has not been fetched from yet may hold any number.
        return sum(_CATCH_UP_LAG + 1 if start is None or end is None else max(0, end - start) for start, end in spans)

    def _finish_joining(self) -> None:
        """Complete a pending join of the group.

        kafka-python 3.0 loses the result of a join that ends between two polls, and may then never join again.
        """
        coordinator = self._consumer._coordinator
        if self._subscription.group and (coordinator.rejoining or coordinator.need_rejoin()):
            coordinator.request_rejoin()
            coordinator.ensure_active_group(timeout_ms=5_000)

    def _check(self, records: list[Any]) -> Batch:
        """Read and check the events in some messages of one topic. A message may hold a list of several."""

        def place(row: int) -> tuple[str, int]:
            return KAFKA_SOURCE_PREFIX + partition_name(records[origins[row]]), records[origins[row]].offset

        values, origins = json_files.flatten_arrays([_strip_schema_id(record.value or b"") for record in records])
        events = read_messages(values, self._subscription.read_options(records[0].topic), place)
        null = {row: "the message is null" for row in events.unreadable if records[origins[row]].value is None}
        return check_events(replace(events, unreadable=events.unreadable | null), self._lists)

    def _seek(self) -> None:
        """Move each assigned partition to its stored offset. One whose topic no longer exists stays paused."""
        self._must_seek.clear()
        topic_ids = self._admin.partitions(self._subscription.topics)
        assigned = self._consumer.assignment()
        partitions = sorted(assigned & topic_ids.keys())
        self._topic_ids = {part: topic_ids[part] for part in partitions}
        stored = self._store.read(lambda tx: offsets.read_offsets(tx, partitions))
        starts, ends = self._admin.start_offsets(partitions), self._admin.end_offsets(partitions)
        positions = {part: self._resume_offset(part, stored.get(part), starts[part], ends[part]) for part in partitions}
        self._expected = {part: stored.get(part) for part in partitions}
        try:
            self._consumer.pause(*assigned)
            for part in assigned:
                self._consumer.seek(part, positions.get(part, 0))
            self._consumer.resume(*partitions)
        except (ValueError, KeyError):  # A rebalance came between.
            self.rewind()
        self.mirror({part: (None, offset) for part, offset in stored.items() if offset.next == positions[part]})

    def _resume_offset(self, partition: TopicPartition, stored: Offset | None, start: int, end: int) -> int:
        """Return the offset from which to read a partition. A gap since the stored one is an error, unless accepted."""
        if stored is None:
            return start
        name = partition_name(partition)
        if stored.topic_id != self._topic_ids[partition]:
            gap = f"The topic {partition.topic} was deleted and made again, so events in the old one may be lost"
        elif stored.next < start:
            gap = f"Offsets {stored.next} to {start - 1} of {name} left Kafka before they were stored"
        elif stored.next > end:
            gap = f"{name} now ends at offset {end}, before the stored offset {stored.next}"
        else:
            return stored.next
        if not self._subscription.accept_gap:
            raise EnwalkError(f"{gap}: to go on from what Kafka still has, run enwalk consume --accept-gap.")
        log.warning("%s; going on from offset %d.", gap, start)
        return start


def _strip_schema_id(value: bytes) -> bytes:
    """Remove the zero byte and the schema's id that a schema registry's serializers put before the JSON."""
    return value[5:] if value.startswith(b"\0") and value.startswith(b'{"', 5) else value
