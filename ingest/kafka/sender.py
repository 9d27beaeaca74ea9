"""Sending messages, and knowing of each whether it arrived."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

from kafka import KafkaProducer, errors

from ingest.kafka.cluster import Brokers
from ingest.lines import MAX_LINE_BYTES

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
            vars(self).pop("_producer").close(timeout=1)

    def send(self, messages: Sequence[Message]) -> list[int]:
        """Returns, once all the others are acknowledged, the places of those that are too large. Any other failure raises."""
        suspects = self._refused(messages)
        # The broker refuses a whole batch for one message's sake.
        return [place for place in suspects if len(messages) == 1 or self._refused([messages[place]])]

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
            delivery_timeout_ms=45_000,
            max_block_ms=15_000,
            allow_auto_create_topics=False,
            metrics_enabled=False,
        )

    def _refused(self, messages: Sequence[Message]) -> list[int]:
        producer, refused, sent = self._producer, [], {}
        with self._brokers.failures():
            for place, message in enumerate(messages):
                try:
                    sent[place] = producer.send(*message)
                except _TOO_LARGE:
                    refused.append(place)
            producer.flush()
            for place, future in sent.items():
                try:
                    future.succeeded() or future.get()
                except _TOO_LARGE:
                    refused.append(place)
        return sorted(refused)
