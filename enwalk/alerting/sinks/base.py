"""Defines the interface of a sink, and the forms in which sinks pass an alert on."""

import logging
from abc import ABC, abstractmethod
from datetime import UTC, datetime
from typing import Any

import msgspec

from enwalk.alerting.alerts import Alert

log = logging.getLogger("enwalk.alerts")

_PUBLIC_FIELDS = ("id", "account", "handle", "score", "basis", "kind", "evidence", "reasons", "model")
_MAX_COMMENT_LENGTH = 1_000


class ErrorBody(msgspec.Struct):
    """Holds the JSON with which Mastodon and Ozone refuse a request."""

    error: str


class Sink(ABC):
    """Receives alerts. It may be given an alert more than once, always with the same id."""

    name: str
    """One word, under which its deliveries are stored."""
    endpoint: str | None = None
    """The address of a webhook, which may ask for no more alerts by answering 410."""

    @abstractmethod
    def send(self, alert: Alert) -> None:
        """Deliver the alert, or raise `EnwalkError`. The delivery worker then decides when to try again."""


def payload(alert: Alert) -> dict[str, Any]:
    """Return what a program that receives the alert is told, ready to be written as JSON."""
    time = datetime.fromtimestamp(alert.time / 1e6, UTC).isoformat().replace("+00:00", "Z")
    return {name: getattr(alert, name) for name in _PUBLIC_FIELDS} | {"time": time}


def title(alert: Alert) -> str:
    """Return the words by which a report of this alert can be recognised."""
    return f"enwalk alert {alert.id}"


def comment(alert: Alert) -> str:
    """Return the text of a report to a platform's moderators."""
    heading = f"{title(alert)}: likely spammer (score {alert.score:.2f}, {alert.kind})"
    return "\n• ".join([heading, *alert.reasons])[:_MAX_COMMENT_LENGTH]
