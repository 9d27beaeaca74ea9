"""The always-on service: its roles as threads of one process, any of which may also run elsewhere."""

import logging
from collections.abc import Callable, Collection
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from functools import partial
from threading import Event
from typing import TYPE_CHECKING

from enwalk.service import memory, periodic_jobs
from enwalk.service.monitoring import Monitor
from graphstore.records import watchlist
from graphstore.runtime.errors import Unavailable, require
from graphstore.runtime.retry import retry_unavailable

if TYPE_CHECKING:
    from enwalk.project import Enwalk

ROLES = ("consumer", "walker", "detector", "web")

log = logging.getLogger("enwalk")


def run(project: "Enwalk", roles: Collection[str], stop: Event) -> None:
    """Until `stop` is set. If one role fails, all end, and its failure is raised."""
    require(bool(roles) and set(roles) <= set(ROLES), "Each role", "consumer, walker, detector or web", ",".join(roles))
    with ExitStack() as stack:
        monitor = stack.enter_context(Monitor(project))
        retry_unavailable(lambda: project.store.write(watchlist.start), stop)
        jobs: list[Callable[[], object]] = [partial(memory.keep_low, stop)]
        if "consumer" in roles:
            jobs.append(lambda: _consume(project, stop))
        if "walker" in roles:
            from enwalk.service.schedule import Scheduler

            scheduler = Scheduler(project)
            jobs.append(lambda: scheduler.run(stop))
        if "detector" in roles:
            from enwalk.service.detection import Detection

            jobs += Detection(project, monitor, stop).jobs()
        if "web" in roles:
            from enwalk.service.web import Server

            jobs += stack.enter_context(Server(project, stop)).jobs()
        jobs += [partial(chore.repeat, project.store, stop) for chore in periodic_jobs.of_any_role(project, stop)]
        pool = stack.enter_context(ThreadPoolExecutor(len(jobs)))
        running = [pool.submit(job) for job in jobs]
        stack.callback(stop.set)
        monitor.started = True
        log.info("Running as %s; health and metrics are at %s.", ", ".join(roles), monitor.address)
        # A signal that comes just as a wait begins is handled only when that ends.
        while not wait(running, timeout=0.5, return_when=FIRST_COMPLETED).done:
            pass
        if not stop.is_set():
            next(job for job in running if job.done()).result()
    for job in running:
        with suppress(Unavailable):  # any other failure is that of a job that set `stop` itself
            job.result()
    log.info("Stopped.")


def _consume(project: "Enwalk", stop: Event) -> None:
    """With no Kafka, events come from other processes, and only the refresher runs here."""
    from enwalk.operations import lists
    from graphstore.refresher import Refresher

    if project.settings.kafka:
        project.consume(stop=stop)
    else:
        with lists.kept_current(project.settings, project.store, stop), Refresher(project.store) as refresher:
            refresher.keep_up(stop, lambda: False)
