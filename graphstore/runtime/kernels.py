"""Compiles hot loops, called kernels, with numba.

A kernel is compiled once and cached on disk. It releases the GIL, so plain threads run it in parallel. It must allocate
nothing: its caller passes every array in. So numba need not count references, which would cost an atomic write to
memory that all threads share at each call.
"""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compile a function as a kernel, when it is first called."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy", _nrt=False)(function))
