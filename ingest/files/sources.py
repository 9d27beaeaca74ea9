"""Find the files that a user names, also in folders, patterns and zip archives, and stream their unpacked bytes."""

import glob
import gzip
import io
import lzma
import os
import sys
import zipfile
import zlib
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import chain, islice
from pathlib import Path, PurePath
from tempfile import NamedTemporaryFile
from typing import IO, Any

from backports import zstd

from graphstore.runtime.errors import EnwalkError
from graphstore.runtime.progress import OnProgress, ignore_progress
from ingest.files.decoding import as_utf8

MAX_EXPANSION = 200
"""Packed data may unpack to this many times its size, plus _FREE_BYTES. More is refused as a decompression bomb."""

_FREE_BYTES = 2**26
_CHUNK_BYTES = 2**22
_PEEK_BYTES = 2**17
_MAX_PEEK_BYTES = 2**25
_MAX_ZIP_DEPTH = 2
_UNPACKING_ERRORS = (EOFError, zlib.error, gzip.BadGzipFile, zstd.ZstdError, lzma.LZMAError, zipfile.BadZipFile)

PathName = str | os.PathLike[str]


class Unrecognised(EnwalkError):
    """A file is of no known kind. It is skipped if it was only found in a folder or an archive, beside known ones."""


@dataclass(eq=False)
class Source:
    """A source is a file, a member of an archive, or a pipe. Its start can be examined before it is read."""

    path: PurePath
    open: Callable[[], AbstractContextManager[Any]]
    size: int = 0
    """The bytes that it takes while it is packed, or 0 if that is unknown."""
    sibling: Callable[[str], "Source | None"] = lambda name: None
    """Returns the file of a given name in the same folder, if there is one."""
    is_on_disk: bool = False
    zip_ratio: float = 1
    """For a member of a zip archive, its packed size divided by the size of the stream that `open` gives."""
    encoding: str | None = None
    """The encoding that `text` has found, unless that is UTF-8."""

    def __str__(self) -> str:
        return str(self.path)

    @cached_property
    def full_name(self) -> str:
        """Return the absolute path, which a reject stores as its source."""
        return str(Path(self.path).absolute()).encode(errors="replace").decode()

    @cached_property
    def start(self) -> bytes:
        """Return at least the first 512 unpacked bytes, which hold the magic number of a binary format."""
        return next(self._peek(512), b"")

    def peek(self) -> Iterator[bytes]:
        """Yield the start of the text in UTF-8, up to a length that holds the longest message."""
        return as_utf8(self._peek(_PEEK_BYTES))

    def text(self, advance: OnProgress = ignore_progress) -> Iterator[bytes]:
        """Yield all of the text in UTF-8, whatever encoding it was saved in."""
        return as_utf8(self.chunks(advance), partial(setattr, self, "encoding"))

    def chunks(self, advance: OnProgress = ignore_progress) -> Iterator[bytes]:
        """Yield the unpacked bytes, and call `advance` with how many more bytes of `size` have been read."""
        return self._chunks(_CHUNK_BYTES, advance)

    @cached_property
    def disk_path(self) -> Path:
        """Return the path of an unpacked file with this content, for a format that is read from its end."""
        if self.is_on_disk:
            with self.open() as file:
                if _unpack(file)[1] is file:
                    return Path(self.path)
        self._copy = NamedTemporaryFile(prefix="enwalk-")  # noqa: SIM115
        self._copy.writelines(self.chunks())
        self._copy.flush()
        return Path(self._copy.name)

    def _peek(self, chunk_bytes: int) -> Iterator[bytes]:
        return islice(self._chunks(chunk_bytes, ignore_progress), _MAX_PEEK_BYTES // chunk_bytes)

    def _chunks(self, chunk_bytes: int, advance: OnProgress) -> Iterator[bytes]:
        """Yield the unpacked bytes without a byte order mark. A damaged file yields its whole lines, and then fails."""
        buffer, unpacked, reported, compression = bytearray(), 0, 0, "zip"
        try:
            with self.open() as file:
                compression, stream = _unpack(file)
                while piece := stream.read1(chunk_bytes):
                    buffer += piece
                    if len(buffer) >= chunk_bytes:
                        position = int(file.tell() * self.zip_ratio)
                        _check_expansion(self, position, unpacked + len(buffer))
                        advance(position - reported)
                        yield bytes(buffer if unpacked else buffer.removeprefix(BOM_UTF8))
                        buffer, unpacked, reported = bytearray(), unpacked + len(buffer), position
                advance(max(0, self.size - reported))
                yield bytes(buffer if unpacked else buffer.removeprefix(BOM_UTF8))
        except _UNPACKING_ERRORS as error:
            if complete_lines := buffer[: buffer.rfind(b"\n") + 1]:
                yield bytes(complete_lines)
            raise EnwalkError(f"{self} is a damaged or unfinished {compression} file: {error}.") from error
        except OSError as error:
            raise EnwalkError(f"{self} cannot be read: {error.strerror or error}.") from error


class Pipe(Source):
    """A pipe can be read only once, so it buffers the chunks that are peeked at."""

    def __init__(self, path: PurePath, open: Callable[[], AbstractContextManager[Any]]) -> None:
        super().__init__(path, partial(_open_counted, open))
        self._peeked: list[bytes] = []
        self._rest = self._chunks(_CHUNK_BYTES, ignore_progress)

    def _peek(self, chunk_bytes: int) -> Iterator[bytes]:
        yield from self._peeked[:]
        for chunk in islice(self._rest, _MAX_PEEK_BYTES // _CHUNK_BYTES - len(self._peeked)):
            self._peeked.append(chunk)
            yield chunk

    def chunks(self, advance: OnProgress = ignore_progress) -> Iterator[bytes]:
        """Yield the buffered chunks and then the rest. No progress is reported, since a pipe has no size."""
        return chain(self._peeked, self._rest)


class _CountingReader(io.RawIOBase):
    """Gives a pipe a position, against which its expansion is measured."""

    def __init__(self, pipe: Any) -> None:
        self._pipe, self._count = pipe, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self._pipe.readinto(buffer)
        self._count += count
        return count

    def tell(self) -> int:
        return self._count


def open_source(name: PathName) -> Source:
    """Return the source for one file, or for standard input if the name is "-"."""
    path = Path(name)
    if str(name) == "-":
        stdin = Pipe(PurePath("standard input"), partial(nullcontext, sys.stdin.buffer))
        stdin.full_name = str(stdin)
        return stdin
    if path.exists() and not path.is_file() and not path.is_dir():
        return Pipe(path, partial(path.open, "rb"))
    return _disk_file(path)


def in_memory(path: PurePath, content: bytes) -> Source:
    """Return a source that holds the given bytes."""
    return Source(path, lambda: io.BufferedReader(io.BytesIO(content)), len(content))


def expand_pattern(name: PathName) -> Iterable[PathName]:
    """Return the paths that match a pattern such as dumps/**/*.jsonl.

    A name that is no pattern is returned as it is.
    """
    if Path(name).exists() or glob.escape(str(name)) == str(name):
        return [name]
    if not (paths := sorted(glob.glob(str(name), recursive=True))):  # noqa: PTH207
        raise EnwalkError(f"No file matches {name}.")
    return paths


def walk(name: PathName) -> Iterator[Source]:
    """Yield a file, or all files in a folder, with the members of each zip archive in its place. Skip hidden files."""
    if str(name) == "-" or not Path(name).is_dir():
        yield from _expand_zips(open_source(name))
        return

    def refuse(error: OSError) -> None:
        raise EnwalkError(f"{error.filename} cannot be read: {error.strerror}.")

    for folder, subfolders, files in os.walk(name, onerror=refuse):
        subfolders[:] = sorted(each for each in subfolders if not _is_hidden(each))
        for path in (Path(folder, each) for each in sorted(files) if not _is_hidden(each)):
            if path.is_file():
                yield from _expand_zips(_disk_file(path))


def zip_members(archive: Source) -> dict[PurePath, Source]:
    """Return the files in a zip archive by their paths in it, in sorted order."""
    infos = {PurePath(info.filename.lstrip("/")): info for info in _zip(archive).infolist() if not info.is_dir()}
    unpacked = sum(info.file_size for info in infos.values())
    _check_expansion(archive, archive.size or archive.disk_path.stat().st_size, unpacked)

    def member(name: PurePath) -> Source:
        info, path = infos[name], archive.path / name
        ratio = info.compress_size / (info.file_size or 1)
        opener = partial(_open_member, archive, info, path)
        return Source(path, opener, info.compress_size, lambda other: found.get(name.with_name(other)), zip_ratio=ratio)

    found = {name: member(name) for name in sorted(infos) if name.name}
    return found


def is_zip(source: Source) -> bool:
    """Tell whether a source is a zip archive. An xlsx workbook is one too."""
    return source.start.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def _disk_file(path: Path) -> Source:
    def sibling(name: str) -> Source | None:
        return _disk_file(path.with_name(name)) if path.with_name(name).is_file() else None

    return Source(path, partial(path.open, "rb"), path.stat().st_size if path.is_file() else 0, sibling, True)


def _expand_zips(source: Source, depth: int = 0) -> Iterator[Source]:
    """Yield the members of a zip archive, recursively. Any other source, and an Office file, is yielded as it is."""
    if not is_zip(source) or PurePath("[Content_Types].xml") in (contents := zip_members(source)):
        yield source
    elif depth == _MAX_ZIP_DEPTH:
        raise EnwalkError(f"{source} lies within {depth} other zip files; unpack it yourself.")
    else:
        for name, member in contents.items():
            if not any(map(_is_hidden, name.parts)):
                yield from _expand_zips(member, depth + 1)


def _check_expansion(source: Source, packed: int, unpacked: int) -> None:
    if unpacked > _FREE_BYTES + MAX_EXPANSION * packed:
        raise EnwalkError(
            f"{source} unpacks to over {MAX_EXPANSION} times its size; if you trust it, unpack it yourself."
        )


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "__MACOSX", "~$")) and name != ".."


