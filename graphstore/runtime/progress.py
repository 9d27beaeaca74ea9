"""Defines the callbacks by which long work reports its progress."""

from collections.abc import Callable

OnProgress = Callable[[int], None]
"""A callback, usually named `advance`, that is called with the number of units done since its last call."""

OnStage = Callable[[str, int], OnProgress]
"""A callback, usually named `progress`, that is called with a new stage's name and size, or 0 if that is unknown.

It returns the `advance` callback for that stage.
"""


def ignore_progress(units: int) -> None:
    """Do nothing. This is the `OnProgress` of a caller that shows no progress."""


def ignore_stage(name: str, size: int) -> OnProgress:
    """Return a callback that does nothing. This is the `OnStage` of a caller that shows no progress."""
    return ignore_progress
