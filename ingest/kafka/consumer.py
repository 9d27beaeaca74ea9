"""Consume Kafka's topics into a store, exactly once.

Each batch goes through three steps, whose order stands in `Consumer._consume` and nowhere else:

1. **Commit.** One transaction of the store moves the offsets, applies the events, and queues the rejects as dead
   letters. It does nothing unless the stored offsets are those that the batch starts from.
2. **Dead letters.** Queued rejects are sent to the dead-letter topic. A crash here may send one twice.
3. **Mirror.** The offsets are also committed to the consumer group, for the usual lag tools. They are never read back.
"""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from threading import Event

from graphstore import reducer
from graphstore.batch import BACKLOG_EVENTS
from graphstore.runtime.errors import EnwalkError, TransactionTooLarge
from graphstore.runtime.retry import retry_unavailable
from graphstore.store import Store, Transaction
from ingest.content.checks import Lists
from ingest.kafka import dead_letters, offsets
from ingest.kafka.admin import Brokers, KafkaAdmin
from ingest.kafka.poller import PolledBatch, Poller, Subscription
from ingest.kafka.sender import Sender
from ingest.loader import IngestSummary

log = logging.getLogger("enwalk.consumer")


@dataclass
class Consumer:
    """A consumer stores the events of a subscription's topics, and counts them in its `summary`."""

    store: Store
    brokers: Brokers
    subscription: Subscription
    dead_letter_topic: str
    lists: Lists
    stop: Event
    on_commit: Callable[[PolledBatch], None] = lambda _: None
    """It is called with every batch once that is stored, even with an empty one."""
    summary: IngestSummary = field(default_factory=IngestSummary)

    def run(self, until_idle: bool = False) -> None:
        """Consume until `stop` is set or, with `until_idle`, until the whole group has no lag.

        Outages are waited out.
        """
        with self._connect(until_idle) as (admin, poller), Sender(self.brokers) as sender:
            forwarder = dead_letters.Forwarder(self.store, admin, sender, self.dead_letter_topic)
            retry_unavailable(partial(self._consume, admin, poller, forwarder, until_idle), self.stop)
            if until_idle:
                retry_unavailable(forwarder.forward, self.stop)

    def dry_run(self) -> None:
        """Check and count the events that are waiting, and change nothing in the store or in Kafka."""
        with self._connect(until_idle=True) as (admin, poller):
            ends = admin.end_offsets(admin.partitions(self.subscription.topics))
            while ends and not self.stop.is_set():
                self.summary.add(IngestSummary.from_batch(poller.read(self.store.batch_events).batch, dropped=0))
                ends = {partition: end for partition, end in ends.items() if poller.position(partition) < end}

    @contextmanager
    def _connect(self, until_idle: bool) -> Iterator[tuple[KafkaAdmin, Poller]]:
        """Connect to Kafka and check the topics. If none exists, that is an error only with `until_idle`."""
        topics = self.subscription.topics
        if self.dead_letter_topic in topics:
            raise EnwalkError(f"{self.dead_letter_topic} is the dead-letter topic, so reading it would never end.")
        with retry_unavailable(partial(KafkaAdmin, self.brokers), self.stop) as admin:
            if missing := retry_unavailable(partial(admin.missing, topics), self.stop):
                names = " or ".join(missing)
                if until_idle and set(missing) == set(topics):
                    raise EnwalkError(f"Kafka has no topic {names}: run enwalk publish, or set ENWALK_TOPICS.")
                log.warning("Kafka has no topic %s yet.", names)
            poller = retry_unavailable(partial(Poller, self.store, admin, self.subscription, self.lists), self.stop)
            with closing(poller):
                yield admin, poller

    def _consume(self, admin: KafkaAdmin, poller: Poller, forwarder: dead_letters.Forwarder, until_idle: bool) -> None:
        """Take batch after batch through the three steps. One thread reads the next batch while this one is written."""
        poller.rewind()
        with ThreadPoolExecutor(1) as reader:
            try:
                upcoming = reader.submit(poller.read, self.store.batch_events)
                while not self.stop.is_set():
                    polled = upcoming.result()
                    poller.writer_idle.clear()
                    upcoming = reader.submit(poller.read, self.store.batch_events)
                    if self._commit(polled):
                        forwarder.forward_if_due()
                        reader.submit(poller.mirror, polled.moves)
                    else:
                        poller.rewind()  # If the batch that was read ahead goes on from this one, its commit fails too.
                    caught_up = not polled.lag and poller.is_positioned
                    if until_idle and caught_up and not offsets.lag(self.store, admin, self.subscription.topics):
                        return
                    poller.writer_idle.set()
            finally:
                poller.writer_idle.set()

    def _commit(self, polled: PolledBatch) -> bool:
        """Store a batch and its offsets in one transaction.

        Return False if it must be read again, because it does not start from the stored offsets or is too large.
        """
        batch = polled.batch

        def write(tx: Transaction) -> int | None:
            if not offsets.move(tx, polled.moves):
                return None
            dead_letters.enqueue(tx, batch.rejects)
            live = polled.lag + len(batch) < BACKLOG_EVENTS
            return reducer.apply(tx, batch, live=live) if len(batch) or batch.rejects else 0

        try:
            dropped = self.store.write(write) if polled.moves else 0
        except TransactionTooLarge as error:
            self.store.shrink_batches(len(batch), error)
            return False
        if dropped is None:
            return False
        self.summary.add(IngestSummary.from_batch(batch, dropped))
        self.on_commit(polled)
        if rejects := batch.rejects:
            log.warning("Rejected %d, such as %s: %s", len(rejects), rejects[0].location, rejects[0].reason)
        return True
