"""Finds a user's module that Python would import in place of one of enwalk's top-level packages."""

import sys
from importlib.util import find_spec
from pathlib import Path

_PACKAGES = ("graphstore", "ingest", "walker", "detector")


def check() -> None:
    """Raise an ImportError that names the file in the way, if there is one. No such file is run."""
    installed = Path(__file__).parents[1]
    for name in _PACKAGES:
        if name in sys.modules:
            origin = getattr(sys.modules[name], "__file__", None)
        else:
            origin = spec.origin if (spec := find_spec(name)) else None
        if origin and Path(origin).resolve() != (installed / name / "__init__.py").resolve():
            raise ImportError(
                f'{origin} is in the way: Python imports it in place of enwalk\'s own package "{name}". '
                "Rename it, or run your program from another folder.",
                name=name,
                path=origin,
            )


def exit_if_shadowed() -> None:
    """Make the same check for the command line, which ends with the message and no traceback."""
    try:
        check()
    except ImportError as error:
        sys.exit(str(error))
