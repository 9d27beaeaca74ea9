"""Repair what common writers put into JSON although the standard, or UTF-8, has no place for it.

JavaScript and Java cut text in the middle of an emoji, and write the half that is left as an escape such as \\ud83d.
Python writes NaN for a missing number. Some Windows programs start each message with a byte order mark.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Callable
from typing import TypeVar

import msgspec

Value = TypeVar("Value")

REPLACEMENT = "\ufffd"
UNDECODABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
"""The errors that decoding a bad message can raise."""

# The first two alternatives step over an escaped backslash and a whole pair.
_LONE_SURROGATE = re.compile(rb"\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(\\u[dD][89a-fA-F][0-9a-fA-F]{2})")
_NAN = re.compile(rb'"(?:[^"\\]|\\.)*+"?|\b(NaN)\b')


def repair(message: bytes) -> bytes:
    """Return the message with U+FFFD for each half of a surrogate pair, null for NaN, and no byte order mark."""
    message = _LONE_SURROGATE.sub(lambda match: rb"\ufffd" if match[1] else match[0], message.removeprefix(BOM_UTF8))
    if b"NaN" in message:
        message = _NAN.sub(lambda match: b"null" if match[1] else match[0], message)
    return message


def decode_with_repair(decode: Callable[..., Value], message: bytes, *arguments: object) -> Value:
    """Return `decode(message, *arguments)`. If the message is not valid JSON, try once more with it repaired."""
    try:
        return decode(message, *arguments)
    except msgspec.DecodeError as error:
        if isinstance(error, msgspec.ValidationError) or (repaired := repair(message)) == message:
            raise
    return decode(repaired, *arguments)


def decode_or_none(decode: Callable[[bytes], Value], message: bytes) -> Value | None:
    """Return a message as `decode_with_repair` does, or None if it cannot be decoded."""
    try:
        return decode_with_repair(decode, message)
    except UNDECODABLE:
        return None
