"""The options and the helpers that the commands share."""

import json
import signal
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from threading import Event, Thread
from typing import IO, Annotated, Any

from typer import Option

from enwalk import Enwalk
from enwalk.cli import progress
from enwalk.output.terminal import printable
from graphstore.runtime.errors import UsageError

Home = Annotated[Path | None, Option(help="The folder of the store and the models. [default: ./enwalk-data]")]
Out = Annotated[Path | None, Option(help="The file to write. [default: standard output]")]
Json = Annotated[bool, Option("--json", help="Answer in JSON.")]
Seed = Annotated[int, Option(help="Fixes what is drawn at random.")]
Threads = Annotated[int | None, Option(help="[default: all cores]")]
Weights = Annotated[
    str | None,
    Option(
        metavar="P,Q,R,S", help="ENWalk: the weights of common days, success, fraud and mentions. [default: 1,1,1,1]"
    ),
]


@contextmanager
def open_home(home: Path | None, **options: Any) -> Iterator[Enwalk]:
    """Open a home with these settings, and show the progress of the work that is done on it."""
    with progress.show_progress() as stage, Enwalk(home, progress=stage, **options) as project:
        yield project


def open_output(out: Path | None) -> AbstractContextManager[IO[bytes]]:
    """Open the file that --out names, or else standard output."""
    from enwalk.output.files import create_output

    return nullcontext(sys.stdout.buffer) if out is None or str(out) == "-" else create_output(out)


def parse_weights(text: str | None) -> tuple[float, ...] | None:
    """Parse the value of --weights."""
    try:
        numbers = None if text is None else tuple(map(float, text.split(",")))
    except ValueError:
        numbers = ()
    if numbers is not None and len(numbers) != 4:
        raise UsageError(f'weights must be four numbers between commas, such as 1,0.5,1,1, but it is "{text}".')
    return numbers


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
    """Return an event that Ctrl-C or SIGTERM sets, so that the work in hand is finished. A second signal ends it at once."""
    stop = Event()

    def handle(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        Thread(target=stop.set).start()  # This thread may have been interrupted while it held the event's lock.

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle)
    return stop
