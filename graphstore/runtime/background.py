"""Runs jobs on threads beside a command's main work, for as long as that lasts."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

from graphstore.runtime.retry import ignore_outage_on_stop

Job = Callable[[Event], object]
"""A job is a function that runs until the event that it is given is set."""


@contextmanager
def in_background(stop: Event, *jobs: Job) -> Iterator[None]:
    """Run each job on a thread of its own until the `with` block ends.

    If a job fails, `stop` is set so that the main work ends, and then the failure is raised.
    """
    done = Event()

    def run(job: Job) -> None:
        try:
            job(done)
        except BaseException:
            if not done.is_set():
                stop.set()
                raise

    with ThreadPoolExecutor(len(jobs)) as pool:
        futures = [pool.submit(run, job) for job in jobs]
        try:
            with ignore_outage_on_stop(stop):
                yield
        finally:
            done.set()
        for future in futures:
            future.result()
