"""One member of the consumer group: reads its partitions from the stored offsets, and checks the events."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from threading import Event
from typing import Any

from kafka import ConsumerRebalanceListener, KafkaConsumer, OffsetAndMetadata, TopicPartition, errors

from graphstore.batch import Batch
from graphstore.runtime.errors import EnwalkError
from graphstore.store import Store
from ingest.content.checks import Lists
from ingest.events import check
from ingest.formats import ReadOptions
from ingest.kafka import control_batches, offsets, values
from ingest.kafka.admin import KafkaAdmin
from ingest.kafka.offsets import Moves, Offset
from ingest.loader import BATCH_BYTES

log = logging.getLogger("enwalk.consumer")

_LINGER = 0.15
"""Seconds between one batch and the next, in which the refresher can have the locks."""
_LONGEST_WAIT = 0.3
"""After a slow batch, the next does not linger as well."""
_CHECKED_AT_ONCE = 20_000
_SILENCE = 1.0
_SLACK = 1_000
"""While more messages than this are waiting, a parcel is filled further, even if the store is idle,
unless none has come for _SILENCE seconds."""
_ADRIFT = (
    *(errors.NoOffsetForPartitionError, errors.OffsetOutOfRangeError, errors.LogTruncationError),
    *(errors.IllegalStateError, KeyError),  # a rebalance took the partition away
)


@dataclass(frozen=True)
class Subscription:
    topics: tuple[str, ...]
    group: str | None
    """None reads every partition without joining a group or committing to one."""
    accept_gap: bool = False
    reading: Callable[[str], ReadOptions] = lambda topic: ReadOptions()
    """How each topic's messages are read."""


@dataclass(frozen=True)
class PolledBatch:
    batch: Batch
    moves: Moves
    behind: int
    """Offsets in this member's partitions that come after it."""


