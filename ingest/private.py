"""Takes email addresses, phone numbers and IP addresses out of what is kept of a rejected message or row."""

import re
from collections.abc import Collection

import msgspec

from ingest.jsonl import UNDECODABLE

REMOVED = "[removed]"

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PRIVATE_WORD = re.compile(r"(e?mail|(tele)?phone|tel|mobile|msisdn|ip|ipv)(s|number|addr|address|addresses)?")
_ADDRESS = re.compile(
    r"(?<![\w.+%-])[\w.+%-]++(?:@|\\u0040)[\w.-]*"
    r"|(?<![\d.])(?:\d{1,3}\.){3}\d{1,3}"
    r"|(?<!\w)(?:(?:[0-9a-f]{1,4}:){4,7}[0-9a-f]{1,4}|[0-9a-f]{0,4}(?::[0-9a-f]{1,4}){0,6}::[0-9a-f][0-9a-f:.]*)"
    r"|(?<![\w+])\+[1-9](?:[ ().-]{0,2}\d){8,14}"
    r"|(?<![\w.-])(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}(?!\d)",
    re.IGNORECASE,
)
_MEMBER = re.compile(r'("([^"\\]{1,80})"\s*+:\s*+)("(?:[^"\\]|\\.)*+"?|[+\d][\d.]*|\[[^\[\]{}]*+(?:\]|\Z))')


def is_private(name: str) -> bool:
    """Whether a field or column is named like one that holds such things: email, phoneNumber, last_sign_in_ip."""
    return any(_PRIVATE_WORD.fullmatch(word.lower()) for word in _WORD.findall(name))


def without_addresses(text: str) -> str:
    return _ADDRESS.sub(REMOVED, text)


def scrubbed(message: bytes, stored: Collection[str] = ()) -> bytes:
    """In sound JSON the `stored` fields stay whole, so that a replay stores the ids and the text that were sent."""
    try:
        value = msgspec.json.decode(message)
        clean = _cleaned(value, stored)
        return message if clean == value else msgspec.json.encode(clean)
    except UNDECODABLE:
        text = message.decode(errors="surrogateescape")
        text = _MEMBER.sub(lambda pair: f'{pair[1]}"{REMOVED}"' if is_private(pair[2]) else pair[0], text)
        return without_addresses(text).encode(errors="surrogateescape")


def scrubbed_cells(cells: list[str], titles: list[str]) -> list[str]:
    """Of a broken row, in which a private cell may have slipped by as many places as there are too many or too few."""
    surplus = len(cells) - len(titles)
    places = [at for at, title in enumerate(titles) if is_private(title)]
    suspect = {near for at in places for near in range(at + min(0, surplus), at + max(0, surplus) + 1)}
    return [
        re.sub('[^"]+', REMOVED, cell) if at in suspect else without_addresses(cell) for at, cell in enumerate(cells)
    ]


def _cleaned(value: object, stored: Collection[str], name: str = "") -> object:
    if name not in stored and is_private(name) and value is not None and not isinstance(value, bool):
        return REMOVED
    if isinstance(value, dict):
        return {without_addresses(key): _cleaned(inner, stored, key) for key, inner in value.items()}
    if isinstance(value, list):
        return [_cleaned(inner, stored, name) for inner in value]
    if not isinstance(value, str) or name in stored:
        return value
    return scrubbed(value.encode(), stored).decode() if value.startswith("{") else without_addresses(value)
