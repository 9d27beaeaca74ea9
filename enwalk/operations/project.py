"""Reads a home's whole graph, and says what the public functions that take an `Enwalk` use of it."""

import os
from typing import Protocol

from enwalk.operations.stores import require_accounts
from enwalk.settings import Settings
from graphstore.records.totals import totals
from graphstore.runtime.progress import OnStage, ignore_stage
from graphstore.snapshot import Snapshot
from graphstore.store import Store


class Project(Protocol):
    """Stands for an `enwalk.Enwalk`. Only a public function takes one, and passes on its store or its settings."""

    settings: Settings

    @property
    def store(self) -> Store:
        """The open store."""

    def snapshot(self) -> Snapshot:
        """Read the whole graph."""


def read_snapshot(store: Store, settings: Settings, progress: OnStage = ignore_stage) -> Snapshot:
    """Read the whole graph. Its large arrays are mapped from files in the home, if that can be written."""
    require_accounts(store)
    counts = store.read(totals)
    advance = progress("Reading the graph", counts["accounts"] + counts["follows"])
    return Snapshot.read(store, settings.home if os.access(settings.home, os.W_OK) else None, advance)
