"""Running the command as a user does, and printing results."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from tempfile import TemporaryFile
from typing import NamedTuple

_LAUNCHER = """
import os, signal, sys, time
began = time.perf_counter()
if not os.fork():
    signal.alarm(int(sys.argv[1]))
    os.execv(sys.argv[2], sys.argv[2:])
_, status, usage = os.wait3(0)
print("", os.waitstatus_to_exitcode(status), time.perf_counter() - began, usage.ru_maxrss, file=sys.stderr)
"""


def command(*arguments, **settings):
    """The command line and the environment for enwalk with these settings and no others."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("ENWALK_")}
    given = {f"ENWALK_{name.upper()}": str(value) for name, value in settings.items()}
    return {"args": [sys.executable, "-m", "enwalk", *map(str, arguments)], "env": inherited | given}


class Run(NamedTuple):
    seconds: float
    peak: int
    """Resident bytes, mapped files included."""
    stages: list[tuple[str, float]]
    output: str


def enwalk(*arguments, **settings):
    """Seconds for the whole command, start-up included."""
    return measured(*arguments, **settings).seconds


def measured(*arguments, **settings):
    return watched(**command(*arguments, **settings))


def watched(args, env=None, patience=None):
    """Any program; None if it outlasts the patience. A line on standard error that ends in … starts a stage."""
    with TemporaryFile("w+") as output:
        # A process's peak starts at its parent's size, so a small one comes between.
        launch = [sys.executable, "-S", "-c", _LAUNCHER, str(patience or 0), *map(str, args)]
        with subprocess.Popen(launch, env=env, stdout=output, stderr=subprocess.PIPE, text=True) as process:
            *said, (last, ended) = [(line.strip(), time.perf_counter()) for line in process.stderr]
        code, seconds, kilobytes = map(float, last.split()[-3:])
        if code == -signal.SIGALRM:
            return None
        if code:
            sys.exit("\n".join([f"{args[1:]} failed:", *(line for line, _ in said)]))
        marks = [(line[:-1], at) for line, at in said if line.endswith("…")] + [("", ended)]
        output.seek(0)
        stages = [(name, end - start) for (name, start), (_, end) in pairwise(marks)]
        return Run(seconds, int(kilobytes) * 1024, stages, output.read())


def in_a_process(work, *arguments):
    """So that its memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def timed(work, *arguments, **options):
    began = time.perf_counter()
    result = work(*arguments, **options)
    return time.perf_counter() - began, result


def heading(*names):
    row(*names)
    print("|" + "---|" * len(names))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
