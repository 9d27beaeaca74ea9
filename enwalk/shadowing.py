"""Finds a user's module that Python would import in place of one of enwalk's top-level packages."""

import sys
from importlib.util import find_spec
from pathlib import Path

_PACKAGES = ("graphstore", "ingest", "walker", "detector")


def check() -> None:
    """Fail with a message that names the file in the way, if there is one. No such file is run.

    A program gets an ImportError. The command line ends with the message alone.
    """
    installed = Path(__file__).parents[1]
    for name in _PACKAGES:
        if name in sys.modules:
            origin = getattr(sys.modules[name], "__file__", None)
        else:
            origin = spec.origin if (spec := find_spec(name)) else None
        if origin and Path(origin).resolve() != (installed / name / "__init__.py").resolve():
            message = (
                f'{origin} is in the way: Python imports it in place of enwalk\'s own package "{name}". '
                "Rename it, or run your program from another folder."
            )
            is_command = "enwalk" in (Path(each).name for each in sys.orig_argv[1:3])
            raise SystemExit(message) if is_command else ImportError(message, name=name, path=origin)
