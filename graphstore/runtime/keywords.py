"""Makes a misspelt keyword fail with a message that names the right ones."""

import inspect
from collections.abc import Callable, Collection
from difflib import get_close_matches
from functools import wraps
from typing import ParamSpec, TypeVar

from graphstore.runtime.errors import UsageError

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


class UnknownKeyword(UsageError, TypeError):
    """A function was called with a keyword that it does not take."""


def checked_keywords(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Wrap a public function, so that an unknown keyword raises an error that lists those it takes."""
    parameters = inspect.signature(function).parameters.values()
    names = [each.name for each in parameters if each.kind != each.VAR_POSITIONAL and each.name != "self"]

    @wraps(function)
    def checked(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        for unknown in kwargs.keys() - names:
            raise UnknownKeyword(
                f'{function.__name__}() has no keyword "{unknown}"{suggestion(unknown, names)}. '
                f"Its keywords are {', '.join(names)}."
            )
        return function(*args, **kwargs)

    return checked


def suggestion(wrong: str, names: Collection[str]) -> str:
    """Return a clause that suggests the names closest to a wrong one, or nothing if none is close."""
    close = get_close_matches(wrong, names)
    return f" (did you mean {' or '.join(close)}?)" if close else ""