@lru_cache(2 * _MAX_ZIP_DEPTH)
def _zip(archive: Source) -> zipfile.ZipFile:
    """Open an archive. The last few stay open, so that their directories are not parsed again for each member."""
    try:
        return zipfile.ZipFile(archive.disk_path)
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError) as error:
        raise EnwalkError(f"{archive} is a damaged or unfinished zip file: {error}.") from error


def _open_member(archive: Source, info: zipfile.ZipInfo, path: PurePath) -> IO[bytes]:
    try:
        return _zip(archive).open(info)
    except (RuntimeError, ValueError) as error:  # It needs a password, or its compression method is unknown.
        raise EnwalkError(f"{path} cannot be unpacked: {error}.") from error


@contextmanager
def _open_counted(open: Callable[[], AbstractContextManager[Any]]) -> Iterator[IO[bytes]]:
    with open() as pipe:
        yield io.BufferedReader(_CountingReader(pipe), 2**16)


def _unpack(file: Any) -> tuple[str, Any]:
    """Return the name of a file's compression, for error messages, and a stream of its unpacked bytes."""
    magic = file.peek(4)[:4]
    if magic.startswith(b"\x1f\x8b"):
        return "gzip", gzip.GzipFile(fileobj=file)
    if magic == b"\x28\xb5\x2f\xfd" or magic[1:] == b"\x2a\x4d\x18":  # A zstd frame, or a skippable one.
        # Dumps are often packed with --long=31.
        return "zstd", zstd.ZstdFile(file, options={zstd.DecompressionParameter.window_log_max: 31})
    return "zip", file
