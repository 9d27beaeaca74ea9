"""Large arrays as memory-mapped files, which the system keeps in memory only as far as there is room."""

import mmap
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
from numpy.typing import DTypeLike

from graphstore.columns import Array

LARGE = 2**26
"""Bytes. Less than this stays in memory."""


def gathered(parts: Iterable[Array], kind: DTypeLike, folder: Path | None) -> Array:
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
                return np.frombuffer(mmap.mmap(file.fileno(), 0), kind)
    return np.concatenate(held)


def mapped(array: Array, folder: Path | None) -> Array:
    if folder is None or array.nbytes < LARGE:
        return array
    return gathered([array], array.dtype, folder).reshape(array.shape)


def let_go(*arrays: Array) -> None:
    """Say that these will not be read for a while, so that those which are mapped leave this process's memory."""
    for array in arrays:
        base: object = array
        while isinstance(base, np.ndarray | memoryview):
            base = base.base if isinstance(base, np.ndarray) else base.obj
        if isinstance(base, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            base.madvise(mmap.MADV_DONTNEED)
