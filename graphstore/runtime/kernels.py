"""How every hot loop is compiled: once, to disk, and free of the GIL so that plain threads run it in parallel.

A kernel allocates nothing: its wrapper passes every array in. So numba need not count references, which costs an
atomic write on memory that all threads share at each call.
"""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy", _nrt=False)(function))
