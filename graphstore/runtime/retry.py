"""Lets long-running work wait for a server that is down."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event
from time import monotonic
from typing import TypeVar

from tenacity import Retrying, retry_if_exception_type, wait_exponential

from graphstore.runtime.errors import Unavailable

Result = TypeVar("Result")

log = logging.getLogger("enwalk")

_MAX_PAUSE = 8.0
_RECOVERY_SECONDS = 120
"""An attempt that ran for this long had found its server working, so its failure starts a new outage."""


@contextmanager
def ignore_outage_on_stop(stop: Event) -> Iterator[None]:
    """Suppress `Unavailable` once `stop` is set. Work that is ending anyway loses nothing by an outage."""
    try:
        yield
    except Unavailable:
        if not stop.is_set():
            raise


def retry_unavailable(work: Callable[[], Result], stop: Event) -> Result:
    """Call `work` until it no longer raises `Unavailable`, and return its result.

    The pause between attempts doubles from half a second. Setting `stop` ends the pause and raises the last error.
    """

    def pause(seconds: float) -> None:
        log.warning("%s Trying again in %.1f s.", outage, seconds)
        if stop.wait(seconds):
            raise outage

    backoff = wait_exponential(0.5, max=_MAX_PAUSE)
    for attempt in Retrying(retry=retry_if_exception_type(Unavailable), wait=backoff, sleep=pause):
        began = monotonic()
        with attempt:
            try:
                result = work()
            except Unavailable as error:
                outage = error
                if monotonic() - began > _RECOVERY_SECONDS:
                    attempt.retry_state.attempt_number = 1
                raise
    return result
