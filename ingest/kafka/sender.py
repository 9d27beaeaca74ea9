"""Sending messages, and knowing of each whether it arrived."""

import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple, Self

from kafka import KafkaProducer, errors

from ingest.files.lines import MAX_LINE_BYTES
from ingest.kafka.admin import Brokers

_DELIVERY_SECONDS = 45
_TOO_LARGE = (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError)


class Message(NamedTuple):
    topic: str
    value: bytes
    key: bytes | None = None
    headers: list[tuple[str, bytes]] | None = None


class Sender:
    def __init__(self, brokers: Brokers) -> None:
        self._brokers = brokers

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if "_producer" in vars(self):
            with suppress(errors.KafkaError):  # whatever it still holds has been reported as not sent
                vars(self).pop("_producer").close(timeout=1)

    def send(self, messages: Sequence[Message]) -> list[int]:
        """Returns, once the others are acknowledged, the places of those that are too large. Other failures raise."""
        producer, too_large, sent = self._producer, [], {}
        with self._brokers.failures():
            for place, message in enumerate(messages):
                try:
                    sent[place] = producer.send(*message)
                except _TOO_LARGE:
                    too_large.append(place)
            # flush() and get() stumble over a batch that the client has split to find its oversized message.
            deadline = time.monotonic() + _DELIVERY_SECONDS + 5
            for place, future in sent.items():
                while not future.is_done:
                    if time.monotonic() > deadline:
                        raise errors.KafkaTimeoutError
                    time.sleep(0.005)
                if isinstance(future.exception, _TOO_LARGE):
                    too_large.append(place)
                elif future.failed():
                    raise future.exception
        return sorted(too_large)

    @cached_property
    def _producer(self) -> Any:
        # Repeats and reordering are harmless here, whereas one refused message would fail all that an idempotent
        # producer sends after it.
        return self._brokers.client(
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
