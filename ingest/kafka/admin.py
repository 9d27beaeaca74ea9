"""Reaching the brokers, and asking about topics."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, Self

from kafka import KafkaAdminClient, TopicPartition, errors
from kafka.admin import OffsetSpec
from kafka.protocol.consumer import IsolationLevel

from graphstore.runtime.errors import EnwalkError, Unavailable

PARTITIONS = 6
"""Of a topic that enwalk creates."""

_REFUSALS = (errors.SaslAuthenticationFailedError, errors.UnsupportedSaslMechanismError)


@dataclass(frozen=True)
class Brokers:
    servers: str
    """host:port, between commas."""
    security: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """kafka-python's TLS and SASL settings."""

    def client(self, kind: Any, **options: Any) -> Any:
        """A connected kafka-python client."""
        servers = [server.strip() for server in self.servers.split(",")]
        common = {
            "bootstrap_servers": servers,
            "client_id": "enwalk",
            "reconnect_backoff_max_ms": 1_000,
            **self.security,
        }
        with self.failures(), _Refusals() as refusals:
            try:
                # A wrong password shows only as a time-out, so the first try is short.
                for timeout in (1_500, 8_000):
                    if not refusals.heard:
                        with suppress(errors.KafkaTimeoutError):
                            return kind(**common, bootstrap_timeout_ms=timeout, **options)
                if not refusals.heard:
                    raise errors.KafkaTimeoutError
            except (ValueError, OSError, AssertionError) as error:
                raise EnwalkError(f"The settings for Kafka at {self.servers} are wrong: {error}.") from error
        raise EnwalkError(f"Kafka at {self.servers} refused the connection: {str(refusals.heard[0]).rstrip('.')}.")

    @contextmanager
    def failures(self) -> Iterator[None]:
        try:
            yield
        except errors.KafkaError as error:
            if error.retriable:
                raise Unavailable(f"Kafka at {self.servers} is not available ({type(error).__name__}).") from error
            raise EnwalkError(f"Kafka at {self.servers} failed: {str(error)[:300]}.") from error


@dataclass(frozen=True)
class Topic:
    id: str
    """Changes when a topic is deleted and made again."""
    partitions: list[TopicPartition]


class KafkaAdmin:
    def __init__(self, brokers: Brokers) -> None:
        self.brokers = brokers
        self._admin = brokers.client(KafkaAdminClient, request_timeout_ms=10_000)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._admin.close()

    def topics(self, names: Iterable[str]) -> dict[str, Topic]:
        """Those that exist."""
        found = {}
        with self.brokers.failures():
            for topic in self._admin.describe_topics(list(names)):
                name, error = topic["name"], errors.for_code(topic["error_code"])
                if error is errors.NoError:
                    partitions = [TopicPartition(name, part["partition_index"]) for part in topic["partitions"]]
                    found[name] = Topic(str(topic.get("topic_id")), sorted(partitions))
                elif error is not errors.UnknownTopicOrPartitionError:
                    raise error(name)
        return found

    def create(self, names: Iterable[str], partitions: int = PARTITIONS) -> None:
        """Those that are missing, with the brokers' default replication."""
        names = set(names)
        for name in names - self.topics(names).keys():
            with self.brokers.failures(), suppress(errors.TopicAlreadyExistsError):
                self._admin.create_topics({name: {"num_partitions": partitions}}, wait_for_metadata=True)

    def beginnings(self, partitions: Iterable[TopicPartition]) -> dict[TopicPartition, int]:
        return self._offsets(partitions, OffsetSpec.EARLIEST, IsolationLevel.READ_UNCOMMITTED)

    def ends(self, partitions: Iterable[TopicPartition]) -> dict[TopicPartition, int]:
        """Up to where messages can be read, which is not past an open transaction."""
        return self._offsets(partitions, OffsetSpec.LATEST, IsolationLevel.READ_COMMITTED)

    def _offsets(self, partitions: Iterable[TopicPartition], which: Any, isolation: Any) -> dict[TopicPartition, int]:
        asked = dict.fromkeys(partitions, which)
        with self.brokers.failures():
            found = self._admin.list_partition_offsets(asked, isolation) if asked else {}
        return {partition: at.offset for partition, at in found.items()}


class _Refusals(logging.Handler):
    """kafka-python retries a refused login like a broker that is down, and names the cause only in its log."""

    def __init__(self) -> None:
        super().__init__()
        self.heard: list[Exception] = []

    def __enter__(self) -> Self:
        logging.getLogger("kafka").addHandler(self)
        return self

    def __exit__(self, *_: object) -> None:
        logging.getLogger("kafka").removeHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        for argument in record.args or ():
            if isinstance(argument, _REFUSALS) or (
                isinstance(argument, Exception) and "CERTIFICATE_VERIFY" in str(argument)
            ):
                self.heard.append(argument)
