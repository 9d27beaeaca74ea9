"""Kafka into a store, exactly once. The order of commit, mirror and dead letters stands here and nowhere else."""

import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from threading import Event

from graphstore import reducer
from graphstore.batch import BACKLOG
from graphstore.runtime.errors import EnwalkError, TransactionTooLarge, Unavailable
from graphstore.runtime.retry import retry_unavailable
from graphstore.store import Store, Transaction
from ingest.content.checks import Lists
from ingest.kafka import dead_letters, offsets
from ingest.kafka.admin import Brokers, KafkaAdmin
from ingest.kafka.poller import PolledBatch, Poller, Subscription
from ingest.kafka.sender import Sender
from ingest.loader import IngestSummary

log = logging.getLogger("enwalk.consumer")

_FORWARD_EVERY = 10.0
"""Seconds between looks for dead letters that another consumer left, or that could not be sent."""


@dataclass
class Consumer:
    store: Store
    brokers: Brokers
    subscription: Subscription
    dead_letter_topic: str
    lists: Lists
    stop: Event = field(default_factory=Event)
    committed: Callable[[PolledBatch], None] = lambda _: None
    """Hears of every parcel once it is stored, empty ones too."""
    summary: IngestSummary = field(default_factory=IngestSummary)

    def run(self, until_idle: bool = False) -> None:
        """Until `stop` is set or, if asked, the whole group has no lag. While a server is down, it waits."""
        with self._connected(until_idle) as (cluster, feed), Sender(self.brokers) as sender:
            self._forward = partial(dead_letters.forward, self.store, cluster, sender, self.dead_letter_topic)
            self._forward_due = 0.0
            retry_unavailable(partial(self._consume, cluster, feed, until_idle), self.stop)
            if until_idle:
                retry_unavailable(self._forward, self.stop)

    def dry_run(self) -> None:
        """Check what is waiting, and change nothing in the store or in Kafka."""
        with self._connected(until_idle=True) as (cluster, feed):
            topics, at_once = cluster.topics(self.subscription.topics), Event()
            at_once.set()
            left = cluster.ends(partition for topic in topics.values() for partition in topic.partitions)
            while left and not self.stop.is_set():
                parcel = feed.read(self.store.batch_events, at_once)
                self.summary.add(IngestSummary.of(parcel.batch, dropped=0))
                left = {part: end for part, end in left.items() if feed.reached(part) < end}

    @contextmanager
    def _connected(self, until_idle: bool) -> Iterator[tuple[KafkaAdmin, Poller]]:
        names = self.subscription.topics
        if self.dead_letter_topic in names:
            raise EnwalkError(f"{self.dead_letter_topic} is the dead-letter topic, so reading it would never end.")
        with retry_unavailable(partial(KafkaAdmin, self.brokers), self.stop) as cluster:
            missing = sorted(set(names) - retry_unavailable(partial(cluster.topics, names), self.stop).keys())
            if until_idle and len(missing) == len(set(names)):
                raise EnwalkError(
                    f"Kafka has no topic {' or '.join(missing)}: run enwalk publish, or set ENWALK_TOPICS."
                )
            if missing:
                log.warning("Kafka has no topic %s yet.", " or ".join(missing))
            with closing(
                retry_unavailable(partial(Poller, self.store, cluster, self.subscription, self.lists), self.stop)
            ) as feed:
                yield cluster, feed

    def _consume(self, cluster: KafkaAdmin, feed: Poller, until_idle: bool) -> None:
        """The next parcel is read while this one is written."""
        feed.rewind()
        wanted = Event()
        wanted.set()
        with ThreadPoolExecutor(1) as reader:
            try:
                coming = reader.submit(feed.read, self.store.batch_events, wanted)
                while not self.stop.is_set():
                    parcel, wanted = coming.result(), Event()
                    coming = reader.submit(feed.read, self.store.batch_events, wanted)
                    if self._commit(parcel):
                        reader.submit(feed.mirror, parcel.moves)
                    else:
                        wanted.set()
                        coming.result()
                        feed.rewind()
                        coming = reader.submit(feed.read, self.store.batch_events, wanted)
                    if (
                        until_idle
                        and not parcel.behind
                        and feed.placed
                        and not offsets.lag(self.store, cluster, self.subscription.topics)
                    ):
                        return
                    wanted.set()
            finally:
                wanted.set()

    def _commit(self, parcel: PolledBatch) -> bool:
        """False if it must be read again: the stored offsets are not those that it starts from, or it is too large."""

        def write(tx: Transaction) -> int | None:
            if not offsets.move(tx, parcel.moves):
                return None
            live = parcel.behind + len(parcel.batch) < BACKLOG
            dead_letters.enqueue(tx, parcel.batch.rejects)
            return reducer.apply(tx, parcel.batch, live=live) if len(parcel.batch) or parcel.batch.rejects else 0

        try:
            dropped = self.store.write(write) if parcel.moves else 0
        except TransactionTooLarge as refusal:
            self.store.take_less_than(len(parcel.batch), refusal)
            return False
        if dropped is None:
            return False
        self.summary.add(IngestSummary.of(parcel.batch, dropped))
        self.committed(parcel)
        if parcel.batch.rejects:
            log.warning(
                "Rejected %d, such as %s: %s",
                len(parcel.batch.rejects),
                parcel.batch.rejects[0].place,
                parcel.batch.rejects[0].reason,
            )
        if time.monotonic() > self._forward_due:
            self._forward_due = time.monotonic() + _FORWARD_EVERY
            try:
                self._forward()
                self._forward_due = time.monotonic() + 1
            except Unavailable:
                raise
            except EnwalkError as error:  # they wait in the store, and the stream need not
                log.warning("Dead letters could not be sent: %s", error)
        return True
