"""Checks that a saved model's files are as they were written. This needs none of the libraries that scoring does."""

import errno
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from xxhash import xxh3_64

from graphstore.runtime import memory_maps
from graphstore.runtime.errors import EnwalkError

FORMAT_VERSION = 3
MANIFEST = "model.json"
SMALL_FILE = 2**24
"""A file of up to this many bytes is read whole at every use. Only the size of a larger one is checked that often."""

_NO_DAMAGE = (errno.EMFILE, errno.ENFILE, errno.ENOMEM)
"""These errors say that the process is short of something, and nothing about the file."""


class UnusableModel(EnwalkError):
    """A model cannot be read, or cannot give scores."""


class DamagedModel(UnusableModel):
    """A model's files are missing or changed, or hold a number that is not finite."""

    def __init__(self, folder: Path, cause: str) -> None:
        super().__init__(f"The model {folder} cannot be read ({cause}): run enwalk train.")
        self.folder, self.cause = folder, cause

    def __reduce__(self) -> tuple[type, tuple[Path, str]]:
        return type(self), (self.folder, self.cause)


class Checksum(msgspec.Struct, array_like=True):
    size: int
    digest: str


class _Format(msgspec.Struct):
    format: int


class _Parts(msgspec.Struct):
    report: msgspec.Raw
    layout: msgspec.Raw
    checksums: dict[str, Checksum] | None = None
    """By file name. A model of format 2 has none."""


def checksums_of(folder: Path, manifest: bytes) -> dict[str, Checksum]:
    """Return the checksums of the files in a folder, and of the manifest that is about to join them."""
    own = _manifest_checksum(msgspec.json.decode(manifest, type=_Parts))
    return {MANIFEST: own} | {path.name: _file_checksum(path) for path in sorted(folder.iterdir())}


def verify_checksums(folder: Path, large_files: bool) -> bool:
    """Raise `DamagedModel` if a file has changed, and return whether the model has checksums at all."""
    with reading(folder):
        text = (folder / MANIFEST).read_bytes()
        if (version := msgspec.json.decode(text, type=_Format).format) > FORMAT_VERSION:
            raise UnusableModel(
                f"The model {folder} has format {version}, but this enwalk reads up to {FORMAT_VERSION}: upgrade enwalk."
            )
        parts = msgspec.json.decode(text, type=_Parts)
        for name, expected in (parts.checksums or {}).items():
            if name == MANIFEST:
                found = _manifest_checksum(parts)
            elif (size := (folder / name).stat().st_size) != expected.size:
                raise DamagedModel(folder, f"{name} is damaged: it has {size:,} bytes of {expected.size:,}")
            else:
                found = _file_checksum(folder / name) if large_files or size <= SMALL_FILE else expected
            if found != expected:
                raise DamagedModel(folder, f"{name} is damaged: it has changed since it was saved")
        return parts.checksums is not None


def check_files(folder: Path) -> None:
    """Raise `DamagedModel` if a model's files are damaged, as far as that can be seen without loading it."""
    if not verify_checksums(folder, large_files=False):
        with reading(folder):
            for path in folder.glob("*.npy"):
                memory_maps.open_read_only(path)


@contextmanager
def reading(folder: Path) -> Iterator[None]:
    """Turn a failure to read the model into `DamagedModel`. Parsers raise all kinds of error on arbitrary bytes."""
    try:
        yield
    except (EnwalkError, MemoryError, ImportError, SystemError):  # The last three are no fault of the files.
        raise
    except Exception as error:
        if getattr(error, "errno", None) in _NO_DAMAGE:
            raise
        raise DamagedModel(folder, str(error).partition("\n")[0].rstrip(".")) from error


def _manifest_checksum(parts: _Parts) -> Checksum:
    content = b"".join(msgspec.json.format(bytes(part), indent=-1) for part in (parts.report, parts.layout))
    return Checksum(len(content), xxh3_64(content).hexdigest())


def _file_checksum(path: Path) -> Checksum:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, xxh3_64).hexdigest()
    return Checksum(path.stat().st_size, digest)
