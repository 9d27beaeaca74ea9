"""Progress on standard error: bars on a terminal, and a line for each stage elsewhere."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from enwalk.terminal import plain
from graphstore.progress import Advance, Stage, silent


@contextmanager
def shown() -> Iterator[Stage]:
    if not sys.stderr.isatty():
        yield _announce
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:

        def stage(name: str, size: int) -> Advance:
            for task in bars.task_ids:
                bars.update(task, visible=False)
            return partial(bars.advance, bars.add_task(plain(name), total=size or None))

        yield stage


def _announce(name: str, size: int) -> Advance:
    print(f"{plain(name)}…", file=sys.stderr)
    return silent(name, size)
