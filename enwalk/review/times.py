"""Converts the store's times, which are microseconds since 1970, for users to read."""

import time
from datetime import UTC, datetime, timedelta

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EARLIEST = (datetime.min.replace(tzinfo=UTC) - _EPOCH) // timedelta(microseconds=1)


def now() -> int:
    """Return this machine's time, in microseconds since 1970."""
    return time.time_ns() // 1000


def to_datetime(microseconds: int) -> datetime:
    """Return a stored time as a datetime. An earlier release stored times before the year 1, which Python lacks."""
    return _EPOCH + timedelta(microseconds=max(int(microseconds), _EARLIEST))
