"""Read a user's own JSON through a map from our fields to paths in it, such as `account=author.id`."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl
from msgspec import json

from graphstore.runtime.errors import UsageError
from ingest.events import LIST_PREFIXES, MakeReject, RawEvents
from ingest.files import headers, json_files, json_repair, jsonl, lines
from ingest.formats import shapes, table
from ingest.formats.collector import Unreadable
from ingest.formats.options import ReadOptions

_SPARSE_FIELDS = (*LIST_PREFIXES, "repost")
"""These may be absent from all the messages of a sample although their paths are right."""

_decode_object = json.Decoder(dict[str, object]).decode


def find_shape(options: ReadOptions) -> headers.Shape:
    """Return the kind of event that the mapped fields make up, or raise a UsageError if they make up none."""
    for shape in shapes.candidates(options.columns):
        if options.columns.keys() >= set(shape.required):
            return shape
    raise UsageError(
        f"A map of JSON fields must name type,account or {table.EXPECTED}, but it names {','.join(options.columns)}."
    )


def has_value_at(path: str | None, sample: Sequence[bytes]) -> bool:
    """Tell whether a path is given, and any message of the sample has a value there."""
    messages = (json_repair.decode_or_none(_decode_object, message) for message in sample)
    return any(_value_at(message, path.split(".")) is not None for message in messages) if path else False


def confirm_map(sample: Sequence[bytes], options: ReadOptions) -> tuple[dict[str, str], list[str]]:
    """Return the part of the map that the sample confirms, and the outermost fields that no path starts with."""
    shape, paths = find_shape(options), options.columns
    roots = {path.partition(".")[0] for path in paths.values()}
    ignored = [name for message in sample for name in json_files.top_level_fields(message) if name not in roots]
    if shape.name != "event":
        usable = [name for name in paths if name in (*shape.required, *shape.optional, *shape.on_request)]
        paths = {name: paths[name] for name in usable if name in _SPARSE_FIELDS or has_value_at(paths[name], sample)}
    return paths, list(dict.fromkeys(ignored))


def read(messages: Sequence[bytes], options: ReadOptions, reject: MakeReject) -> RawEvents:
    """Return the events in the messages, each of which is read as a row of a table with the mapped fields."""
    paths = [(name, path.split(".")) for name, path in options.columns.items()]
    rows, unreadable = [], {}
    for row, message in enumerate(messages):
        try:
            if len(message) > lines.MAX_LINE_BYTES:
                raise Unreadable(lines.TOO_LONG)
            value = json_repair.decode_with_repair(_decode_object, message)
            rows.append((row, *[_as_text(_value_at(value, path), name) for name, path in paths]))
        except Unreadable as error:
            unreadable[row] = str(error)
        except json_repair.UNDECODABLE as error:
            unreadable[row] = jsonl.describe_error(error, message, "an object")
    schema = pl.Schema({"row": pl.Int64, **dict.fromkeys(options.columns, pl.String)})
    cells = pl.DataFrame(list(zip(*rows, strict=True)) or None, schema, orient="col")
    part = table.to_events(cells, find_shape(options), options, reject, None)
    return replace(part, unreadable=unreadable | part.unreadable)


def _value_at(value: object, path: Sequence[str]) -> object:
    """Follow a path. In a list, a step that is a number picks one item, and any other step is taken in every item."""
    for depth, step in enumerate(path):
        if type(value) is dict:
            value = value.get(step)
        elif type(value) is not list:
            return None
        elif step.isdecimal() and len(step) < 10:
            value = value[int(step)] if int(step) < len(value) else None
        else:
            return [_value_at(item, path[depth:]) for item in value]
    return value


def _as_text(value: object, name: str) -> str | None:
    """Return the value of a field as the text that a table's cell would hold."""
    if value is None or type(value) is str:
        return value
    if type(value) is list and name in LIST_PREFIXES:
        return " ".join(filter(None, [_as_text(item, name) for item in value]))
    if isinstance(value, list | dict):
        kind = "a list" if type(value) is list else "an object"
        raise Unreadable(f"{name} is mapped to {kind}, not to one value")
    if type(value) is float and value.is_integer() and abs(value) < 2**53:  # A data frame's column with gaps has these.
        return str(int(value))
    return str(value).lower()
