"""Lengths of time, as people write them."""

import re
from typing import Any

_UNITS = {"s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60, "h": 3_600, "hr": 3_600, "hour": 3_600}
_UNITS |= {"d": 86_400, "day": 86_400, "": 1}
_PART = r"\s*(\d+(?:\.\d+)?|\.\d+)\s*([a-z]*)\s*"


def seconds(given: Any) -> Any:
    """Such as 90, 20m or 1h 30min. A bare number is seconds."""
    if not isinstance(given, str):
        return given
    parts = re.findall(_PART, given.lower())
    units = [unit if unit == "ms" or len(unit) < 2 else unit.removesuffix("s") for _, unit in parts]
    if re.sub(_PART, "", given.lower()) or not parts or set(units) - _UNITS.keys() or (len(parts) > 1 and "" in units):
        raise ValueError("write a time such as 90s, 20m or 1h30m")
    return sum(float(number) * _UNITS[unit] for (number, _), unit in zip(parts, units, strict=True))
