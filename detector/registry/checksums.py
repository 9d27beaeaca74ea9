"""Checks that a saved model's files are as they were written. This needs none of the libraries that scoring does."""

import errno
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
import numpy as np
from xxhash import xxh3_64

from graphstore.columns import Array
from graphstore.runtime import memory_maps
from graphstore.runtime.errors import EnwalkError

FORMAT_VERSION = 3
MANIFEST = "model.json"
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


class Manifest(msgspec.Struct):
    """The manifest is the content of model.json. Its two main parts stay JSON until the model is loaded."""

    format: int
    report: msgspec.Raw = msgspec.Raw()
    layout: msgspec.Raw = msgspec.Raw()
    checksums: dict[str, Checksum] | None = None
    """They are listed by file name. A model of format 2 has none."""

    def checksum(self) -> Checksum:
        """Return the checksum of the report and the layout, however they are indented."""
        content = b"".join(msgspec.json.format(bytes(part), indent=-1) for part in (self.report, self.layout))
        return Checksum(len(content), xxh3_64(content).hexdigest())


def read_manifest(folder: Path, thorough: bool = False) -> Manifest:
    """Return a model's manifest after checking its checksums. Large files are read only if it is to be `thorough`."""
    with reading(folder):
        manifest = msgspec.json.decode((folder / MANIFEST).read_bytes(), type=Manifest)
        if manifest.format > FORMAT_VERSION:
            formats = f"format {manifest.format}, but this enwalk reads up to {FORMAT_VERSION}"
            raise UnusableModel(f"The model {folder} has {formats}: upgrade enwalk.")
        if manifest.format < 2:
            raise DamagedModel(folder, f"it has format {manifest.format}, which this enwalk no longer reads")
        for name, expected in (manifest.checksums or {}).items():
            if name == MANIFEST:
                actual = manifest.checksum()
            elif (size := (folder / name).stat().st_size) != expected.size:
                raise DamagedModel(folder, f"{name} is damaged: it has {size:,} bytes of {expected.size:,}")
            else:
                actual = file_checksum(folder / name) if thorough or size <= SMALL_FILE else expected
            if actual != expected:
                raise DamagedModel(folder, _describe_change(folder / name))
        return manifest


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


def file_checksum(path: Path) -> Checksum:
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
