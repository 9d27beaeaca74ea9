"""How long work tells its caller that it is moving."""

from collections.abc import Callable

OnProgress = Callable[[int], None]
"""Hears how many more units are done."""

OnStage = Callable[[str, int], OnProgress]
"""Told a stage's name and its size, or 0 if that is unknown; returns what hears of its progress."""


def ignore_progress(units: int) -> None:
    return None


def ignore_stage(name: str, size: int) -> OnProgress:
    return ignore_progress