class Poller(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, store: Store, cluster: KafkaAdmin, subscription: Subscription, lists: Lists) -> None:
        self._store, self._cluster, self._subscription, self._lists = store, cluster, subscription, lists
        self._expected: dict[TopicPartition, Offset | None] = {}
        self._topic_ids: dict[str, str] = {}
        self._adrift = Event()
        self._joined = False
        self._consumer = cluster.brokers.client(
            KafkaConsumer,
            group_id=subscription.group,
            enable_auto_commit=False,
            auto_offset_reset="none",  # any other value skips a gap silently
            isolation_level="read_committed",
            allow_auto_create_topics=False,
            session_timeout_ms=10_000,
            heartbeat_interval_ms=1_000,
            metadata_max_age_ms=10_000,
            fetch_max_wait_ms=100,
            fetch_max_bytes=2**24,
            metrics_enabled=False,
        )
        control_batches.pass_empty_ones(self._consumer)
        if subscription.group:
            self._consumer.subscribe(subscription.topics, listener=self)
        else:
            topics = cluster.topics(subscription.topics).values()
            self._consumer.assign([partition for topic in topics for partition in topic.partitions])
            self.rewind()

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=3_000)

    # These two run on the client's I/O thread, which must not wait for the store.
    def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        self.rewind()

    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        self._consumer.pause(*assigned)
        self.rewind()
        self._joined = True

    def rewind(self) -> None:
        """Drop what was read ahead, and go on from the stored offsets."""
        self._adrift.set()

    def read(self, most: int, wanted: Event) -> PolledBatch:
        """Gather until the parcel is full, or is `wanted` and has caught up. So batches grow with the lag, but never past `most`."""
        try:
            with self._cluster.brokers.failures():
                if (parcel := self._gather(most, wanted)) is None:
                    wanted.wait()  # the parcel before this one may still move the stored offsets
                    self._seek()
            return parcel or PolledBatch(Batch(), {}, 0)
        except BaseException:
            self.rewind()
            raise

    @property
    def placed(self) -> bool:
        """Whether it has joined its group and found its stored offsets to be still in Kafka."""
        return self._joined and not self._adrift.is_set()

    def reached(self, partition: TopicPartition) -> int:
        offset = self._expected.get(partition)
        return offset.next if offset else 0

    def mirror(self, moves: Moves) -> None:
        """Tell the group too, for the usual lag tools. Nothing depends on it, so a failure is let pass."""
        own = {part: OffsetAndMetadata(to.next, "", -1) for part, (_, to) in moves.items() if part in self._expected}
        try:
            if own and self._subscription.group and not self._adrift.is_set():
                self._consumer.commit(own, timeout_ms=2_000)
        except errors.KafkaError as error:
            log.debug("The group's offsets were not updated: %s", error)

    def _gather(self, most: int, wanted: Event) -> PolledBatch | None:
        """None if the feed must seek first."""
        checked, count, size = [], 0, 0
        messages: list[Any] = []
        flowing = True
        began = heard = due = time.monotonic()
        while count < most and size < BATCH_BYTES and (flowing or not wanted.is_set() or time.monotonic() < due):
            if not wanted.is_set() or due == began:
                due = min(time.monotonic() + _LINGER, began + _LONGEST_WAIT)
            self._finish_joining()
            if self._adrift.is_set():
                return None
            try:
                polled = self._consumer.poll(timeout_ms=25, max_records=min(5_000, most - count))
                heard = time.monotonic() if polled else heard
                flowing = time.monotonic() - heard < _SILENCE and self._behind() > _SLACK
            except _ADRIFT:
                return None
            for records in polled.values():
                messages += records
                count += len(records)
                size += sum(record.serialized_value_size for record in records)
            if len(messages) >= _CHECKED_AT_ONCE:
                checked.append(self._checked(messages))
                messages = []
        try:
            reached = {part: self._consumer.position(part, timeout_ms=1_000) for part in self._expected}
            behind = self._behind()
        except _ADRIFT:
            return None
        # The client reads on in a topic that was made again, from the old offset, and says nothing.
        current = {name: topic.id for name, topic in self._cluster.topics(self._subscription.topics).items()}
        if self._adrift.is_set() or None in reached.values() or not self._topic_ids.items() <= current.items():
            return None
        now = {part: Offset(self._topic_ids[part.topic], at) for part, at in reached.items()}
        moves = {part: (self._expected[part], to) for part, to in now.items() if to != self._expected[part]}
        self._expected.update(now)
        return PolledBatch(Batch.concat([*checked, self._checked(messages)]), moves, behind)

    def _behind(self) -> int:
        ends = (
            (self._consumer.highwater(part), self._consumer.position(part, timeout_ms=0)) for part in self._expected
        )
        # A partition that has not been fetched from yet may hold any number.
        return sum(_SLACK + 1 if end is None or at is None else max(0, end - at) for end, at in ends)

    def _finish_joining(self) -> None:
        """kafka-python 3.0 loses the result of a join that ends between two polls, and may then never join again."""
        coordinator = self._consumer._coordinator
        if self._subscription.group and (coordinator.rejoining or coordinator.need_rejoin()):
            coordinator.request_rejoin()
            coordinator.ensure_active_group(timeout_ms=5_000)

    def _checked(self, records: list[Any]) -> Batch:
        by_topic = defaultdict(list)
        for record in records:
            by_topic[record.topic].append(record)
        parts = (values.read(alike, self._subscription.reading(topic)) for topic, alike in by_topic.items())
        return Batch.concat([Batch(), *(check(part, self._lists) for part in parts)])

    def _seek(self) -> None:
        self._adrift.clear()
        topics = self._cluster.topics(self._subscription.topics)
        existing = {partition for topic in topics.values() for partition in topic.partitions}
        assigned = self._consumer.assignment()
        partitions = assigned & existing
        held = self._store.read(lambda tx: offsets.stored(tx, partitions))
        beginnings, ends = self._cluster.beginnings(partitions), self._cluster.ends(partitions)
        starts = {
            part: self._start(part, held.get(part), topics[part.topic].id, beginnings[part], ends[part])
            for part in sorted(partitions)
        }
        self._topic_ids = {part.topic: topics[part.topic].id for part in partitions}
        self._expected = {part: held.get(part) for part in partitions}
        try:
            self._consumer.pause(*assigned)
            for part in assigned:
                self._consumer.seek(part, starts.get(part, 0))
            self._consumer.resume(*partitions)
        except (ValueError, KeyError):  # a rebalance came between
            self.rewind()
        self.mirror({part: (None, offset) for part, offset in held.items() if offset.next == starts[part]})

    def _start(self, partition: TopicPartition, held: Offset | None, topic_id: str, beginning: int, end: int) -> int:
        if held is None:
            return beginning
        if held.topic_id != topic_id:
            gap = f"The topic {partition.topic} was deleted and made again, so events in the old one may be lost"
        elif held.next < beginning:
            gap = f"Offsets {held.next} to {beginning - 1} of {offsets.name(partition)} left Kafka before they were stored"
        elif held.next > end:
            gap = f"{offsets.name(partition)} now ends at offset {end}, before the stored offset {held.next}"
        else:
            return held.next
        if not self._subscription.accept_gap:
            raise EnwalkError(f"{gap}: to go on from what Kafka still has, run enwalk consume --accept-gap.")
        log.warning("%s; going on from offset %d.", gap, beginning)
        return beginning
