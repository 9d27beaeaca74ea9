"""Keeps large arrays in memory-mapped files, which the system holds in memory only as far as there is room."""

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
from graphstore.runtime.files import create_private_file

MIN_MAPPED_BYTES = 2**26
"""A smaller array stays in memory."""

_maps: WeakSet[mmap.mmap] = WeakSet()
_maps_lock = Lock()
_load_lock = Lock()


def concatenate_mapped(parts: Iterable[Array], dtype: DTypeLike, folder: Path | None) -> Array:
    """Join arrays into one flat array, which is mapped from a file in `folder` if it is large.

    The file has no name, so it disappears with the array, even if the process is killed.
    """
    flat = (np.ascontiguousarray(part, dtype).ravel() for part in parts)
    buffered = [np.zeros(0, dtype)]
    for part in flat:
        buffered.append(part)
        if folder and sum(each.nbytes for each in buffered) >= MIN_MAPPED_BYTES:
            with TemporaryFile(dir=folder) as file:
                while buffered:
                    file.write(buffered.pop(0).view(np.uint8).data)
                file.writelines(rest.view(np.uint8).data for rest in flat)
                file.flush()
                return np.frombuffer(_register(mmap.mmap(file.fileno(), 0)), dtype)
    return np.concatenate(buffered)


def map_if_large(array: Array, folder: Path | None) -> Array:
    """Return a copy of a large array that is mapped from a file in `folder`, or else the array itself."""
    if folder is None or array.nbytes < MIN_MAPPED_BYTES:
        return array
    return concatenate_mapped([array], array.dtype, folder).reshape(array.shape)


def save(path: Path, array: Array, dtype: DTypeLike | None = None) -> None:
    """Write a private .npy file, perhaps in another dtype. Unlike numpy's own writer, this says why a write failed."""
    dtype = np.dtype(dtype or array.dtype)
    with create_private_file(path) as file:
        np.lib.format.write_array_header_1_0(file, {"descr": dtype.str, "fortran_order": False, "shape": array.shape})
        parts = np.array_split(array, 1 + array.nbytes // MIN_MAPPED_BYTES) if array.ndim else [array]
        file.writelines(part.astype(dtype, copy=False).tobytes() for part in parts)


def load(path: Path, mode: Literal["r", "r+"] | None = None) -> Any:
    """Read an .npy file, or map it in a `mode`.

    numpy reads the header with Python's own parser, which early releases of 3.11 cannot run in two threads at once.
    """
    with _load_lock:
        return np.load(path, mmap_mode=mode, allow_pickle=False)


def open_read_only(path: Path) -> Array:
    """Map an .npy file for reading."""
    array = load(path, "r")
    _register(array.base)
    return np.asarray(array)


def release_pages() -> None:
    """Drop every mapped page from this process's memory. One that is read again returns from the system's cache."""
    with _maps_lock:
        maps = list(_maps)
    for each in maps:
        each.madvise(mmap.MADV_DONTNEED)


def _register(memory_map: mmap.mmap) -> mmap.mmap:
    """Remember a map for `release_pages`, and return it."""
    with _maps_lock:
        _maps.add(memory_map)
    return memory_map
