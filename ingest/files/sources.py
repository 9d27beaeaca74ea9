"""The files that a user names: folders, patterns and archives opened out, and each file's bytes unpacked as a stream."""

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
"""Packed data may grow to so many times its size, once it is past _FREE_BYTES."""

_FREE_BYTES = 2**26
_CHUNK_BYTES = 2**22
_PEEK_BYTES = 2**17
_MAX_PEEK_BYTES = 2**25
_MAX_ZIPS_DEEP = 2
_DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile, zstd.ZstdError, lzma.LZMAError, zipfile.BadZipFile)

Opener = Callable[[], AbstractContextManager[Any]]


class Unrecognised(EnwalkError):
    """A file of no known kind. One that was only found in a folder or an archive is passed over."""


class Source:
    """A file, a member of an archive, or a pipe. Each can be looked into before it is read."""

    is_pipe = False

    def __init__(
        self, path: PurePath, opener: Opener, size: int, beside: Callable[[str], "Source | None"] = lambda _: None
    ) -> None:
        self.path = path
        self.size = size
        """As it is stored, or 0 if that is unknown."""
        self.beside = beside
        """Finds another file in the same folder."""
        self.encoding: str | None = None
        """What its text has been found to be in, unless that is UTF-8."""
        self._open = opener

    def __str__(self) -> str:
        return str(self.path)

    @cached_property
    def place(self) -> str:
        """For rejects."""
        return str(Path(self.path).absolute()).encode(errors="replace").decode()

    def peek(self) -> Iterator[bytes]:
        """Yield the start of its text in UTF-8, which is long enough for the longest message."""
        return as_utf8(self._peek())

    def text(self, advance: OnProgress = ignore_progress) -> Iterator[bytes]:
        """Yield all of its text in UTF-8, whatever encoding it was saved in."""
        return as_utf8(self.chunks(advance), partial(setattr, self, "encoding"))

    def _peek(self) -> Iterator[bytes]:
        return islice(self._chunks(_PEEK_BYTES, ignore_progress), _MAX_PEEK_BYTES // _PEEK_BYTES)

    def chunks(self, advance: OnProgress = ignore_progress) -> Iterator[bytes]:
        """`advance` hears how many more bytes of `size` have been read."""
        return self._chunks(_CHUNK_BYTES, advance)

    @cached_property
    def start(self) -> bytes:
        return next(self._chunks(512, ignore_progress), b"")

    def on_disk(self) -> Path:
        """For a format that is read from its end."""
        return Path(self._copy.name)

    @cached_property
    def _copy(self) -> IO[bytes]:
        copy = NamedTemporaryFile(prefix="enwalk-")  # noqa: SIM115
        copy.writelines(self.chunks())
        copy.flush()
        return copy

    def _chunks(self, size: int, advance: OnProgress) -> Iterator[bytes]:
        gathered, given, reported, packing = bytearray(), 0, 0, "zip"
        try:
            with self._open() as file:
                packing, stream = _unpacking(file)
                while piece := stream.read1(size):
                    gathered += piece
                    if len(gathered) >= size:
                        position = self._position(file)
                        check_expansion(self, position, given + len(gathered))
                        advance(position - reported)
                        yield bytes(gathered if given else gathered.removeprefix(BOM_UTF8))
                        gathered, given, reported = bytearray(), given + len(gathered), position
                advance(max(0, self.size - reported))
                yield bytes(gathered if given else gathered.removeprefix(BOM_UTF8))
        except _DAMAGE as error:
            if whole := gathered[: gathered.rfind(b"\n") + 1]:
                yield bytes(whole)
            raise EnwalkError(f"{self} is a damaged or unfinished {packing} file: {error}.") from error
        except OSError as error:
            raise EnwalkError(f"{self} cannot be read: {error.strerror or error}.") from error

    def _position(self, file: IO[bytes]) -> int:
        return file.tell()


class _File(Source):
    def __init__(self, path: Path) -> None:
        def beside(name: str) -> Source | None:
            return _File(path.with_name(name)) if path.with_name(name).is_file() else None

        super().__init__(path, partial(path.open, "rb"), path.stat().st_size if path.is_file() else 0, beside)

    def on_disk(self) -> Path:
        with self._open() as file:
            return Path(self.path) if _unpacking(file)[1] is file else super().on_disk()


class _Pipe(Source):
    """It can be read only once, so what is looked at is kept."""

    is_pipe = True

    def __init__(self, path: PurePath, opener: Opener) -> None:
        super().__init__(path, opener, 0)
        self._seen: list[bytes] = []
        self._rest = super()._chunks(_CHUNK_BYTES, ignore_progress)

    def _peek(self) -> Iterator[bytes]:
        yield from self._seen[:]
        for chunk in islice(self._rest, _MAX_PEEK_BYTES // _CHUNK_BYTES - len(self._seen)):
            self._seen.append(chunk)
            yield chunk

    def chunks(self, advance: OnProgress = ignore_progress) -> Iterator[bytes]:
        return chain(self._seen, self._rest)

    @cached_property
    def start(self) -> bytes:
        return next(self._peek(), b"")[:512]


class _Counted(io.RawIOBase):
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


class _Member(Source):
    def __init__(self, archive: Source, info: zipfile.ZipInfo, members: dict[PurePath, zipfile.ZipInfo]) -> None:
        name = PurePath(info.filename.lstrip("/"))

        def beside(other: str) -> Source | None:
            found = members.get(name.with_name(other))
            return _Member(archive, found, members) if found else None

        def opener() -> IO[bytes]:
            try:
                return _zip(archive).open(info)
            except (RuntimeError, ValueError) as error:  # a password, or an unknown method
                raise EnwalkError(f"{self} cannot be unpacked: {error}.") from error

        super().__init__(archive.path / name, opener, info.compress_size, beside)
        self._packed = info.compress_size / (info.file_size or 1)

    def _position(self, file: IO[bytes]) -> int:
        return int(file.tell() * self._packed)


def file(place: str | os.PathLike[str]) -> Source:
    """One file, or standard input for "-"."""
    path = Path(place)
    if str(place) == "-":
        stdin = _Pipe(PurePath("standard input"), partial(_counted, partial(nullcontext, sys.stdin.buffer)))
        stdin.place = str(stdin)
        return stdin
    if path.exists() and not path.is_file() and not path.is_dir():
        return _Pipe(path, partial(_counted, partial(path.open, "rb")))
    return _File(path)


def in_memory(path: PurePath, content: bytes) -> Source:
    return Source(path, lambda: io.BufferedReader(io.BytesIO(content)), len(content))


def matching(place: str | os.PathLike[str]) -> Iterable[str | os.PathLike[str]]:
    """What a pattern such as dumps/**/*.jsonl names. Any other place is itself."""
    if Path(place).exists() or glob.escape(str(place)) == str(place):
        return [place]
    if not (found := sorted(glob.glob(str(place), recursive=True))):  # noqa: PTH207
        raise EnwalkError(f"No file matches {place}.")
    return found


def within(place: str | os.PathLike[str]) -> Iterator[Source]:
    """The file, or all that the folder holds, with zip archives opened out. Hidden files are left out."""
    if str(place) == "-" or not Path(place).is_dir():
        yield from _opened_out(file(place))
        return

    def refuse(error: OSError) -> None:
        raise EnwalkError(f"{error.filename} cannot be read: {error.strerror}.")

    for folder, inner, names in os.walk(place, onerror=refuse):
        inner[:] = sorted(name for name in inner if not _is_hidden(name))
        for path in (Path(folder, name) for name in sorted(names) if not _is_hidden(name)):
            if path.is_file():
                yield from _opened_out(_File(path))


def check_expansion(source: Source, packed: int, unpacked: int) -> None:
    if unpacked > _FREE_BYTES + MAX_EXPANSION * packed:
        raise EnwalkError(
            f"{source} unpacks to over {MAX_EXPANSION} times its size; if you trust it, unpack it yourself."
        )


def members(archive: Source) -> dict[PurePath, Source]:
    infos = {PurePath(info.filename.lstrip("/")): info for info in _zip(archive).infolist() if not info.is_dir()}
    check_expansion(archive, archive.size or archive.on_disk().stat().st_size, sum(i.file_size for i in infos.values()))
    return {name: _Member(archive, infos[name], infos) for name in sorted(infos) if name.name}


def is_zip(source: Source) -> bool:
    return source.start.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def _opened_out(source: Source, depth: int = 0) -> Iterator[Source]:
    if not is_zip(source) or PurePath("[Content_Types].xml") in (inside := members(source)):  # a workbook is whole
        yield source
    elif depth == _MAX_ZIPS_DEEP:
        raise EnwalkError(f"{source} lies within {depth} other zip files; unpack it yourself.")
    else:
        for name, member in inside.items():
            if not any(map(_is_hidden, name.parts)):
                yield from _opened_out(member, depth + 1)


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "__MACOSX", "~$")) and name != ".."


@lru_cache(2 * _MAX_ZIPS_DEEP)
def _zip(archive: Source) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(archive.on_disk())
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError) as error:
        raise EnwalkError(f"{archive} is a damaged or unfinished zip file: {error}.") from error


@contextmanager
def _counted(opener: Opener) -> Iterator[IO[bytes]]:
    with opener() as pipe:
        yield io.BufferedReader(_Counted(pipe), 2**16)


def _unpacking(file: Any) -> tuple[str, Any]:
    magic = file.peek(4)[:4]
    if magic.startswith(b"\x1f\x8b"):
        return "gzip", gzip.GzipFile(fileobj=file)
    if magic == b"\x28\xb5\x2f\xfd" or magic[1:] == b"\x2a\x4d\x18":  # a frame, or one that is skipped
        # Dumps are often packed with --long=31.
        return "zstd", zstd.ZstdFile(file, options={zstd.DecompressionParameter.window_log_max: 31})
    return "zip", file
