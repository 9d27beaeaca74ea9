"""A platform's own JSON, through a map from our fields to paths in it, such as author.id."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import polars as pl
from msgspec import json

from graphstore.batch import Reject
from graphstore.runtime.errors import UsageError
from ingest.events import RawEvents
from ingest.files import json_repair, jsonl
from ingest.files.json_files import outline
from ingest.files.lines import MAX_LINE_BYTES, TOO_LONG
from ingest.files.tables import Shape
from ingest.formats import table
from ingest.formats.collector import Unreadable
from ingest.formats.options import ReadOptions

_LISTS = ("mentions", "hashtags", "urls")
_SPARSE = (*_LISTS, "repost")

_object = json.Decoder(dict[str, object]).decode


def shape(options: ReadOptions) -> Shape:
    """The kind of event that the mapped fields make up."""
    for each in table.shapes(options):
        if options.columns.keys() >= set(each.required):
            return each
    raise UsageError(
        f"A map of JSON fields must name type,account or {table.EXPECTED}, but it names {','.join(options.columns)}."
    )


def fits(sample: Sequence[bytes], options: ReadOptions) -> bool:
    """Whether some message has an account where the map looks for one."""
    path = options.columns.get("account") or options.columns.get("follower")
    return path is not None and _occurs(path, sample)


def confirmed(sample: Sequence[bytes], options: ReadOptions) -> dict[str, str]:
    """The map, less the fields that its kind of event lacks, and the paths that these messages should have and do not."""
    kind = shape(options)
    if kind.name == "event":
        return options.columns
    usable = {*kind.required, *kind.optional, *kind.on_request}
    columns = options.columns.items()
    return {name: path for name, path in columns if name in usable and (name in _SPARSE or _occurs(path, sample))}


def ignored(sample: Sequence[bytes], options: ReadOptions) -> list[str]:
    """Return the outermost fields of these messages that no path of the map starts with."""
    mapped = {path.partition(".")[0] for path in options.columns.values()}
    return list(dict.fromkeys(name for message in sample for name in outline(message) if name not in mapped))


def stored(options: ReadOptions) -> set[str]:
    return {path.rpartition(".")[2] for path in options.columns.values()}


def read(messages: Sequence[bytes], options: ReadOptions, reject: Callable[[int, str], Reject]) -> RawEvents:
    paths = [(name, path.split(".")) for name, path in options.columns.items()]
    rows, unreadable = [], {}
    for row, message in enumerate(messages):
        try:
            if len(message) > MAX_LINE_BYTES:
                raise Unreadable(TOO_LONG)
            value = json_repair.decoded(_object, message)
            rows.append((row, *[_text(_at(value, path), name) for name, path in paths]))
        except Unreadable as error:
            unreadable[row] = str(error)
        except jsonl.UNDECODABLE as error:
            unreadable[row] = jsonl.why(error, message, "an object")
    schema = pl.Schema({"row": pl.Int64, **dict.fromkeys(options.columns, pl.String)})
    cells = pl.DataFrame(list(zip(*rows, strict=True)) or None, schema, orient="col")
    found = table.events(cells, shape(options), options, reject, None)
    return replace(found, unreadable=unreadable | found.unreadable)


def _occurs(path: str, sample: Sequence[bytes]) -> bool:
    for message in sample:
        with suppress(*jsonl.UNDECODABLE):
            if _at(json_repair.decoded(_object, message), path.split(".")) is not None:
                return True
    return False


def _at(value: object, path: Sequence[str]) -> object:
    """A step into a list is taken in each of its items, unless it is a number, which picks one."""
    for taken, step in enumerate(path):
        if type(value) is dict:
            value = value.get(step)
        elif type(value) is not list:
            return None
        elif step.isdecimal() and len(step) < 10:
            value = value[int(step)] if int(step) < len(value) else None
        else:
            return [_at(item, path[taken:]) for item in value]
    return value


def _text(value: object, name: str) -> str | None:
    if value is None or type(value) is str:
        return value
    if type(value) is list and name in _LISTS:
        return " ".join(filter(None, [_text(item, name) for item in value]))
    if isinstance(value, list | dict):
        raise Unreadable(f"{name} is mapped to {'a list' if type(value) is list else 'an object'}, not to one value")
    if type(value) is float and value.is_integer() and abs(value) < 2**53:  # as in a data frame's column with gaps
        return str(int(value))
    return str(value).lower()
