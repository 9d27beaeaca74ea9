"""Split a file of JSON into messages, in bounded memory.

The file may hold a value a line, an array a line, one array of any length, or indented values. The last two are split
by counting brackets with numpy, without decoding, so that a broken value spoils no other.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice

import msgspec
import numpy as np

from graphstore.runtime.errors import EnwalkError
from ingest.files import json_repair
from ingest.files.lines import blocks

MAX_MESSAGE_BYTES = 2**24
"""This is more than the limit of a line, since a platform's page holds hundreds of posts."""
JSON_START = re.compile(rb'\s*(?:\{\s*(?:["}]|$)|\[\s*(?:[\[\]{"]|\d+\s*,|$))')
"""Matches the start of a file of JSON objects or arrays."""

_QUOTE, _NEWLINE, _OPEN, _CLOSE = 1, 2, 3, 4
_KINDS = bytes(
    {'"': _QUOTE, "\n": _NEWLINE, "{": _OPEN, "[": _OPEN, "}": _CLOSE, "]": _CLOSE}.get(chr(n), 0) for n in range(256)
)
_SEPARATORS = b" \t\r\n,[]"
_OBJECT_LINE = re.compile(rb"\[?\s*(\{.*\})\s*[,\]]?", re.DOTALL)

_decode_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_decode_any = msgspec.json.Decoder(msgspec.Raw).decode
_decode_array = msgspec.json.Decoder(list[msgspec.Raw]).decode


@dataclass(frozen=True)
class Messages:
    """Holds the JSON values of one part of a file, not yet decoded."""

    values: Sequence[bytes]
    lines: Sequence[int]
    """The number of the line on which each begins."""


Splitter = Callable[[Iterable[bytes]], Iterator[Messages]]
"""Turns the chunks of a file into its messages."""


def top_level_fields(value: bytes) -> dict[str, msgspec.Raw]:
    """Return the fields of a JSON object, with their values not decoded. Any other message has none."""
    return json_repair.decode_or_none(_decode_fields, value) or {}


def choose_splitter(head: bytes, name: str) -> Splitter:
    """Return the splitter for a file that starts so. Lines are preferred, since a broken one spoils no other."""
    lines = list(islice(filter(None, map(bytes.strip, head.splitlines())), 30))
    if not head.lstrip().startswith(b"["):
        return (lambda chunks: _split_by_brackets(chunks, 0, name)) if _is_indented(lines) else split_lines
    if len(lines) > 1 and lines[1].startswith(b"[") and (is_json(lines[0]) or is_json(lines[1])):
        return _split_array_lines
    objects = [match and is_json(match[1]) for match in map(_OBJECT_LINE.fullmatch, lines)]
    if sum(map(bool, objects)) > 1 and all(line.startswith((b"{", b"[", b"]")) for line in lines):
        return lambda chunks: split_lines(chunks, is_array=True)
    return lambda chunks: _split_by_brackets(chunks, 1, name)


def flatten_arrays(values: Sequence[bytes]) -> tuple[list[bytes], list[int]]:
    """Return the values with each array replaced by its elements, and the index of the value that each came from."""
    flat, origins = [], []
    for index, value in enumerate(values):
        inner = [value]
        if value.lstrip().startswith(b"[") and len(value) <= MAX_MESSAGE_BYTES:
            with suppress(*json_repair.UNDECODABLE):
                inner = array_elements(value)
        flat += inner
        origins += [index] * len(inner)
    return flat, origins


def array_elements(array: bytes) -> list[bytes]:
    """Return the elements of a JSON array as they were written, also those that need a repair to be read."""
    try:
        return list(map(bytes, _decode_array(array)))
    except msgspec.DecodeError:
        _decode_array(json_repair.repair(array))
    return [value for messages in _split_by_brackets([array], 1, "The array") for value in messages.values]


def is_json(value: bytes) -> bool:
    """Tell whether a message is valid JSON, or can be repaired."""
    return json_repair.decode_or_none(_decode_any, value) is not None


