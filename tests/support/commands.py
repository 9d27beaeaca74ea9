"""Runs the command in a process of its own, forked from one that has only imported the heavy libraries.

Those imports would otherwise take a fifth of the suite's time.
"""

import multiprocessing
import os
import runpy
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["typer", "pydantic_settings", "polars", "numba", "scipy.optimize", "xgboost", "neo4j"])


def completed(arguments, folder, timeout=300):
    with TemporaryDirectory() as scratch:
        outputs = [Path(scratch, name) for name in ("out", "err")]
        process = _FORKS.Process(target=_as_command, args=(arguments, folder, dict(os.environ), outputs))
        process.start()
        process.join(timeout)
        process.kill()
        process.join()
        return subprocess.CompletedProcess(arguments, process.exitcode, *(path.read_text() for path in outputs))


def _as_command(arguments, folder, environment, outputs):
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    for number, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), number)
    sys.argv = ["enwalk", *map(str, arguments)]
    runpy.run_module("enwalk", run_name="__main__")
