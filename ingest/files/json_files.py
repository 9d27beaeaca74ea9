"""A file of JSON as messages, in bounded memory: a value a line, an array of any length, or indented values."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import msgspec
import numpy as np

from graphstore.runtime.errors import EnwalkError
from ingest.files import json_repair
from ingest.files.jsonl import UNDECODABLE
from ingest.files.lines import blocks

MAX_MESSAGE_BYTES = 2**24
"""A platform's page holds hundreds of posts."""

_QUOTE, _NEWLINE, _OPEN, _CLOSE = 1, 2, 3, 4
_KINDS = bytes(
    {'"': _QUOTE, "\n": _NEWLINE, "{": _OPEN, "[": _OPEN, "}": _CLOSE, "]": _CLOSE}.get(chr(n), 0) for n in range(256)
)
_BETWEEN = b" \t\r\n,[]"
_START = re.compile(rb'\s*(?:\{\s*(?:["}]|$)|\[\s*(?:[\[\]{"]|\d+\s*,|$))')
_OBJECT_LINE = re.compile(rb"\[?\s*(\{.*\})\s*[,\]]?", re.DOTALL)

_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_any_value = msgspec.json.Decoder(msgspec.Raw).decode
_elements = msgspec.json.Decoder(list[msgspec.Raw]).decode


@dataclass(frozen=True)
class Messages:
    values: Sequence[bytes]
    lines: Sequence[int]
    """Where each begins."""


Splitter = Callable[[Iterable[bytes]], Iterator[Messages]]


def starts_as_json(head: bytes) -> bool:
    return _START.match(head) is not None


def outline(value: bytes) -> dict[str, msgspec.Raw]:
    """The members of an object, not decoded. Any other value has none."""
    try:
        return json_repair.decoded(_members, value)
    except UNDECODABLE:
        return {}


def splitter(head: bytes, name: str) -> Splitter:
    """How to split the file that starts so. Lines are preferred, since a broken one spoils no other."""
    lines = list(islice(filter(None, map(bytes.strip, head.splitlines())), 30))
    if not head.lstrip().startswith(b"["):
        return (lambda chunks: _nested(chunks, 0, name)) if _is_indented(lines) else in_lines
    if len(lines) > 1 and lines[1].startswith(b"[") and (is_json(lines[0]) or is_json(lines[1])):
        return _arrays_in_lines
    objects = [match and is_json(match[1]) for match in map(_OBJECT_LINE.fullmatch, lines)]
    if sum(map(bool, objects)) > 1 and all(line.startswith((b"{", b"[", b"]")) for line in lines):
        return _array_of_lines
    return lambda chunks: _nested(chunks, 1, name)


def spread(values: Sequence[bytes]) -> tuple[list[bytes], list[int]]:
    """Each array's elements in its place, and the index of the value that each came from."""
    found, origins = [], []
    for index, value in enumerate(values):
        try:
            is_array = value.lstrip().startswith(b"[") and len(value) <= MAX_MESSAGE_BYTES
            inner = elements(value) if is_array else [value]
        except UNDECODABLE:
            inner = [value]
        found += inner
        origins += [index] * len(inner)
    return found, origins


def elements(array: bytes) -> list[bytes]:
    """Return the elements of a JSON array as they were written, also those that need a repair to be read."""
    try:
        return list(map(bytes, _elements(array)))
    except msgspec.DecodeError:
        _elements(json_repair.repaired(array))
    return [value for messages in _nested([array], 1, "The array") for value in messages.values]


def is_json(value: bytes) -> bool:
    try:
        json_repair.decoded(_any_value, value)
    except UNDECODABLE:
        return False
    return True


def _is_indented(lines: list[bytes]) -> bool:
    """Whether the first line goes on in the next, and is not merely cut short."""
    if len(lines) < 2 or is_json(lines[0]):
        return False
    if any(line.startswith((b"}", b"]")) for line in lines):
        return True
    return not any(map(outline, lines)) and (lines[0].endswith(b"[") or not lines[1].startswith(b"{"))


def in_lines(chunks: Iterable[bytes]) -> Iterator[Messages]:
    for block in blocks(chunks, MAX_MESSAGE_BYTES):
        yield _unless_blank(block.lines, block.first)


def _array_of_lines(chunks: Iterable[bytes]) -> Iterator[Messages]:
    for block in blocks(chunks, MAX_MESSAGE_BYTES):
        yield _unless_blank([line.strip(_BETWEEN) for line in block.lines], block.first)


def _arrays_in_lines(chunks: Iterable[bytes]) -> Iterator[Messages]:
    for messages in in_lines(chunks):
        values, origins = spread(messages.values)
        yield Messages(values, [messages.lines[index] for index in origins])


def _unless_blank(lines: list[bytes], first: int) -> Messages:
    if all(lines) and not any(map(bytes.isspace, lines)):
        return Messages(lines, range(first, first + len(lines)))
    kept = [index for index, line in enumerate(lines) if line.strip()]
    return Messages([lines[index] for index in kept], [first + index for index in kept])


def _nested(chunks: Iterable[bytes], level: int, name: str) -> Iterator[Messages]:
    """The values that lie within `level` brackets, and any stray text between them. Only brackets are looked at."""
    rest, text, line, depth = b"", b"", 1, 0
    for chunk in chain(chunks, [None]):
        text += chunk or b""
        if chunk is not None and len(text) < 2 * len(rest):  # so that a long value is scanned only a few times
            continue
        places, opening, newlines = _brackets(text)
        depths = depth + np.cumsum(np.where(opening, 1, -1))
        outer = depths - opening
        is_square = np.isin(np.frombuffer(text, np.uint8)[places], list(b"[]"))
        wrong = np.flatnonzero((outer < 0) | (outer < level) & ~is_square)
        sound = wrong[0] if len(wrong) else len(places)
        bounds = (places + ~opening)[:sound][outer[:sound] == level].tolist()

        values, starts, end = [], [], 0
        for start, stop in zip(bounds[::2], bounds[1::2], strict=False):
            if stray := text[end:start].strip(_BETWEEN):
                values.append(stray)
                starts.append(text.index(stray, end))
            values.append(text[start:stop])
            starts.append(start)
            end = stop
        yield Messages(values, (line + np.searchsorted(newlines, starts)).tolist())

        if len(wrong):
            at = line + np.searchsorted(newlines, places[sound])
            raise EnwalkError(f"{name}, line {at}: the brackets do not match, so the rest cannot be read.")
        rest, line, depth = text[end:], line + int(np.searchsorted(newlines, end)), level if end else depth
        text = rest
        if len(rest) > MAX_MESSAGE_BYTES:
            raise EnwalkError(f"{name}, line {line}: a value is over 16 MiB, or a bracket is not closed.")
    if stray := rest.strip(_BETWEEN):
        yield Messages([stray], [line + rest.count(b"\n", 0, rest.index(stray))])


def _brackets(text: bytes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where the brackets outside strings are, which of them open, and where the lines end."""
    unescaped = text.replace(b"\\\\", b"  ").replace(b'\\"', b"  ")
    kinds = np.frombuffer(unescaped.translate(_KINDS), np.uint8)
    places = np.flatnonzero(kinds != 0)
    kinds = kinds[places]
    quotes, is_newline = np.cumsum(kinds == _QUOTE, dtype=np.int32), kinds == _NEWLINE
    # No string goes over a line end, so one that is cut short does not turn the rest inside out.
    outside = (quotes - np.maximum.accumulate(quotes * is_newline)) & 1 == 0
    brackets = (kinds >= _OPEN) & outside
    return places[brackets], kinds[brackets] == _OPEN, places[is_newline]
