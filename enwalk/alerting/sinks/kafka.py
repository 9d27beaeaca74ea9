"""Defines the sink that writes alerts to a Kafka topic."""

import json
from http import HTTPStatus

from enwalk.alerting.alerts import Alert
from enwalk.alerting.sinks.base import Sink, payload
from enwalk.settings import Settings
from enwalk.settings.kafka import brokers
from graphstore.runtime.errors import HttpError
from ingest.kafka.admin import Brokers, KafkaAdmin
from ingest.kafka.sender import Message, Sender


class KafkaSink(Sink):
    """Writes each alert as JSON, keyed by its account. It creates the topic at first, and again after a failure."""

    name = "kafka"

    def __init__(self, brokers: Brokers, topic: str) -> None:
        self._brokers, self._topic, self._sender = brokers, topic, Sender(brokers)
        self._topic_exists = False

    def send(self, alert: Alert) -> None:
        """Write the alert, and wait until the brokers have it."""
        existed, self._topic_exists = self._topic_exists, False
        if not existed:
            with KafkaAdmin(self._brokers) as admin:
                admin.create([self._topic], partitions=1)
        if self._sender.send([Message(self._topic, json.dumps(payload(alert)).encode(), alert.account.encode())]):
            problem = f"The topic {self._topic} refuses an alert as too large."
            raise HttpError(problem, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        self._topic_exists = True


def from_settings(settings: Settings) -> Sink | None:
    """Return the Kafka sink, if the settings name brokers."""
    return KafkaSink(brokers(settings), f"{settings.topic_prefix}alerts") if settings.kafka else None
