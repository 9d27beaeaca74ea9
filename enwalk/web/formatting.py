"""Formats values for the console's pages."""

import re
from datetime import UTC, date, datetime
from urllib.parse import urlencode

from enwalk.output.terminal import printable

_SCHEME = re.compile(r"\b(h)tt(ps?://)", re.IGNORECASE)
_DOTTED = re.compile(r"(?<![\w-])[\w-]++(?:\.[\w-]++)++")
_HOST = re.compile(r"\.[^\W\d_]{2}|\d\.\d+\.\d+\.\d")
_SPANS = ((86_400, "d"), (3_600, "h"), (60, "min"))


def defanged(text: str) -> str:
    """Return the text changed so that no browser, chat or mail program that it is pasted into makes a link of it."""
    text = _DOTTED.sub(lambda word: word[0].replace(".", "[.]") if _HOST.search(word[0]) else word[0], text)
    return _SCHEME.sub(r"\1xx\2", text)


def name(account: str, handle: str | None) -> str:
    """Return an account's handle with its @, or its id if it has no handle."""
    return printable(f"@{handle.removeprefix('@')}" if handle else account)


def score(value: float, basis: str) -> str:
    """Format a score. A rank is no probability, and no estimate is shown as certain."""
    return f"{value:.2f}" if basis == "rank" else percent(min(value, 0.99))


def percent(share: float) -> str:
    """Format a share as a whole percentage."""
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def number(value: float) -> str:
    """Format a count or a rate."""
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def day(when: date) -> str:
    """Format a date."""
    return f"{when.day} {when:%b %Y}"


def minute(when: datetime) -> str:
    """Format a time to the minute."""
    return f"{day(when)}, {when:%H:%M} UTC"


def ago(when: datetime) -> str:
    """Say how long ago a time was, in its largest unit."""
    seconds = (datetime.now(UTC) - when).total_seconds()
    return next((f"{seconds // span:.0f} {unit} ago" for span, unit in _SPANS if seconds >= span), "just now")


def url(path: str, **query: str | None) -> str:
    """Return a path with those of the query's values that are set."""
    given = urlencode({name: value for name, value in query.items() if value})
    return f"{path}?{given}" if given else path


FILTERS = {each.__name__: each for each in (defanged, score, percent, number, day, minute, ago)}
