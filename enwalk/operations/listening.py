"""Listens to a platform's live stream, and passes its events to the store or to Kafka."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event

from enwalk.alerting.sinks.mastodon import server_client
from enwalk.operations import ingestion, lists
from enwalk.operations.streaming import maintained
from enwalk.settings import Settings
from enwalk.settings.kafka import brokers, own_topics
from graphstore.batch import BACKLOG_EVENTS
from graphstore.runtime.errors import UsageError, require
from graphstore.runtime.retry import retry_unavailable
from graphstore.store import Store
from ingest.events import RawEvents
from ingest.kafka import publisher
from ingest.kafka.admin import KafkaAdmin
from ingest.kafka.sender import Sender
from ingest.live import listener, mastodon
from ingest.live.jetstream import Jetstream
from ingest.loader import IngestSummary, load

log = logging.getLogger("enwalk.live")

Deliver = Callable[[RawEvents], None]


def listen(store: Store, settings: Settings, platform: str, to: str, stop: Event) -> IngestSummary:
    """Listen until `stop` is set. The cursor is kept in the store, wherever the events go."""
    require(platform in ("jetstream", "mastodon"), "The platform", "jetstream or mastodon", platform)
    require(to in ("store", "kafka"), "The destination", "store or kafka", to)
    source, summary = _source(settings, platform), IngestSummary()
    into = _into_kafka(store, settings, summary, stop) if to == "kafka" else _into_store(store, settings, summary, stop)
    with into as deliver:
        listener.listen(store, source, ingestion.read_options(settings, {"format": platform}), deliver, stop)
    return summary


def _source(settings: Settings, platform: str) -> listener.LiveSource:
    if platform == "mastodon":
        return mastodon.Mastodon(server_client(settings), settings.mastodon_stream)
    if not settings.jetstream_url:
        raise UsageError("No Jetstream is named: give its address, or set ENWALK_JETSTREAM_URL.")
    return Jetstream(settings.jetstream_url)


@contextmanager
def _into_store(store: Store, settings: Settings, summary: IngestSummary, stop: Event) -> Iterator[Deliver]:
    """Yield a function that stores events, and adds them to the summary."""
    last = IngestSummary()

    def deliver(events: RawEvents) -> None:
        nonlocal last
        summary.add(last := load(store, [events], in_force))
        for reject in last.first_rejects[:1]:
            log.warning("Rejected %d from %s, such as: %s", last.rejected, reject.source, reject.reason)

    with maintained(store, settings, stop, lambda: last.stored >= BACKLOG_EVENTS) as in_force:
        yield deliver


@contextmanager
def _into_kafka(store: Store, settings: Settings, summary: IngestSummary, stop: Event) -> Iterator[Deliver]:
    """Yield a function that publishes events, and adds them to the summary."""
    servers, topics = brokers(settings), own_topics(settings)

    def create_topics() -> None:
        with KafkaAdmin(servers) as admin:
            admin.create(topics)

    def deliver(events: RawEvents) -> None:
        publisher.publish(sender, [events], *topics, done := publisher.PublishSummary())
        summary.add(IngestSummary(done.delivered, len(done.too_large)))
        if done.too_large:  # A stream cannot be read again, and storing the other events twice does no harm.
            load(store, [events], lists.in_force(store, settings))
            log.warning("The message at %s is too large for Kafka, and went straight to the store.", done.too_large[0])

    retry_unavailable(create_topics, stop)
    with Sender(servers) as sender:
        yield deliver
