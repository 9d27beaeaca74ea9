"""Shows progress on standard error: bars on a terminal, and a line for each stage elsewhere."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from enwalk.output.terminal import printable
from graphstore.runtime.progress import OnProgress, OnStage, ignore_stage


@contextmanager
def show_progress() -> Iterator[OnStage]:
    """Give the callback that long work tells of its stages, and take its bars away afterwards."""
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
    print(f"{printable(name)}…", file=sys.stderr)
    return ignore_stage(name, size)
