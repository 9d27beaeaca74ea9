"""A platform's live stream into the store or into Kafka, as the settings say."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event

from enwalk.operations import ingestion, lists
from enwalk.settings import Settings, connections
from graphstore.batch import BACKLOG
from graphstore.refresher import Refresher
from graphstore.runtime.background import in_background
from graphstore.runtime.errors import UsageError, require
from graphstore.runtime.retry import retry_unavailable
from graphstore.store import Store
from ingest.events import RawEvents
from ingest.http_client import HttpClient
from ingest.live import listener, mastodon
from ingest.live.jetstream import Jetstream
from ingest.loader import IngestSummary, load

log = logging.getLogger("enwalk.live")

Deliver = Callable[[RawEvents], None]


def listen(settings: Settings, store: Store, platform: str, to: str, stop: Event) -> IngestSummary:
    """Until `stop` is set. The cursor is kept in the store, wherever the events go."""
    require(platform in ("jetstream", "mastodon"), "The platform", "jetstream or mastodon", platform)
    require(to in ("store", "kafka"), "The destination", "store or kafka", to)
    source, summary = _source(settings, platform), IngestSummary()
    into = _into_kafka(settings, store, summary, stop) if to == "kafka" else _into_store(settings, store, summary, stop)
    with into as deliver:
        listener.listen(store, source, ingestion.options(settings, format=platform), deliver, stop)
    return summary


def mastodon_server(settings: Settings) -> HttpClient:
    if not settings.mastodon_url or not settings.mastodon_token:
        raise UsageError(
            "Mastodon needs an address and a user's token: set ENWALK_MASTODON_URL and ENWALK_MASTODON_TOKEN."
        )
    return mastodon.api(settings.mastodon_url, settings.mastodon_token.get_secret_value())


def _source(settings: Settings, platform: str) -> listener.Source:
    if platform == "mastodon":
        return mastodon.Mastodon(mastodon_server(settings), settings.mastodon_stream)
    if not settings.jetstream_url:
        raise UsageError("No Jetstream is named: give its address, or set ENWALK_JETSTREAM_URL.")
    return Jetstream(settings.jetstream_url)


@contextmanager
def _into_store(settings: Settings, store: Store, summary: IngestSummary, stop: Event) -> Iterator[Deliver]:
    last = IngestSummary()

    def deliver(events: RawEvents) -> None:
        nonlocal last
        summary.add(last := load(store, [events], in_force))
        for reject in last.first_rejects[:1]:
            log.warning("Rejected %d from %s, such as: %s", last.rejected, reject.source, reject.reason)

    def refresh(done: Event) -> None:
        with Refresher(store) as refresher:
            refresher.keep_up(done, lambda: last.stored >= BACKLOG)

    with lists.kept_current(settings, store, stop) as in_force, in_background(stop, refresh):
        yield deliver


@contextmanager
def _into_kafka(settings: Settings, store: Store, summary: IngestSummary, stop: Event) -> Iterator[Deliver]:
    from enwalk.operations.streaming import own_topics
    from ingest.kafka import publisher
    from ingest.kafka.admin import KafkaAdmin
    from ingest.kafka.sender import Sender

    servers, topics = connections.brokers(settings), own_topics(settings)

    def create() -> None:
        with KafkaAdmin(servers) as cluster:
            cluster.create(topics)

    def deliver(events: RawEvents) -> None:
        publisher.publish(sender, [events], *topics, done := publisher.Published())
        summary.add(IngestSummary(done.delivered, len(done.too_large)))
        if done.too_large:  # a stream cannot be read again, and storing its neighbours twice does no harm
            load(store, [events], lists.in_force(settings, store))
            log.warning("The message at %s is too large for Kafka, and went straight to the store.", done.too_large[0])

    retry_unavailable(create, stop)
    with Sender(servers) as sender:
        yield deliver
