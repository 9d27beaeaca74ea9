"""Defines the options of every command that reads files of events."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

Files = Annotated[list[Path], Argument(help="Files, folders, zip archives or patterns, or - for standard input.")]


def _text(name: str, metavar: str, help: str) -> Parameter:
    annotation = Annotated[str | None, Option(metavar=metavar, help=help)]
    return Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=None, annotation=annotation)


def _flag(name: str, help: str) -> Parameter:
    annotation = Annotated[bool, Option(f"--{name.replace('_', '-')}", help=help)]
    return Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=False, annotation=annotation)


_OPTIONS = [
    _text("format", "NAME", "Such as table or mastodon; a wrong name lists all. [default: told from the content]"),
    _text("columns", "OURS=THEIRS,…", "Your own columns or JSON paths, such as follower=from,followed=to."),
    _text("values", "THEIRS=OURS,…", "Your own words for labels and types, such as 1=spammer,0=genuine."),
    _text(
        "dates", "ORDER", "In dates such as 01/02/2024: day-first, month-first or year-first. [default: as others show]"
    ),
    _text("edges", "ORDER", "In bare pairs of numbers: follower,followed or followed,follower."),
    _text("followers_of", "ACCOUNT", "The accounts in a list follow this one."),
    _text("followed_by", "ACCOUNT", "This one follows the accounts in a list."),
    _text("owner", "ACCOUNT", "Whose Twitter archive it is, if account.js is missing."),
    _text("spam_labels", "VALUE,…", "The platform's labels and takedowns that mean spammer. [default: spam]"),
    _flag("unquoted", "Quotation marks in a table are text, and enclose no cell."),
    _flag("profiles_only", "A list of accounts states no follows."),
    _flag("only_with_tweets", "Of bare pairs, keep only those between accounts that have tweets."),
]


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's parameter `reading` by these options, whose values it then gets there as a dictionary."""

    @wraps(command)
    def wrapper(**arguments: Any) -> None:
        command(reading={option.name: arguments.pop(option.name) for option in _OPTIONS}, **arguments)

    own = signature(command).parameters.values()
    parameters = [each for parameter in own for each in (_OPTIONS if parameter.name == "reading" else [parameter])]
    wrapper.__signature__ = signature(command).replace(parameters=parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {each.name: each.annotation for each in parameters}
    return wrapper
