"""How long work tells its caller that it is moving."""

from collections.abc import Callable

Advance = Callable[[int], None]
"""Hears how many more units are done."""

Stage = Callable[[str, int], Advance]
"""Told a stage's name and its size, or 0 if that is unknown; returns what hears of its progress."""


def unheard(units: int) -> None:
    return None


def silent(name: str, size: int) -> Advance:
    return unheard
