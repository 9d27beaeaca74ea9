"""Publishing to Kafka and consuming from it, as the settings say."""

import logging
from threading import Event
from typing import TYPE_CHECKING

from enwalk.settings import Settings
from enwalk.settings.connections import brokers
from graphstore.batch import BACKLOG
from graphstore.runtime.background import in_background
from graphstore.runtime.errors import EnwalkError, Unavailable
from graphstore.runtime.progress import OnStage
from graphstore.store import Store
from ingest.content.checks import Lists
from ingest.kafka import offsets
from ingest.kafka.admin import KafkaAdmin

if TYPE_CHECKING:
    from ingest.inputs import Inputs
    from ingest.kafka.consumer import Consumer

log = logging.getLogger("enwalk")


def topics(settings: Settings) -> tuple[str, ...]:
    """Those to read."""
    described = (*own_topics(settings), *settings.topic_formats, *settings.field_maps)
    return tuple(settings.topics or dict.fromkeys(described))


def lag(settings: Settings, store: Store) -> int | None:
    try:
        with KafkaAdmin(brokers(settings)) as cluster:
            return offsets.lag(store, cluster, topics(settings))
    except Unavailable as error:
        log.warning("The lag is unknown. %s", error)
        return None


def publish(settings: Settings, inputs: "Inputs", stage: OnStage) -> int:
    from ingest.kafka import publisher
    from ingest.kafka.sender import Sender

    servers, done = brokers(settings), publisher.Published()
    with KafkaAdmin(servers) as cluster, Sender(servers) as sender:
        cluster.create(own_topics(settings))
        events = (part for _, part in inputs.read(stage(f"Publishing {inputs.title}", inputs.size)))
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


def consumer(
    settings: Settings, store: Store, lists: Lists, accept_gap: bool, dry_run: bool, stop: Event
) -> "Consumer":
    from enwalk.operations.ingestion import of_topic
    from ingest.kafka.consumer import Consumer
    from ingest.kafka.poller import Subscription

    group = None if dry_run else settings.kafka_group or settings.topic_prefix + offsets.default_group(store)
    reading = {topic: of_topic(settings, topic) for topic in topics(settings)}
    subscription = Subscription(tuple(reading), group, accept_gap, reading.__getitem__)
    return Consumer(store, brokers(settings), subscription, f"{settings.topic_prefix}rejects", lists, stop)


def consume(consumer: "Consumer", until_idle: bool, stage: OnStage) -> None:
    """With a refresher beside it. If either fails, both end."""
    from graphstore.refresher import Refresher
    from ingest.kafka.poller import PolledBatch

    subscription, behind = consumer.subscription, BACKLOG
    advance = stage(f"Consuming {', '.join(subscription.topics)} in the group {subscription.group}", 0)

    def committed(parcel: PolledBatch) -> None:
        nonlocal behind
        behind = parcel.behind + len(parcel.batch)
        advance(len(parcel.batch))

    def refresh(done: Event) -> None:
        with Refresher(consumer.store) as refresher:
            refresher.keep_up(done, lambda: behind >= BACKLOG)

    consumer.committed = committed
    with in_background(consumer.stop, refresh):
        consumer.run(until_idle)


def own_topics(settings: Settings) -> tuple[str, str]:
    return f"{settings.topic_prefix}tweets", f"{settings.topic_prefix}follows"
