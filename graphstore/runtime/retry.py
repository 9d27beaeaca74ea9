"""Waiting for a server that is down."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event
from time import monotonic
from typing import TypeVar

from graphstore.runtime.errors import Unavailable

Result = TypeVar("Result")

log = logging.getLogger("enwalk")

_LONGEST_PAUSE = 8.0


@contextmanager
def ignore_outage_on_stop(stop: Event) -> Iterator[None]:
    """For work that goes on until it is stopped. That a server is away just then is no failure: nothing is lost."""
    try:
        yield
    except Unavailable:
        if not stop.is_set():
            raise


def retry_unavailable(work: Callable[[], Result], stop: Event) -> Result:
    """Try again, with backoff, for as long as a server is unavailable and nobody asks to stop."""
    pause = 0.5
    while True:
        began = monotonic()
        try:
            return work()
        except Unavailable as error:
            pause = 0.5 if monotonic() - began > 120 else pause
            log.warning("%s Trying again in %.1f s.", error, pause)
            if stop.wait(pause):
                raise
            pause = min(2 * pause, _LONGEST_PAUSE)
