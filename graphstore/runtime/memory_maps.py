"""Large arrays as memory-mapped files, which the system keeps in memory only as far as there is room."""

import mmap
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryFile
from threading import Lock
from typing import Any, Literal
from weakref import WeakSet

import numpy as np
from numpy.typing import DTypeLike

from graphstore.columns import Array
from graphstore.runtime.permissions import create_private_file

LARGE = 2**26
"""Bytes. Less than this stays in memory."""

_maps: WeakSet[mmap.mmap] = WeakSet()
_noting, _loading = Lock(), Lock()


def concatenate_mapped(parts: Iterable[Array], kind: DTypeLike, folder: Path | None) -> Array:
    """The parts end to end. The file has no name, so it goes with the array, even if the process is killed."""
    parts, held = iter(parts), [np.zeros(0, kind)]
    for part in parts:
        held.append(np.ascontiguousarray(part, kind).ravel())
        if folder and sum(each.nbytes for each in held) >= LARGE:
            with TemporaryFile(dir=folder) as file:
                while held:
                    file.write(held.pop(0).view(np.uint8).data)
                file.writelines(np.ascontiguousarray(rest, kind).ravel().view(np.uint8).data for rest in parts)
                file.flush()
                return np.frombuffer(_noted(mmap.mmap(file.fileno(), 0)), kind)
    return np.concatenate(held)


def mapped(array: Array, folder: Path | None) -> Array:
    if folder is None or array.nbytes < LARGE:
        return array
    return concatenate_mapped([array], array.dtype, folder).reshape(array.shape)


def save(path: Path, array: Array, kind: DTypeLike | None = None) -> None:
    """As an .npy file, perhaps of another kind. Unlike numpy's own writer, it says why a write failed."""
    stored = np.dtype(kind or array.dtype)
    with create_private_file(path) as file:
        np.lib.format.write_array_header_1_0(file, {"descr": stored.str, "fortran_order": False, "shape": array.shape})
        parts = np.array_split(array, 1 + array.nbytes // LARGE) if array.ndim else [array]
        file.writelines(part.astype(stored, copy=False).tobytes() for part in parts)


def load(path: Path, mode: Literal["r", "r+"] | None = None) -> Any:
    """Read an .npy file, or map it in a `mode`.

    numpy reads the header with Python's own parser, which early releases of 3.11 cannot run in two threads at once.
    """
    with _loading:
        return np.load(path, mmap_mode=mode, allow_pickle=False)


def open_read_only(path: Path) -> Array:
    """An .npy file, read-only."""
    array = load(path, "r")
    _noted(array.base)
    return np.asarray(array)


def release_pages() -> None:
    """Between stages: what was mapped leaves this process's memory, and comes back from the cache if it is read."""
    with _noting:
        maps = list(_maps)
    for each in maps:
        each.madvise(mmap.MADV_DONTNEED)


def _noted(whole: mmap.mmap) -> mmap.mmap:
    with _noting:
        _maps.add(whole)
    return whole
