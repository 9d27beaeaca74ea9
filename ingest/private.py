"""Takes email addresses, phone numbers and IP addresses out of what is kept of a rejected message or row.

It works on bytes, because such a payload may be cut short, or no text at all.
"""

import re
from collections.abc import Collection

REMOVED = b"[removed]"

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PRIVATE_WORD = re.compile(r"(e?mail|(tele)?phone|tel|mobile|msisdn|ip|ipv)(s|number|addr|address|addresses)?")
_ADDRESS = re.compile(
    rb"(?<![\w.+%-])[\w.+%\x80-\xff-]{1,64}(?:@|\\u0040|%40)[\w\x80-\xff.-]+"
    rb"|(?<![\d.])(?:\d{1,3}\.){3}\d{1,3}"
    rb"|(?<![\w:])(?:(?:[0-9a-f]{1,4}:){4,7}[0-9a-f]{1,4}|(?:[0-9a-f]{1,4}(?::[0-9a-f]{1,4}){0,6})?::[0-9a-f][0-9a-f:.]*)"
    rb"|(?<![\w+])\+\d(?:[ ().-]{0,2}\d){6,14}"
    rb"|(?<![\w.-])(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}(?!\d)",
    re.IGNORECASE,
)
_STRING = rb'"(?:[^"\\]|\\.)*+"?'
_MEMBER = re.compile(
    rb'"(?P<name>[^"\\]{1,80})"\s*:\s*(?P<value>%b|[+\d][\d.]*|\[[^\[\]{}]*+(?:\]|\Z))?|%b' % (_STRING, _STRING)
)


def is_private(name: str) -> bool:
    """Whether a field or column is named like one that holds such things: email, phoneNumber, last_sign_in_ip."""
    return any(_PRIVATE_WORD.fullmatch(word.lower()) for word in _WORD.findall(name))


def without_addresses(text: bytes) -> bytes:
    return _ADDRESS.sub(REMOVED, text)


def scrubbed_json(message: bytes, stored: Collection[str]) -> bytes:
    """The `stored` fields stay whole: a replay must store the same ids and text as if nothing had been wrong."""
    pieces, end = [], 0
    for member in _MEMBER.finditer(message):
        if member["value"] is not None:
            name = member["name"].decode(errors="replace")
            if name in stored or is_private(name):
                value = member["value"] if name in stored else b'"%b"' % REMOVED
                pieces += [without_addresses(message[end : member.start("value")]), value]
                end = member.end()
    return b"".join([*pieces, without_addresses(message[end:])])