def _is_indented(lines: list[bytes]) -> bool:
    """Tell whether the first line goes on in the next, and is not merely cut short."""
    if len(lines) < 2 or is_json(lines[0]):
        return False
    if any(line.startswith((b"}", b"]")) for line in lines):
        return True
    return not any(map(top_level_fields, lines)) and (lines[0].endswith(b"[") or not lines[1].startswith(b"{"))


def split_lines(chunks: Iterable[bytes], is_array: bool = False) -> Iterator[Messages]:
    """Yield each line that is not blank as a message. If the lines are one array, remove its brackets and commas."""
    for block in blocks(chunks, MAX_MESSAGE_BYTES):
        lines = [line.strip(_SEPARATORS) for line in block.lines] if is_array else block.lines
        if all(lines) and not any(map(bytes.isspace, lines)):
            yield Messages(lines, range(block.first, block.first + len(lines)))
        else:
            filled = [index for index, line in enumerate(lines) if line.strip()]
            yield Messages([lines[index] for index in filled], [block.first + index for index in filled])


def _split_array_lines(chunks: Iterable[bytes]) -> Iterator[Messages]:
    """Yield the elements of the array on each line."""
    for messages in split_lines(chunks):
        values, origins = flatten_arrays(messages.values)
        yield Messages(values, [messages.lines[index] for index in origins])


def _split_by_brackets(chunks: Iterable[bytes], level: int, name: str) -> Iterator[Messages]:
    """Yield the values that lie within `level` brackets, and any stray text between them."""
    rest, text, line, depth = b"", b"", 1, 0
    for chunk in chain(chunks, [None]):
        text += chunk or b""
        if chunk is not None and len(text) < 2 * len(rest):  # So a long value is scanned only a few times.
            continue
        positions, opening, newlines = _find_brackets(text)
        # `outer` is the depth around each bracket, so the brackets where it equals `level` open and close the values.
        depths = depth + np.cumsum(np.where(opening, 1, -1))
        outer = depths - opening
        is_square = np.isin(np.frombuffer(text, np.uint8)[positions], list(b"[]"))
        mismatched = np.flatnonzero((outer < 0) | (outer < level) & ~is_square)
        valid = mismatched[0] if len(mismatched) else len(positions)
        bounds = (positions + ~opening)[:valid][outer[:valid] == level].tolist()

        values, starts, end = [], [], 0
        for start, stop in zip(bounds[::2], bounds[1::2], strict=False):
            if stray := text[end:start].strip(_SEPARATORS):
                values.append(stray)
                starts.append(text.index(stray, end))
            values.append(text[start:stop])
            starts.append(start)
            end = stop
        yield Messages(values, (line + np.searchsorted(newlines, starts)).tolist())

        if len(mismatched):
            at = line + np.searchsorted(newlines, positions[valid])
            raise EnwalkError(f"{name}, line {at}: the brackets do not match, so the rest cannot be read.")
        rest, line, depth = text[end:], line + int(np.searchsorted(newlines, end)), level if end else depth
        text = rest
        if len(rest) > MAX_MESSAGE_BYTES:
            raise EnwalkError(f"{name}, line {line}: a value is over 16 MiB, or a bracket is not closed.")
    if stray := rest.strip(_SEPARATORS):
        yield Messages([stray], [line + rest.count(b"\n", 0, rest.index(stray))])


def _find_brackets(text: bytes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return where the brackets outside strings are, which of them open, and where the lines end."""
    unescaped = text.replace(b"\\\\", b"  ").replace(b'\\"', b"  ")
    kinds = np.frombuffer(unescaped.translate(_KINDS), np.uint8)
    positions = np.flatnonzero(kinds != 0)
    kinds = kinds[positions]
    quotes, is_newline = np.cumsum(kinds == _QUOTE, dtype=np.int32), kinds == _NEWLINE
    # No string goes over a line end, so one that is cut short does not turn the rest inside out.
    outside = (quotes - np.maximum.accumulate(quotes * is_newline)) & 1 == 0
    brackets = (kinds >= _OPEN) & outside
    return positions[brackets], kinds[brackets] == _OPEN, positions[is_newline]
