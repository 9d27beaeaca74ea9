"""Gives back what a catch-up or an outage left behind, so that a process does not stay at its peak for good."""

import ctypes
import gc
from threading import Event

_EVERY = 60


def keep_low(stop: Event) -> None:
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None)  # only glibc keeps freed memory for ever, and has this
    while not stop.wait(_EVERY):
        gc.collect()
        if trim:
            trim(0)
