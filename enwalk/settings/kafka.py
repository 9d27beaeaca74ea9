"""Turns the settings into Kafka's brokers and topics, and measures the lag on those."""

import logging

from pydantic import SecretStr

from enwalk.settings import Settings
from graphstore.runtime.errors import Unavailable, UsageError
from graphstore.store import Store
from ingest.kafka import offsets
from ingest.kafka.admin import Brokers, KafkaAdmin

log = logging.getLogger("enwalk")


def brokers(settings: Settings) -> Brokers:
    """Return the brokers that the settings name, with their TLS and SASL options."""
    if not settings.kafka:
        raise UsageError("No brokers are named: set ENWALK_KAFKA=host:9092.")
    security = {
        name.removeprefix("kafka_"): value.get_secret_value() if isinstance(value, SecretStr) else str(value)
        for name, value in settings
        if name.startswith(("kafka_security", "kafka_sasl", "kafka_ssl")) and value is not None
    }
    if security and "security_protocol" not in security:
        raise UsageError("Kafka's TLS and SASL settings have no effect until ENWALK_KAFKA_SECURITY_PROTOCOL is set.")
    return Brokers(settings.kafka, security)


def own_topics(settings: Settings) -> tuple[str, str]:
    """Return the topics that enwalk publishes tweets and follows to."""
    return f"{settings.topic_prefix}tweets", f"{settings.topic_prefix}follows"


def input_topics(settings: Settings) -> tuple[str, ...]:
    """Return the topics that the consumer reads."""
    described = (*own_topics(settings), *settings.topic_formats, *settings.field_maps)
    return tuple(settings.topics or dict.fromkeys(described))


def lag(store: Store, settings: Settings) -> int | None:
    """Return the number of offsets that are not stored yet, or None if no brokers are named or can be reached."""
    if not settings.kafka:
        return None
    try:
        with KafkaAdmin(brokers(settings)) as admin:
            return offsets.lag(store, admin, input_topics(settings))
    except Unavailable as error:
        log.warning("The lag is unknown. %s", error)
        return None
