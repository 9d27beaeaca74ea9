"""Connect to Kafka's brokers, create topics, and read their partitions and offsets."""

import logging
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from logging.handlers import BufferingHandler
from typing import Any

from kafka import KafkaAdminClient, TopicPartition, errors
from kafka.admin import OffsetSpec
from kafka.protocol.consumer import IsolationLevel
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt

from graphstore.runtime.errors import EnwalkError, Unavailable

_LOGIN_ERRORS = (errors.SaslAuthenticationFailedError, errors.UnsupportedSaslMechanismError)


@dataclass(frozen=True)
class Brokers:
    """Says where a Kafka cluster's brokers are, and how to log in to them."""

    servers: str
    """Each broker's host:port, with commas between them."""
    security: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """The TLS and SASL settings, under kafka-python's names."""

    def connect(self, client_class: Any, **options: Any) -> Any:
        """Return a connected kafka-python client of this class, with these settings beside the common ones."""
        options |= {"client_id": "enwalk", "reconnect_backoff_max_ms": 1_000, **self.security}
        timeouts = iter((1_500, 8_000))  # A wrong password shows only as a time-out, so the first attempt is short.
        on_timeout = retry_if_exception_type(errors.KafkaTimeoutError)
        retry = Retrying(retry=on_timeout, stop=stop_after_attempt(2), reraise=True)
        with self.translate_errors():
            return retry(lambda: self._connect_once(client_class, bootstrap_timeout_ms=next(timeouts), **options))

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Turn kafka-python's errors into `Unavailable` if they may pass, and otherwise into `EnwalkError`."""
        try:
            yield
        except errors.KafkaError as error:
            if error.retriable:
                raise Unavailable(f"Kafka at {self.servers} is not available ({type(error).__name__}).") from error
            raise EnwalkError(f"Kafka at {self.servers} failed: {str(error)[:300]}.") from error

    def _connect_once(self, client_class: Any, **options: Any) -> Any:
        """Make one attempt to connect, and tell a refused login or certificate from a broker that is down.

        kafka-python retries all of those alike until it times out, and names the cause only in its log.
        """
        kafka_log = BufferingHandler(sys.maxsize)
        logging.getLogger("kafka").addHandler(kafka_log)
        try:
            return client_class(bootstrap_servers=self.servers, **options)
        except errors.KafkaTimeoutError:
            logged = (each for record in kafka_log.buffer for each in record.args or () if isinstance(each, Exception))
            for cause in logged:
                if isinstance(cause, _LOGIN_ERRORS) or "CERTIFICATE_VERIFY" in str(cause):
                    reason = str(cause).rstrip(".")
                    raise EnwalkError(f"Kafka at {self.servers} refused the connection: {reason}.") from cause
            raise
        except (ValueError, OSError, AssertionError) as error:
            raise EnwalkError(f"The settings for Kafka at {self.servers} are wrong: {error}.") from error
        finally:
            logging.getLogger("kafka").removeHandler(kafka_log)


class KafkaAdmin(AbstractContextManager["KafkaAdmin"]):
    """Asks about topics and creates them. Use it in a `with` block, which closes it."""

    def __init__(self, brokers: Brokers) -> None:
        self.brokers = brokers
        self._admin = brokers.connect(KafkaAdminClient, request_timeout_ms=10_000)

    def __exit__(self, *_: object) -> None:
        self._admin.close()

    def partitions(self, topics: Iterable[str]) -> dict[TopicPartition, str]:
        """Return the partitions of those of these topics that exist, each with its topic's id.

        The id changes when a topic is deleted and made again.
        """
        topic_ids = {}
        with self.brokers.translate_errors():
            for topic in self._admin.describe_topics(list(topics)):
                error = errors.for_code(topic["error_code"])
                if error not in (errors.NoError, errors.UnknownTopicOrPartitionError):
                    raise error(topic["name"])
                for partition in topic["partitions"]:
                    topic_ids[TopicPartition(topic["name"], partition["partition_index"])] = str(topic.get("topic_id"))
        return topic_ids

    def missing(self, topics: Collection[str]) -> list[str]:
        """Return those of these topics that do not exist, in order."""
        return sorted(set(topics) - {partition.topic for partition in self.partitions(topics)})

    def create(self, topics: Collection[str], partitions: int = 6) -> None:
        """Create those of these topics that are missing, with the brokers' default replication."""
        for topic in self.missing(topics):
            with self.brokers.translate_errors(), suppress(errors.TopicAlreadyExistsError):
                self._admin.create_topics({topic: {"num_partitions": partitions}}, wait_for_metadata=True)

    def start_offsets(self, partitions: Iterable[TopicPartition]) -> dict[TopicPartition, int]:
        """Return the first offset that each partition still has."""
        return self._offsets(dict.fromkeys(partitions, OffsetSpec.EARLIEST), IsolationLevel.READ_UNCOMMITTED)

    def end_offsets(self, partitions: Iterable[TopicPartition]) -> dict[TopicPartition, int]:
        """Return the offset up to which each partition can be read, which is not past an open transaction."""
        return self._offsets(dict.fromkeys(partitions, OffsetSpec.LATEST), IsolationLevel.READ_COMMITTED)

    def _offsets(self, request: dict[TopicPartition, Any], isolation: Any) -> dict[TopicPartition, int]:
        """Return the offset that the request specifies for each partition."""
        with self.brokers.translate_errors():
            response = self._admin.list_partition_offsets(request, isolation) if request else {}
        return {partition: found.offset for partition, found in response.items()}
