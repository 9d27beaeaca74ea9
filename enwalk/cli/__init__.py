"""Defines the command line. Commands import what they need when they run, so that --help answers at once."""

import atexit
import errno
import gc
import os
import signal
import sys
from typing import Annotated

import typer

from enwalk.cli import data, detection, embeddings, evaluation, review, service, simulation, streaming
from enwalk.output.terminal import log_to_stderr, printable
from graphstore.runtime.errors import EnwalkError, UsageError

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
for module in (simulation, data, streaming, embeddings, detection, evaluation, service, review):
    for command in module.COMMANDS:
        app.command()(command)
    for name, group in getattr(module, "GROUPS", {}).items():
        app.add_typer(group, name=name)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"enwalk {version('enwalk')}")
        raise typer.Exit


@app.callback()
def _enwalk(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Find the spammers in a social network. Start with: enwalk demo"""


def main() -> None:
    """Run a command, and turn any failure that a user can act on into one sentence and an exit code."""
    # Imports and batches make many objects and few cycles. Searching them costs a fifth of a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))  # Drafts and leases are then released.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # No command gains from more threads, and idle ones spin.
    sys.setswitchinterval(0.0005)  # A thread that parses must not hold up one that waits for the store.
    log_to_stderr()
    try:
        app(prog_name="enwalk")
    except (EnwalkError, OSError, MemoryError) as error:
        print(printable(_cause(error)), file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
    finally:
        # From here on, Ctrl-C has no work to undo and no traceback to show.
        signal.signal(signal.SIGINT, signal.SIG_DFL)


def _cause(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "There is not enough memory for this."
    full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
    return "A file cannot be written: the disk is full." if full else str(error)
