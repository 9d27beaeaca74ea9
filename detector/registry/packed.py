"""Reads, writes and checks a model's folder, which holds only JSON and numpy arrays. Nothing is pickled.

A *packed* model is a model as plain data. Quick commands import this module, so it needs none of the libraries that
scoring does. `files.py` turns packed models into working ones and back.
"""

import errno
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from xxhash import xxh3_64

from detector.registry import format_2
from graphstore.columns import Array
from graphstore.runtime import memory_maps
from graphstore.runtime.errors import EnwalkError
from graphstore.runtime.files import sync_folder, write_private_file

FORMAT_VERSION = 3
MANIFEST = "model.json"
IDS = "ids.json"
SMALL_FILE = 2**24
"""A file of up to this many bytes is read in full at every use. Only the size of a larger one is checked that often."""

_RESOURCE_ERRORS = (errno.EMFILE, errno.ENFILE, errno.ENOMEM)
"""These errors say that the process is short of something, and nothing about the file."""


class UnusableModel(EnwalkError):
    """A model cannot be read, or cannot give scores."""


class DamagedModel(UnusableModel):
    """A model's files are missing, changed or too old to read, or hold a number that is not finite."""

    def __init__(self, folder: Path, cause: str) -> None:
        super().__init__(f"The model {folder} cannot be read ({cause}): run enwalk train.")
        self.folder, self.cause = folder, cause

    def __reduce__(self) -> tuple[type, tuple[Path, str]]:
        return type(self), (self.folder, self.cause)


class Checksum(msgspec.Struct, array_like=True):
    """A checksum is a file's size in bytes and its XXH3 digest."""

    size: int
    digest: str


class _Header(msgspec.Struct):
    """The header is the part of model.json that every format has, so it is read before the rest."""

    format: int


class Manifest(_Header):
    """The manifest is the content of model.json. Its two main parts stay JSON until the model is loaded."""

    report: msgspec.Raw
    layout: msgspec.Raw
    checksums: dict[str, Checksum] | None = None
    """They are listed by file name. A model of format 2 has none."""

    def checksum(self) -> Checksum:
        """Return the checksum of the report and the layout, however they are indented."""
        content = b"".join(msgspec.json.format(bytes(part), indent=-1) for part in (self.report, self.layout))
        return Checksum(len(content), xxh3_64(content).hexdigest())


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


def write_packed(folder: Path, report: msgspec.Struct, packed: PackedState | None) -> None:
    """Save a model in an empty folder. The manifest comes last, so a folder that has one is complete."""
    if packed:
        for name, array in packed.arrays.items():
            memory_maps.save(folder / f"{name}.npy", array)
            memory_maps.release_pages()
        write_private_file(folder / IDS, msgspec.json.encode(packed.ids))
    parts = [msgspec.Raw(msgspec.json.encode(part)) for part in (report, packed and packed.layout)]
    manifest = Manifest(FORMAT_VERSION, parts[0], parts[1])
    files = {path.name: _file_checksum(path) for path in sorted(folder.iterdir())}
    manifest.checksums = {MANIFEST: manifest.checksum()} | files
    write_private_file(folder / MANIFEST, msgspec.json.format(msgspec.json.encode(manifest)))
    sync_folder(folder)


def read_manifest(folder: Path, thorough: bool = False) -> Manifest:
    """Return a model's manifest after checking its checksums. Large files are read only if it is to be `thorough`."""
    with reading(folder):
        text = (folder / MANIFEST).read_bytes()
        version = msgspec.json.decode(text, type=_Header).format
        if version > FORMAT_VERSION:
            formats = f"format {version}, but this enwalk reads up to {FORMAT_VERSION}"
            raise UnusableModel(f"The model {folder} has {formats}: upgrade enwalk.")
        if version < 2:
            raise DamagedModel(folder, f"it has format {version}, which this enwalk no longer reads")
        manifest = msgspec.json.decode(text, type=Manifest)
        for name, expected in (manifest.checksums or {}).items():
            if name == MANIFEST:
                actual = manifest.checksum()
            elif (size := (folder / name).stat().st_size) != expected.size:
                raise DamagedModel(folder, f"{name} is damaged: it has {size:,} bytes of {expected.size:,}")
            else:
                actual = _file_checksum(folder / name) if thorough or size <= SMALL_FILE else expected
            if actual != expected:
                raise DamagedModel(folder, _describe_change(folder / name))
        return manifest


def read_packed(folder: Path, manifest: Manifest, thorough: bool = False) -> PackedState | None:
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


@contextmanager
def reading(folder: Path) -> Iterator[None]:
    """Turn a failure to read the model into `DamagedModel`. Parsers raise all kinds of error on arbitrary bytes."""
    try:
        yield
    except (EnwalkError, MemoryError, ImportError, SystemError):  # The last three are no fault of the files.
        raise
    except Exception as error:
        if getattr(error, "errno", None) in _RESOURCE_ERRORS:
            raise
        raise DamagedModel(folder, str(error).partition("\n")[0].rstrip(".")) from error


def _file_checksum(path: Path) -> Checksum:
    """Read a file, and return its checksum."""
    with path.open("rb") as file:
        return Checksum(path.stat().st_size, hashlib.file_digest(file, xxh3_64).hexdigest())


def is_finite(array: Array) -> bool:
    """Return whether an array is free of NaN and infinity. A large one is checked piece by piece."""
    pieces = np.array_split(np.atleast_1d(array), 1 + array.nbytes // SMALL_FILE)
    return array.dtype.kind != "f" or all(np.isfinite(piece).all() for piece in pieces)


def _describe_change(path: Path) -> str:
    """Say what is wrong with a file whose checksum has changed."""
    with suppress(Exception):  # It may be no array at all.
        if not is_finite(memory_maps.open_read_only(path)):
            return f"it holds NaN or infinity, in {path.name}"
    return f"{path.name} is damaged: it has changed since it was saved"
