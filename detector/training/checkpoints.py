"""Saves an unfinished embedding, so that a long training that is interrupted can resume.

Rows are keyed by each account's tombstone, which is the hash of its id that an erasure leaves. So a training can resume
on a graph that has changed since, and an erased account's row can be found.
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
from graphstore.runtime.files import create_private_folder, sync_folder, write_private_file

log = logging.getLogger("enwalk")

_MIN_KNOWN_SHARE = 0.95
"""A checkpoint is resumed only if it has a row for this share of the accounts."""
_TABLES = ("vectors", "contexts")


class CheckpointInfo(msgspec.Struct, frozen=True):
    """This says which training a checkpoint belongs to, and how far it had got."""

    recipe: str
    """A training can resume the checkpoint only if its weights, seed and dimensions give the same text."""
    done: float
    """This share of the walks had been trained on."""


@dataclass(frozen=True)
class SavedVectors:
    """These are the vectors of a checkpoint or of an earlier model, matched to the accounts of a snapshot."""

    done: float
    """This share of the walks had been trained on."""
    rows: Array
    """This is each account's row of `vectors` and `contexts`, or -1."""
    vectors: Array
    contexts: Array


@dataclass(frozen=True)
class Checkpoints:
    """Checkpoints are kept in one folder, each in a subfolder of its own."""

    folder: Path
    erased: Callable[[], set[str]]
    """This returns the tombstones of all erased accounts."""
    interval: float = 300
    """A training saves a checkpoint every so many seconds."""

    def save(self, ids: pl.Series, info: CheckpointInfo, vectors: Array, contexts: Array) -> None:
        """Write a checkpoint in place of the earlier ones. If that fails, log a warning and keep those."""
        checkpoint = self.folder / f"{time.time_ns()}-{secrets.token_hex(2)}"
        try:
            create_private_folder(checkpoint)
            memory_maps.save(checkpoint / "keys.npy", _keys(map(tombstone, ids)))
            for name, table in (("vectors", vectors), ("contexts", contexts)):
                memory_maps.save(checkpoint / f"{name}.npy", table[: len(ids)], np.float16)
            sync_folder(checkpoint)
            write_private_file(checkpoint / "progress.json", msgspec.json.encode(info))
        except OSError as error:  # The disk is full, or an erasure has removed the folder.
            log.warning("The training goes on without this checkpoint: %s.", error.strerror)
            shutil.rmtree(checkpoint, ignore_errors=True)
        else:
            self.clear(keep=checkpoint)
        self.erase(self.erased())

    def load(self, ids: pl.Series, recipe: str) -> SavedVectors | None:
        """Return the newest intact checkpoint of this recipe, if it knows nearly all of these accounts."""
        for path in sorted(self.folder.glob("*/progress.json"), reverse=True):
            with suppress(OSError, ValueError, EOFError, msgspec.DecodeError):
                info = msgspec.json.decode(path.read_bytes(), type=CheckpointInfo)
                if info.recipe != recipe:
                    continue
                tables = [memory_maps.open_read_only(path.parent / f"{name}.npy") for name in _TABLES]
                # Every training that resumed from NaN would end in a model that is refused.
                if all(np.isfinite(table[chunk]).all() for table in tables for chunk in row_chunks(len(table))):
                    keys, wanted = memory_maps.load(path.parent / "keys.npy"), pl.Series(_keys(map(tombstone, ids)))
                    rows = wanted.replace_strict(keys, np.arange(len(keys)), default=-1).to_numpy()
                    return SavedVectors(info.done, rows, *tables) if (rows >= 0).mean() >= _MIN_KNOWN_SHARE else None
        return None

    def erase(self, tombstones: set[str]) -> None:
        """Zero the rows of erased accounts, and delete any checkpoint in which that cannot be done."""
        for checkpoint in list(self.folder.glob("*")) if tombstones else ():
            try:
                (checkpoint / "progress.json").stat()  # This file is written last.
                erased = np.isin(memory_maps.load(checkpoint / "keys.npy"), _keys(tombstones))
                for name in _TABLES:
                    table = memory_maps.load(checkpoint / f"{name}.npy", "r+")
                    table[erased] = 0
                    table.flush()
            except Exception:  # It is unfinished or damaged, and numpy raises all kinds of error on arbitrary bytes.
                shutil.rmtree(checkpoint, ignore_errors=True)

    def clear(self, keep: Path | None = None) -> None:
        """Delete every checkpoint except `keep`."""
        for checkpoint in set(self.folder.glob("*")) - {keep}:
            shutil.rmtree(checkpoint, ignore_errors=True)


def _keys(tombstones: Iterable[str]) -> Array:
    """Return the first 64 bits of each tombstone."""
    return np.fromiter((int(each[:16], 16) for each in tombstones), np.uint64)
