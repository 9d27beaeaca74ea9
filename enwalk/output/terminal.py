"""Prints and logs users' text so that it stays text on a terminal."""

import json
import logging
from datetime import UTC, datetime


def printable(text: object) -> str:
    """Return the text with its control and direction characters spelled out."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def log_to_stderr() -> None:
    """Show enwalk's own messages, and keep its libraries' quiet."""
    handler = logging.StreamHandler()
    handler.setFormatter(_TextFormatter("%(asctime)s %(message)s", "%Y-%m-%dT%H:%M:%S%z"))
    logging.getLogger().addHandler(logging.NullHandler())
    logging.getLogger("enwalk").addHandler(handler)
    logging.getLogger("enwalk").setLevel(logging.INFO)


def log_as_json() -> None:
    """Write each of enwalk's log messages as one line of JSON from now on."""
    for handler in logging.getLogger("enwalk").handlers:
        handler.setFormatter(_JsonFormatter())


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        return json.dumps(
            {"time": time, "level": record.levelname.lower(), "part": record.name, "message": record.getMessage()}
        )


class _TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))
