"""Parses settings as people write them in a variable or on the command line. A value that is no text passes through."""

import re
from typing import Any

_SECONDS = {"s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60, "h": 3_600, "hr": 3_600, "hour": 3_600}
_SECONDS |= {"d": 86_400, "day": 86_400, "": 1}
_AMOUNT = r"\s*(\d+(?:\.\d+)?|\.\d+)\s*([a-z]*)\s*"


def parse_list(value: Any) -> Any:
    """Return the parts of a text such as "a, b" as a list."""
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def parse_pairs(value: Any) -> Any:
    """Return a text such as "a=b,c=d" as a dictionary."""
    if not isinstance(value, str):
        return value
    pairs = [[side.strip() for side in pair.split("=", 1)] for pair in parse_list(value)]
    if not all(len(pair) == 2 and all(pair) for pair in pairs):
        raise ValueError("expected pairs such as a=b,c=d")
    return dict(pairs)


def parse_seconds(value: Any) -> Any:
    """Return a length of time such as 90, 20m or 1h 30min in seconds. A bare number is seconds."""
    if not isinstance(value, str):
        return value
    parts = re.findall(_AMOUNT, value.lower())
    units = [unit if unit == "ms" or len(unit) < 2 else unit.removesuffix("s") for _, unit in parts]
    if re.sub(_AMOUNT, "", value.lower()) or not parts or set(units) - _SECONDS.keys() or (parts[1:] and "" in units):
        raise ValueError("write a time such as 90s, 20m or 1h30m")
    return sum(float(number) * _SECONDS[unit] for (number, _), unit in zip(parts, units, strict=True))
