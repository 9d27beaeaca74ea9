"""Running the command as a user does, and printing results."""

import os
import subprocess
import sys
import time


def command(*arguments, **settings):
    """The command line and the environment for enwalk with these settings and no others."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("ENWALK_")}
    given = {f"ENWALK_{name.upper()}": str(value) for name, value in settings.items()}
    return {"args": [sys.executable, "-m", "enwalk", *map(str, arguments)], "env": inherited | given}


def enwalk(*arguments, **settings):
    """Seconds for the whole command, start-up included."""
    began = time.perf_counter()
    done = subprocess.run(**command(*arguments, **settings), capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - began


def timed(work, *arguments, **options):
    began = time.perf_counter()
    result = work(*arguments, **options)
    return time.perf_counter() - began, result


def heading(*names):
    row(*names)
    print("|" + "---|" * len(names))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
