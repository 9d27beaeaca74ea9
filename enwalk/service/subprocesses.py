"""Runs work on the whole graph in a process of its own, at a low priority, so that ingest and requests come first."""

import multiprocessing
import os
import signal
import threading
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from threading import Event

from enwalk.settings import Settings
from graphstore.runtime.errors import EnwalkError, Unavailable
from graphstore.store import Store

Work = Callable[[Store, Settings], object]


def run_in_subprocess(
    work: Work, open_store: Callable[[], Store], settings: Settings, stop: Event, every_second: Callable[[], object]
) -> object:
    """Return what the work returns, or None if `stop` is set first. A failure is raised here, with its real cause."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    child = context.Process(target=_child, args=(work, open_store, settings, theirs), daemon=True)
    child.start()
    theirs.close()
    try:
        while not ours.poll(1):
            if stop.is_set():
                return None
            every_second()
        succeeded, outcome = ours.recv()
    except (EOFError, ConnectionError):
        child.join(5)
        raise EnwalkError(_cause_of_death(child.exitcode)) from None
    finally:
        child.kill()
        child.join()
    if not succeeded:
        raise outcome
    return outcome


def _child(work: Work, open_store: Callable[[], Store], settings: Settings, parent: Connection) -> None:
    """Do the work, and send its outcome to the parent. This process ends at once if the parent does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.nice(15)
    threading.Thread(target=lambda: parent.poll(None) and os._exit(1), daemon=True).start()
    try:
        with open_store() as store:
            parent.send((True, work(store, settings)))
    except EnwalkError as error:
        parent.send((False, (Unavailable if isinstance(error, Unavailable) else EnwalkError)(str(error))))
    except BaseException as error:  # A panic in a Rust library is no Exception.
        place = traceback.extract_tb(error.__traceback__)[-1]
        cause = "".join(traceback.format_exception_only(error)).strip()
        parent.send((False, EnwalkError(f"{cause} (in {place.name}, at {place.filename}:{place.lineno})")))


def _cause_of_death(exit_code: int | None) -> str:
    if exit_code == -signal.SIGKILL:
        return "Its process was killed, perhaps for want of memory."
    if exit_code is not None and exit_code < 0:
        return f"Its process was ended by signal {-exit_code} ({signal.strsignal(-exit_code)})."
    return f"Its process ended with exit code {exit_code} before it gave a result."
