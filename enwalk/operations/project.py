"""What the public functions that take an `Enwalk` use of it."""

from typing import Protocol

from enwalk.settings import Settings
from graphstore.snapshot import Snapshot
from graphstore.store import Store


class Project(Protocol):
    """An `enwalk.Enwalk`. Only public functions take one, and they pass on the store or the settings alone."""

    settings: Settings

    @property
    def store(self) -> Store:
        """The open store."""

    def snapshot(self) -> Snapshot:
        """Read the whole graph."""
