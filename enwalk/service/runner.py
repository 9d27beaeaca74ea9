"""Runs the service's roles as threads of one process. Any of them may also run in other processes."""

import ctypes
import gc
import logging
from collections.abc import Callable, Collection
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from functools import partial
from threading import Event

from enwalk.operations import erasure, streaming
from enwalk.operations.ingestion import has_unfinished_erasure
from enwalk.review import times
from enwalk.service.context import Job, ServiceContext
from enwalk.service.detection import DetectorRole
from enwalk.service.monitoring import Monitor
from enwalk.service.schedule import walker_job
from enwalk.service.web import web_jobs
from enwalk.settings import Settings
from graphstore.records import watchlist
from graphstore.runtime.errors import Unavailable, require
from graphstore.runtime.retry import retry_unavailable
from graphstore.store import Store

ROLES = ("consumer", "walker", "detector", "web")

log = logging.getLogger("enwalk")


def run(open_store: Callable[[], Store], settings: Settings, roles: Collection[str], stop: Event) -> None:
    """Run these roles until `stop` is set. If one fails, all end, and its failure is raised.

    `open_store` must be picklable, since the work on the whole graph calls it in processes of its own.
    """
    require(bool(roles) and set(roles) <= set(ROLES), "Each role", "consumer, walker, detector or web", ",".join(roles))
    with ExitStack() as stack:
        monitor = stack.enter_context(Monitor(settings))
        store = stack.enter_context(retry_unavailable(open_store, stop))
        retry_unavailable(lambda: store.write(watchlist.enable), stop)
        context = ServiceContext(store, settings, stop, open_store)
        jobs: list[Job] = [
            partial(_trim_memory, stop),
            context.periodic("Erasing", partial(erasure.finish, store, settings, stop), 1, has_unfinished_erasure),
            context.periodic("Ageing out", lambda: erasure.apply_retention(store, settings, times.now(), stop), 3_600),
        ]
        if "consumer" in roles:
            jobs.append(partial(_consume, store, settings, stop))
        if "walker" in roles:
            jobs.append(walker_job(context))
        if "detector" in roles:
            jobs += DetectorRole(context, monitor).jobs()
        if "web" in roles:
            jobs += stack.enter_context(web_jobs(context))
        pool = stack.enter_context(ThreadPoolExecutor(len(jobs)))
        running = [pool.submit(job) for job in jobs]
        stack.callback(stop.set)
        monitor.store = store
        log.info("Running as %s; health and metrics are at %s.", ", ".join(roles), monitor.address)
        # A signal that comes just as a wait begins is handled only when that ends.
        while not wait(running, timeout=0.5, return_when=FIRST_COMPLETED).done:
            pass
        if not stop.is_set():
            next(job for job in running if job.done()).result()
    for job in running:
        with suppress(Unavailable):  # Any other failure is that of a job that set `stop` itself.
            job.result()
    log.info("Stopped.")


def _consume(store: Store, settings: Settings, stop: Event) -> None:
    """Run the consumer role. With no Kafka, events come from other processes, and only their upkeep runs here."""
    if settings.kafka:
        streaming.consume(lambda: store, settings, stop)
    else:
        with streaming.maintained(store, settings, stop, is_catching_up=lambda: False):
            stop.wait()


def _trim_memory(stop: Event) -> None:
    """Give back what a catch-up or an outage left behind, so that a process does not stay at its peak for good."""
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None)  # Only glibc keeps freed memory for ever, and has this.
    while not stop.wait(60):
        gc.collect()
        if trim:
            trim(0)
