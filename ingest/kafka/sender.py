"""Send messages to Kafka, and find out for each one whether it arrived."""

import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from typing import Any, NamedTuple

from kafka import KafkaProducer, errors

from ingest.files.lines import MAX_LINE_BYTES
from ingest.kafka.admin import Brokers

_DELIVERY_SECONDS = 45
_TOO_LARGE = (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError)


class Message(NamedTuple):
    """A message has its fields in the order of the arguments of `KafkaProducer.send`."""

    topic: str
    value: bytes
    key: bytes | None = None
    headers: list[tuple[str, bytes]] | None = None


class Sender(AbstractContextManager["Sender"]):
    """A sender connects when it first sends, and disconnects at the end of a `with` block."""

    def __init__(self, brokers: Brokers) -> None:
        self._brokers = brokers

    def __exit__(self, *_: object) -> None:
        if "_producer" in vars(self):
            with suppress(errors.KafkaError):  # Whatever it still holds has been reported as not sent.
                vars(self).pop("_producer").close(timeout=1)

    def send(self, messages: Sequence[Message]) -> list[int]:
        """Send the messages, wait until they are acknowledged, and return the indexes of those that are too large.

        Any other failure is raised.
        """
        producer, too_large, futures = self._producer, [], {}
        with self._brokers.translate_errors():
            for index, message in enumerate(messages):
                try:
                    futures[index] = producer.send(*message)
                except _TOO_LARGE:
                    too_large.append(index)
            # flush() and get() fail on a batch that the client has split to find its oversized message.
            deadline = time.monotonic() + _DELIVERY_SECONDS + 5
            for index, future in futures.items():
                while not future.is_done:
                    if time.monotonic() > deadline:
                        raise errors.KafkaTimeoutError
                    time.sleep(0.005)
                if isinstance(future.exception, _TOO_LARGE):
                    too_large.append(index)
                elif future.failed():
                    raise future.exception
        return sorted(too_large)

    @cached_property
    def _producer(self) -> Any:
        """Connect a producer that is not idempotent.

        Repeats and reordering are harmless here, whereas one refused message would fail all that an idempotent
        producer sends after it.
        """
        return self._brokers.connect(
            KafkaProducer,
            enable_idempotence=False,
            acks="all",
            linger_ms=20,
            batch_size=2**18,
            max_request_size=MAX_LINE_BYTES + 2**13,
            request_timeout_ms=15_000,
            delivery_timeout_ms=_DELIVERY_SECONDS * 1_000,
            max_block_ms=15_000,
            allow_auto_create_topics=False,
            metrics_enabled=False,
        )
