"""Work on the whole graph, in a process of its own and at a low priority, so that ingest and requests come first."""

import multiprocessing
import os
import signal
import threading
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from threading import Event
from typing import TYPE_CHECKING

from enwalk.settings import Settings
from graphstore.runtime.errors import EnwalkError, Unavailable

if TYPE_CHECKING:
    from enwalk.project import Enwalk

Work = Callable[["Enwalk"], object]


def run_in_subprocess(
    work: Work, settings: Settings, stop: Event, meanwhile: Callable[[], object] = lambda: None
) -> object:
    """What the work returns, or None if `stop` is set first. `meanwhile` is called every second."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    child = context.Process(target=_child, args=(work, settings, theirs), daemon=True)
    child.start()
    theirs.close()
    try:
        while not ours.poll(1):
            if stop.is_set():
                return None
            meanwhile()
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


def _child(work: Work, settings: Settings, parent: "Connection[object, object]") -> None:
    """It ends with its parent."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.nice(15)
    threading.Thread(target=lambda: parent.poll(None) and os._exit(1), daemon=True).start()
    try:
        from enwalk.project import Enwalk

        with Enwalk(settings) as project:
            parent.send((True, work(project)))
    except EnwalkError as error:
        parent.send((False, (Unavailable if isinstance(error, Unavailable) else EnwalkError)(str(error))))
    except BaseException as error:  # a panic in a Rust library is no Exception
        place = traceback.extract_tb(error.__traceback__)[-1]
        cause = "".join(traceback.format_exception_only(error)).strip()
        parent.send((False, EnwalkError(f"{cause} (in {place.name}, at {place.filename}:{place.lineno})")))


def _cause_of_death(exit_code: int | None) -> str:
    if exit_code == -signal.SIGKILL:
        return "Its process was killed, perhaps for want of memory."
    if exit_code is not None and exit_code < 0:
        return f"Its process was ended by signal {-exit_code} ({signal.strsignal(-exit_code)})."
    return f"Its process ended with exit code {exit_code} before it gave a result."
