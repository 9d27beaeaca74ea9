"""Reads and writes a model's folder, which holds only JSON and numpy arrays. Nothing is pickled.

A *packed* model is a model as plain data. This module needs none of the libraries that scoring does, and `files.py`
turns packed models into working ones and back.
"""

from pathlib import Path
from typing import Any

import msgspec

from detector.registry import format_2
from detector.registry.checksums import (
    FORMAT_VERSION,
    MANIFEST,
    SMALL_FILE,
    DamagedModel,
    Manifest,
    file_checksum,
    is_finite,
    reading,
)
from graphstore.columns import Array
from graphstore.runtime import memory_maps
from graphstore.runtime.durability import flush
from graphstore.runtime.permissions import write_private_file

IDS = "ids.json"


class Layout(msgspec.Struct):
    """The layout describes what a model has learned."""

    state: Any
    """This is the model's `LearnedState` as JSON, in which each array is replaced by its name."""
    per_account: dict[str, bool]
    """This names every array, and says whether it has a row for each account."""


class PackedState(msgspec.Struct):
    """This is what a model has learned, as plain data. Each array is saved as a .npy file under its name."""

    layout: Layout
    arrays: dict[str, Array]
    ids: list[str]


def write(folder: Path, report: msgspec.Struct, packed: PackedState | None) -> None:
    """Save a model in an empty folder. The manifest comes last, so a folder that has one is complete."""
    if packed:
        for name, array in packed.arrays.items():
            memory_maps.save(folder / f"{name}.npy", array)
            memory_maps.release_pages()
        write_private_file(folder / IDS, msgspec.json.encode(packed.ids))
    parts = [msgspec.Raw(msgspec.json.encode(part)) for part in (report, packed and packed.layout)]
    manifest = Manifest(FORMAT_VERSION, parts[0], parts[1])
    manifest.checksums = {MANIFEST: manifest.checksum()} | {path.name: file_checksum(path) for path in folder.iterdir()}
    write_private_file(folder / MANIFEST, msgspec.json.format(msgspec.json.encode(manifest)))
    flush(folder)


def read(folder: Path, manifest: Manifest, thorough: bool = False) -> PackedState | None:
    """Return what the model with this manifest has learned, or None if it has learned nothing.

    A model with checksums was finite when it was saved. In any other, the small arrays are checked for that, and the
    large ones too if it is to be `thorough`.
    """
    with reading(folder):
        if (saved := msgspec.json.decode(manifest.layout)) is None:
            return None
        ids = msgspec.json.decode((folder / IDS).read_bytes(), type=list[str])
        layout = Layout(*format_2.upgrade(saved, len(ids))) if manifest.format == 2 else msgspec.convert(saved, Layout)
        arrays = {}
        for name, per_account in layout.per_account.items():
            array = memory_maps.open_read_only(folder / f"{name}.npy")
            is_small = array.nbytes <= SMALL_FILE
            if per_account and len(array) != len(ids):
                raise DamagedModel(folder, "its arrays do not have a row for each of its accounts")
            if manifest.checksums is None and (thorough or is_small) and not is_finite(array):
                raise DamagedModel(folder, f"it holds NaN or infinity, in {name}.npy")
            # A small array is copied into memory, where later damage to its file cannot reach a running detector.
            arrays[name] = array.copy() if is_small else array
        return PackedState(layout, arrays, ids)
