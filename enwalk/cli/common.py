"""What the commands share."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any

from typer import Option

from enwalk.cli import progress
from enwalk.output.terminal import printable
from graphstore.runtime.errors import UsageError

if TYPE_CHECKING:
    from enwalk.project import Enwalk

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
def opened(home: Path | None, **options: Any) -> Iterator["Enwalk"]:
    from enwalk.project import Enwalk

    with progress.shown() as stage, Enwalk(home, progress=stage, **options) as project:
        yield project


def output(out: Path | None) -> AbstractContextManager[IO[bytes]]:
    from enwalk.output.files import create_output

    return nullcontext(sys.stdout.buffer) if out is None or str(out) == "-" else create_output(out)


def four_numbers(text: str | None) -> tuple[float, ...] | None:
    try:
        numbers = None if text is None else tuple(map(float, text.split(",")))
    except ValueError:
        numbers = ()
    if numbers is not None and len(numbers) != 4:
        raise UsageError(f'weights must be four numbers between commas, such as 1,0.5,1,1, but it is "{text}".')
    return numbers


def note(text: str) -> None:
    """For the user's eyes, on standard error."""
    print(printable(text), file=sys.stderr)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
