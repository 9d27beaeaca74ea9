"""Remove email addresses, phone numbers, IP addresses and credentials from a reject before it is stored."""

import re
from collections.abc import Collection

import msgspec

from ingest.files.json_repair import UNDECODABLE

_REMOVED = "[removed]"

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PRIVATE_WORD = re.compile(
    r"(e?mail|(tele)?phone|tel|mobile|msisdn|ip|ipv)(s|number|addr|address|addresses)?"
    r"|pass|pwd|pw|auth|oauth|session|otp|totp|pin|csrf|xsrf|signature"
)
_SECRET = (
    r"token|passw(?:or)?d|passphrase|passcode|secret|credential|cookie|authori[sz]ation|bearer|jwt"
    r"|(?:api|access|private|auth|signing|license|consumer|client|encryption)[ _-]?key|session[ _-]?(?:id|key)"
)
_SECRET_NAME = re.compile(_SECRET, re.IGNORECASE)
_SECRET_VALUE = re.compile(
    # A secret stands after its name in a URL, a header or a log line, after "Bearer", or before a host. Or it is a JWT.
    rf"""((?:{_SECRET}|\bpwd)s?\\?['"]?\s{{0,9}}(?:=>?|:)\s{{0,9}}(?!"?\[removed))"""
    r"""(?:\\?"[^"]*+"?|'[^']*+'?|(?:(?:bearer|basic|token) )?[^\s&'",;{}\[\]]++)"""
    r"|(\bbearer )[\w.~+/=-]++|(://)[^\s/@:\"]{0,200}+:[^\s/@\"]{1,200}+(?=@|$)|(?<![\w-])eyJ[\w-]++\.[\w.-]++",
    re.IGNORECASE,
)
_ADDRESS = re.compile(
    r"(?<![\w.+%-])[\w.+%-]++(?:@|\\u0040)[\w.-]*"
    r"|(?<![\d.])(?:\d{1,3}\.){3}\d{1,3}"
    r"|(?<!\w)(?:(?:[0-9a-f]{1,4}:){4,7}[0-9a-f]{1,4}|[0-9a-f]{0,4}(?::[0-9a-f]{1,4}){0,6}::[0-9a-f][0-9a-f:.]*)"
    r"|(?<![\w+])\+[1-9](?:[ ().-]{0,2}\d){8,14}"
    r"|(?<![\w.-])(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}(?!\d)",
    re.IGNORECASE,
)
_MEMBER = re.compile(r'("([^"\\]{1,80})"\s*+:\s*+)("(?:[^"\\]|\\.)*+"?|[+\d][\d.]*)')
_OBJECT_MEMBER = re.compile(r'("([^"\\]{1,80})"\s*+:\s*+)(?=[{\[])')
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|[{}\[\]]')


def _is_private(name: str) -> bool:
    """Tell whether a field or column is named like one with private data, such as last_sign_in_ip or accessToken."""
    words = [word.lower() for word in _WORD.findall(name)]
    return bool(_SECRET_NAME.search(name)) or any(map(_PRIVATE_WORD.fullmatch, words))


def scrub_text(text: str) -> str:
    """Return the text without whatever looks like a private address or a credential."""
    return _ADDRESS.sub(_REMOVED, _SECRET_VALUE.sub(rf"\1\2\3{_REMOVED}", text))


def scrub_message(message: bytes, stored: Collection[str] = ()) -> bytes:
    """Return a message without private data.

    In valid JSON the `stored` fields stay as they are, for a replay to store.
    """
    try:
        value = msgspec.json.decode(message)
        clean = _scrub_value(value, stored)
        return message if clean == value else msgspec.json.encode(clean)
    except UNDECODABLE:
        text = _scrub_private_objects(message.decode(errors="surrogateescape"))
        text = _MEMBER.sub(lambda pair: f'{pair[1]}"{_REMOVED}"' if _is_private(pair[2]) else pair[0], text)
        return scrub_text(text).encode(errors="surrogateescape")


def scrub_cells(cells: list[str], titles: list[str]) -> list[str]:
    """Scrub the cells of a broken row, where a private cell may be shifted by the number of extra or missing cells."""
    surplus = len(cells) - len(titles)
    private = [at for at, title in enumerate(titles) if _is_private(title)]
    suspect = {near for at in private for near in range(at + min(0, surplus), at + max(0, surplus) + 1)}
    return [re.sub('[^"]+', _REMOVED, cell) if at in suspect else scrub_text(cell) for at, cell in enumerate(cells)]


def _scrub_private_objects(text: str) -> str:
    """In broken JSON, remove each object or list that has a private name, up to its closing bracket or the end."""
    pieces, at = [], 0
    while member := _OBJECT_MEMBER.search(text, at):
        pieces.append(text[at : member.end()])
        at = member.end()
        if _is_private(member[2]):
            pieces.append(f'"{_REMOVED}"')
            depth, at = 0, len(text)
            for token in _STRING_OR_BRACKET.finditer(text, member.end()):
                depth += (token[0] in "{[") - (token[0] in "}]")
                if not depth:
                    at = token.end()
                    break
    return "".join([*pieces, text[at:]])


def _scrub_value(value: object, stored: Collection[str], name: str = "") -> object:
    """Return a decoded JSON value without private data. `name` is the field that holds it."""
    if name not in stored and _is_private(name) and value is not None and not isinstance(value, bool):
        return _REMOVED
    if isinstance(value, dict):
        return {scrub_text(key): _scrub_value(inner, stored, key) for key, inner in value.items()}
    if isinstance(value, list):
        return [_scrub_value(inner, stored, name) for inner in value]
    if not isinstance(value, str) or name in stored:
        return value
    return scrub_message(value.encode(), stored).decode() if value.startswith("{") else scrub_text(value)
