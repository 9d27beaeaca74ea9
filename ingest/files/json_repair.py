"""Mends what common writers put into JSON although the standard, or UTF-8, has no place for it.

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

# The first two alternatives step over an escaped backslash and a whole pair.
_HALF_A_PAIR = re.compile(rb"\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(\\u[dD][89a-fA-F][0-9a-fA-F]{2})")
_NOT_A_NUMBER = re.compile(rb'"(?:[^"\\]|\\.)*+"?|\b(NaN)\b')


def repaired(message: bytes) -> bytes:
    """Return the message with U+FFFD for each half of a surrogate pair, null for NaN, and no byte order mark."""
    message = _HALF_A_PAIR.sub(lambda found: rb"\ufffd" if found[1] else found[0], message.removeprefix(BOM_UTF8))
    if b"NaN" in message:
        message = _NOT_A_NUMBER.sub(lambda found: b"null" if found[1] else found[0], message)
    return message


def decoded(decode: Callable[[bytes], Value], message: bytes) -> Value:
    """Call `decode` on the message, and again on the repaired message if it is not sound JSON as it stands."""
    try:
        return decode(message)
    except msgspec.DecodeError as error:
        if isinstance(error, msgspec.ValidationError) or (mended := repaired(message)) == message:
            raise
    return decode(mended)
