"""Users' text on a terminal, where it must stay text."""

import logging


def plain(text: object) -> str:
    """With control and direction characters spelled out."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def log_to_stderr() -> None:
    """Show enwalk's own messages, and keep its libraries' quiet."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Plain("%(asctime)s %(message)s", "%Y-%m-%dT%H:%M:%S%z"))
    logging.getLogger().addHandler(logging.NullHandler())
    logging.getLogger("enwalk").addHandler(handler)
    logging.getLogger("enwalk").setLevel(logging.INFO)


class _Plain(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return plain(super().format(record))
