"""Defines the options and the helpers that the commands share."""

import json
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from threading import Event, Thread
from typing import IO, Annotated, Any

from typer import Option

from enwalk import Enwalk
from enwalk.output.terminal import printable
from graphstore.runtime.errors import UsageError
from graphstore.runtime.progress import OnProgress, OnStage, ignore_stage

Home = Annotated[Path | None, Option(help="The folder of the store and the models. [default: ./enwalk-data]")]
Out = Annotated[Path | None, Option(help="The file to write. [default: standard output]")]
Json = Annotated[bool, Option("--json", help="Answer in JSON.")]
Seed = Annotated[int, Option(help="Fixes what is drawn at random.")]
Threads = Annotated[int | None, Option(help="[default: all cores]")]


def _parse_weights(text: str) -> tuple[float, ...]:
    with suppress(ValueError):
        if len(numbers := tuple(map(float, text.split(",")))) == 4:
            return numbers
    raise UsageError(f'weights must be four numbers between commas, such as 1,0.5,1,1, but it is "{text}".')


_WEIGHTS_HELP = "ENWalk: the weights of common days, success, fraud and mentions. [default: 1,1,1,1]"
Weights = Annotated[Sequence[float] | None, Option(parser=_parse_weights, metavar="P,Q,R,S", help=_WEIGHTS_HELP)]


@contextmanager
def open_home(home: Path | None, **options: Any) -> Iterator[Enwalk]:
    """Open a home with these settings, and show the progress of the work that is done on it."""
    with show_progress() as progress, Enwalk(home, progress=progress, **options) as project:
        yield project


def open_output(out: Path | None) -> AbstractContextManager[IO[bytes]]:
    """Open the file that --out names, or else standard output."""
    from enwalk.output.files import create_output

    return nullcontext(sys.stdout.buffer) if out is None or str(out) == "-" else create_output(out)


def note(text: str) -> None:
    """Print a remark for the user on standard error, apart from the command's result."""
    print(printable(text), file=sys.stderr)


def counted(count: int, noun: str) -> str:
    """Return a number with its noun, such as "1 tweet" or "1,200 tweets"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def print_json(value: object) -> None:
    """Print a value as one line of JSON."""
    import msgspec

    print(json.dumps(msgspec.to_builtins(value)))


def stop_signal() -> Event:
    """Return an event that Ctrl-C or SIGTERM sets, so that the work in hand is finished.

    A second signal ends the process at once.
    """
    stop = Event()

    def handle(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        Thread(target=stop.set).start()  # This thread may have been interrupted while it held the event's lock.

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle)
    return stop


@contextmanager
def show_progress() -> Iterator[OnStage]:
    """Yield a callback that shows progress on standard error: bars on a terminal, and a line a stage elsewhere."""
    if not sys.stderr.isatty():
        yield _announce
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:

        def stage(name: str, size: int) -> OnProgress:
            for task in bars.task_ids:
                bars.update(task, visible=False)
            return partial(bars.advance, bars.add_task(printable(name), total=size or None))

        yield stage


def _announce(name: str, size: int) -> OnProgress:
    note(f"{name}…")
    return ignore_stage(name, size)
