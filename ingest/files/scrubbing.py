"""Takes email addresses, phone numbers, IP addresses and credentials out of what is kept of a rejected message or row."""

import re
from collections.abc import Collection

import msgspec

from ingest.files.jsonl import UNDECODABLE

REMOVED = "[removed]"

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PRIVATE_WORD = re.compile(r"(e?mail|(tele)?phone|tel|mobile|msisdn|ip|ipv)(s|number|addr|address|addresses)?")
_SECRET = (
    r"token|passw(?:or)?d|passphrase|passcode|secret|credential|cookie|authori[sz]ation|bearer|jwt"
    r"|(?:api|access|private|auth|signing|license|consumer|client|encryption)[ _-]?key|session[ _-]?(?:id|key)"
)
_SECRET_NAME = re.compile(_SECRET, re.IGNORECASE)
_SECRET_WORDS = {"pass", "pwd", "pw", "auth", "oauth", "session", "otp", "totp", "pin", "csrf", "xsrf", "signature"}
_SECRET_VALUE = re.compile(
    # After its name in an address, a header or a log line, after its scheme, before a host, or a JSON Web Token.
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


def is_private(name: str) -> bool:
    """Whether a field or column is named like one that holds such things: email, last_sign_in_ip, accessToken."""
    words = [word.lower() for word in _WORD.findall(name)]
    return bool(_SECRET_NAME.search(name)) or any(
        word in _SECRET_WORDS or _PRIVATE_WORD.fullmatch(word) for word in words
    )


def without_addresses(text: str) -> str:
    """Return the text without whatever looks like a private address or a credential."""
    return _ADDRESS.sub(REMOVED, _SECRET_VALUE.sub(rf"\1\2\3{REMOVED}", text))


def scrubbed(message: bytes, stored: Collection[str] = ()) -> bytes:
    """In sound JSON the `stored` fields stay whole, so that a replay stores the ids and the text that were sent."""
    try:
        value = msgspec.json.decode(message)
        clean = _cleaned(value, stored)
        return message if clean == value else msgspec.json.encode(clean)
    except UNDECODABLE:
        text = _without_private_objects(message.decode(errors="surrogateescape"))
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


def _without_private_objects(text: str) -> str:
    """In broken JSON, remove each object or list that has a private name, up to its closing bracket or the end."""
    kept, at = [], 0
    while member := _OBJECT_MEMBER.search(text, at):
        kept.append(text[at : member.end()])
        at = member.end()
        if is_private(member[2]):
            kept.append(f'"{REMOVED}"')
            depth, at = 0, len(text)
            for token in _STRING_OR_BRACKET.finditer(text, member.end()):
                depth += (token[0] in "{[") - (token[0] in "}]")
                if not depth:
                    at = token.end()
                    break
    return "".join([*kept, text[at:]])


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
