"""The options of every command that reads files of events."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

Files = Annotated[list[Path], Argument(help="Files, folders, zip archives or patterns, or - for standard input.")]

_FORMATS = (
    "events, mapped, atproto, jetstream, mastodon, twibot20, twitter-archive, twitter-v1, twitter-v2, "
    "table, cresci, twitter7 or kwak"
)
_TEXTS = {
    "format": ("NAME", f"{_FORMATS}. [default: told from the content]"),
    "columns": ("OURS=THEIRS,…", "Your own columns or JSON paths, such as follower=from,followed=to."),
    "values": ("THEIRS=OURS,…", "Your own words for labels and types, such as 1=spammer,0=genuine."),
    "dates": ("ORDER", "In dates such as 01/02/2024: day-first, month-first or year-first. [default: as others show]"),
    "edges": ("ORDER", "In bare pairs of numbers: follower,followed or followed,follower."),
    "followers_of": ("ACCOUNT", "The accounts in a list follow this one."),
    "followed_by": ("ACCOUNT", "This one follows the accounts in a list."),
    "owner": ("ACCOUNT", "Whose Twitter archive it is, if account.js is missing."),
    "spam_labels": ("VALUE,…", "The platform's labels and takedowns that mean spammer. [default: spam]"),
}
_FLAGS = {
    "unquoted": "Quotation marks in a table are text, and enclose no cell.",
    "profiles_only": "A list of accounts states no follows.",
    "only_with_tweets": "Of bare pairs, keep only those between accounts that have tweets.",
}


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Puts the options in the place of the command's parameter `reading`, which gets them as keywords for `ingest`."""

    @wraps(command)
    def gathering(**given: Any) -> None:
        command(reading={name: given.pop(name) for name in (*_TEXTS, *_FLAGS)}, **given)

    kinds = {
        name: (Annotated[str | None, Option(metavar=how, help=text)], None) for name, (how, text) in _TEXTS.items()
    }
    flags = {
        name: (Annotated[bool, Option(f"--{name.replace('_', '-')}", help=text)], False)
        for name, text in _FLAGS.items()
    }
    options = [
        Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=default, annotation=kind)
        for name, (kind, default) in (kinds | flags).items()
    ]
    own = signature(command).parameters.values()
    parameters = [each for one in own for each in (options if one.name == "reading" else [one])]
    gathering.__signature__ = signature(command).replace(parameters=parameters)  # type: ignore[attr-defined]
    gathering.__annotations__ = {each.name: each.annotation for each in parameters}
    return gathering
