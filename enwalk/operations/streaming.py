"""Publishes files of events to Kafka, and consumes its topics into a store."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event

from enwalk.operations import ingestion, list_jobs, lists
from enwalk.settings import Settings
from enwalk.settings.kafka import brokers, input_topics, own_topics
from graphstore.batch import BACKLOG_EVENTS
from graphstore.refresher import Refresher
from graphstore.runtime.background import in_background
from graphstore.runtime.errors import EnwalkError
from graphstore.runtime.progress import OnStage, ignore_stage
from graphstore.runtime.retry import ignore_outage_on_stop, retry_unavailable
from graphstore.store import Store
from ingest.content.checks import Lists
from ingest.inputs import Inputs
from ingest.kafka import offsets, publisher
from ingest.kafka.admin import KafkaAdmin
from ingest.kafka.consumer import Consumer
from ingest.kafka.poller import PolledBatch, Subscription
from ingest.kafka.sender import Sender
from ingest.loader import IngestSummary

log = logging.getLogger("enwalk")


def publish(settings: Settings, inputs: Inputs, progress: OnStage) -> int:
    """Send the inputs' events to Kafka, creating the topics if they are missing. Return the number delivered."""
    servers, done = brokers(settings), publisher.PublishSummary()
    with KafkaAdmin(servers) as admin, Sender(servers) as sender:
        admin.create(own_topics(settings))
        events = (part for _, part in inputs.read(progress(f"Publishing {inputs.title}", inputs.size)))
        publisher.publish(sender, events, *own_topics(settings), done)
    for note in inputs.notes():
        log.warning("%s", note)
    if done.unreadable:
        log.warning("Lines that the consumer will reject: %d, such as %s.", done.unreadable, done.first_unreadable)
    if done.too_large:
        count, first = len(done.too_large), done.too_large[0]
        raise EnwalkError(
            f"Delivered {done.delivered:,} events, but not {count:,} too large for Kafka, such as {first}."
        )
    return done.delivered


def consume(
    open_store: Callable[[], Store],
    settings: Settings,
    stop: Event,
    progress: OnStage = ignore_stage,
    until_idle: bool = False,
    accept_gap: bool = False,
    dry_run: bool = False,
) -> IngestSummary:
    """Store events from Kafka until `stop` is set or, with `until_idle`, until there is no lag and nothing is stale."""
    servers, summary, behind = brokers(settings), IngestSummary(), BACKLOG_EVENTS
    options = {topic: ingestion.topic_options(settings, topic) for topic in input_topics(settings)}

    def create_consumer(group: str | None, in_force: Lists) -> Consumer:
        subscription = Subscription(tuple(options), group, accept_gap, options.__getitem__)
        rejects_topic = f"{settings.topic_prefix}rejects"
        return Consumer(store, servers, subscription, rejects_topic, in_force, stop, summary=summary)

    def committed(polled: PolledBatch) -> None:
        nonlocal behind
        behind = polled.lag + len(polled.batch)
        advance(len(polled.batch))

    with ignore_outage_on_stop(stop):
        store = retry_unavailable(open_store, stop)
        if dry_run:
            create_consumer(None, lists.configured(settings)).dry_run()
            return summary
        with maintained(store, settings, stop, lambda: behind >= BACKLOG_EVENTS) as in_force:
            group = settings.kafka_group or settings.topic_prefix + offsets.default_group(store)
            advance = progress(f"Consuming {', '.join(options)} in the group {group}", 0)
            consumer = create_consumer(group, in_force)
            consumer.on_commit = committed
            consumer.run(until_idle)
        if not stop.is_set():
            retry_unavailable(lambda: ingestion.catch_up(store, progress), stop)
    return summary


@contextmanager
def maintained(store: Store, settings: Settings, stop: Event, is_catching_up: Callable[[], bool]) -> Iterator[Lists]:
    """Yield the lists to a writer that runs for long, and keep those and the edges' dynamics current beside it."""

    def refresh(done: Event) -> None:
        with Refresher(store) as refresher:
            refresher.run(done, is_catching_up)

    with list_jobs.kept_current(store, settings, stop) as in_force, in_background(stop, refresh):
        yield in_force
