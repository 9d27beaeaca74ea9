"""A platform's live stream into the store or into Kafka, as the settings say."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event

from enwalk import connections, inputs, lists
from enwalk.settings import Settings
from graphstore.batch import BACKLOG
from graphstore.beside import beside
from graphstore.errors import WrongCall, require
from graphstore.patience import patiently
from graphstore.refresher import Refresher
from graphstore.store import Store
from ingest import live
from ingest.api import Api
from ingest.events import Unchecked
from ingest.live import mastodon
from ingest.live.jetstream import Jetstream
from ingest.loader import Summary, load

log = logging.getLogger("enwalk.live")

Deliver = Callable[[Unchecked], None]


def listen(settings: Settings, store: Store, platform: str, to: str, stop: Event) -> Summary:
    """Until `stop` is set. The cursor is kept in the store, wherever the events go."""
    require(platform in ("jetstream", "mastodon"), "The platform", "jetstream or mastodon", platform)
    require(to in ("store", "kafka"), "The destination", "store or kafka", to)
    source, summary = _source(settings, platform), Summary()
    into = _into_kafka(settings, store, summary, stop) if to == "kafka" else _into_store(settings, store, summary, stop)
    with into as deliver:
        live.listen(store, source, inputs.options(settings, format=platform), deliver, stop)
    return summary


def mastodon_server(settings: Settings) -> Api:
    if not settings.mastodon_url or not settings.mastodon_token:
        raise WrongCall(
            "Mastodon needs an address and a user's token: set ENWALK_MASTODON_URL and ENWALK_MASTODON_TOKEN."
        )
    return mastodon.api(settings.mastodon_url, settings.mastodon_token.get_secret_value())


def _source(settings: Settings, platform: str) -> live.Source:
    if platform == "mastodon":
        return mastodon.Mastodon(mastodon_server(settings), settings.mastodon_stream)
    if not settings.jetstream_url:
        raise WrongCall("No Jetstream is named: give its address, or set ENWALK_JETSTREAM_URL.")
    return Jetstream(settings.jetstream_url)


@contextmanager
def _into_store(settings: Settings, store: Store, summary: Summary, stop: Event) -> Iterator[Deliver]:
    last = Summary()

    def deliver(events: Unchecked) -> None:
        nonlocal last
        summary.add(last := load(store, [events], in_force))
        for reject in last.first_rejects[:1]:
            log.warning("Rejected %d from %s, such as: %s", last.rejected, reject.source, reject.reason)

    def refresh(done: Event) -> None:
        with Refresher(store) as refresher:
            refresher.keep_up(done, lambda: last.stored >= BACKLOG)

    with lists.kept_up(settings, store, stop) as in_force, beside(stop, refresh):
        yield deliver


@contextmanager
def _into_kafka(settings: Settings, store: Store, summary: Summary, stop: Event) -> Iterator[Deliver]:
    from enwalk.streaming import own_topics
    from ingest.kafka import publisher
    from ingest.kafka.cluster import Cluster
    from ingest.kafka.sender import Sender

    servers, topics = connections.brokers(settings), own_topics(settings)

    def create() -> None:
        with Cluster(servers) as cluster:
            cluster.create(topics)

    def deliver(events: Unchecked) -> None:
        publisher.publish(sender, [events], *topics, done := publisher.Published())
        summary.add(Summary(done.delivered, len(done.too_large)))
        if done.too_large:  # a stream cannot be read again, and storing its neighbours twice does no harm
            load(store, [events], lists.in_force(settings, store))
            log.warning("The message at %s is too large for Kafka, and went straight to the store.", done.too_large[0])

    patiently(create, stop)
    with Sender(servers) as sender:
        yield deliver
