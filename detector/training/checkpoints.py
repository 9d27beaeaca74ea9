"""An unfinished embedding on disk, so that a long training that is cut short can go on.

Rows are keyed by the hash that an erasure leaves of an id. So a training may resume on a graph that has moved on, and
an erased account can be found.
"""

import logging
import secrets
import shutil
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from graphstore.columns import Array, row_chunks
from graphstore.records.tombstones import tombstone
from graphstore.runtime import memory_maps
from graphstore.runtime.durability import flush
from graphstore.runtime.permissions import create_private_folder, write_private_file

log = logging.getLogger("enwalk")

_NEARLY_ALL = 0.95


class Progress(msgspec.Struct, frozen=True):
    recipe: str
    """What must be the same for a training to resume this one."""
    done: float
    """The share of the walks."""


@dataclass(frozen=True)
class Saved:
    done: float
    rows: Array
    """Each account's row in the tables, or -1."""
    vectors: Array
    contexts: Array


@dataclass(frozen=True)
class Checkpoints:
    folder: Path
    erased: Callable[[], set[str]]
    """The tombstones of all erased accounts."""
    seconds: float = 300
    """Between two of them."""

    def save(self, ids: pl.Series, progress: Progress, vectors: Array, contexts: Array) -> None:
        own = self.folder / f"{time.time_ns()}-{secrets.token_hex(2)}"
        try:
            create_private_folder(own)
            memory_maps.save(own / "keys.npy", _keys(map(tombstone, ids)))
            for name, table in (("vectors", vectors), ("contexts", contexts)):
                memory_maps.save(own / f"{name}.npy", table[: len(ids)], np.float16)
            flush(own)
            write_private_file(own / "progress.json", msgspec.json.encode(progress))
        except OSError as error:  # the disk is full, or an erasure has cleared the folder away
            log.warning("The training goes on without this checkpoint: %s.", error.strerror)
            shutil.rmtree(own, ignore_errors=True)
        else:
            self.clear(but=own)
        self.forget(self.erased())

    def load(self, ids: pl.Series, recipe: str) -> Saved | None:
        """The newest that is whole, if it is of this recipe and nearly these accounts."""
        for path in sorted(self.folder.glob("*/progress.json"), reverse=True):
            with suppress(OSError, ValueError, EOFError, msgspec.DecodeError):
                progress, keys = (
                    msgspec.json.decode(path.read_bytes(), type=Progress),
                    memory_maps.load(path.parent / "keys.npy"),
                )
                if progress.recipe == recipe:
                    found = pl.Series(_keys(map(tombstone, ids)))
                    rows = found.replace_strict(keys, np.arange(len(keys)), default=-1).to_numpy()
                    tables = [
                        memory_maps.open_read_only(path.parent / f"{name}.npy") for name in ("vectors", "contexts")
                    ]
                    # Every training that resumed from NaN would end in a model that is refused.
                    if not all(np.isfinite(each[some]).all() for each in tables for some in row_chunks(len(each))):
                        continue
                    return Saved(progress.done, rows, *tables) if (rows >= 0).mean() >= _NEARLY_ALL else None
        return None

    def forget(self, tombstones: set[str]) -> None:
        for own in list(self.folder.glob("*")) if tombstones else ():
            try:
                (own / "progress.json").stat()
                gone = np.isin(memory_maps.load(own / "keys.npy"), _keys(tombstones))
                for name in ("vectors", "contexts"):
                    table = memory_maps.load(own / f"{name}.npy", "r+")
                    table[gone] = 0
                    table.flush()
            except Exception:  # It is unfinished or damaged, and numpy raises all kinds of error on arbitrary bytes.
                shutil.rmtree(own, ignore_errors=True)

    def clear(self, but: Path | None = None) -> None:
        for own in set(self.folder.glob("*")) - {but}:
            shutil.rmtree(own, ignore_errors=True)


def _keys(tombstones: Iterable[str]) -> Array:
    return np.fromiter((int(each[:16], 16) for each in tombstones), np.uint64)
