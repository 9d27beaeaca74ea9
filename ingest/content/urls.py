"""One spelling for all the ways to write a link: the canonical form that Safe Browsing specifies."""

import re
import socket
from contextlib import suppress
from functools import cache
from ipaddress import IPv6Address, ip_network
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import quote, unquote_to_bytes

import idna

if TYPE_CHECKING:
    from publicsuffixlist import PublicSuffixList

_LONGEST = 2_048
"""Of a host, a path or a query, only so many characters count."""
_LONGEST_LABEL = 63

_PLAIN = re.compile(r"(?:https?://)?((?:[a-z0-9_-]+\.)+[a-z]+)((?:/[\w~-][\w.~-]*)*/?)(\?[\w=&.~-]*)?", re.ASCII)
_PARTS = re.compile(r"(?:[a-z][a-z0-9+.-]*://+)?([^/\\?#]*)([^?#]*)(\?[^#]*)?", re.IGNORECASE)
_NUMERIC = re.compile(r"(?:0x[0-9a-f]+|[0-9]+)(?:\.(?:0x[0-9a-f]+|[0-9]+)){0,3}")
_BYTE = "(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
_ADDRESS = re.compile(rf"{_BYTE}(?:\.{_BYTE}){{3}}|\[[0-9a-f:]+\]")
_UNESCAPED = "".join(chr(code) for code in range(33, 127) if chr(code) not in "#%")
_NAT64 = ip_network("64:ff9b::/96")


class Url(NamedTuple):
    """In ASCII, and without scheme, user, port or fragment."""

    host: str
    path: str
    """Starts with a slash."""
    query: str
    """With its question mark, or empty."""


def canonical(url: str) -> Url:
    """Any text gives some answer. Backslashes and users' names are read as a browser reads them."""
    if len(url) <= _LONGEST and (plain := _PLAIN.fullmatch(url)):
        return Url(plain[1], plain[2] or "/", plain[3] or "")
    parts = _PARTS.match(re.sub(r"[\t\r\n]", "", url).strip(" "))
    assert parts  # every piece of the pattern is optional
    host = re.sub(r":[0-9]*$", "", parts[1].rpartition("@")[2])
    return Url(_host(host[-_LONGEST:]), _path(parts[2][:_LONGEST]), _escaped(_unescaped((parts[3] or "")[:_LONGEST])))


def is_address(host: str) -> bool:
    """Whether a canonical host is an IP address."""
    return bool(_ADDRESS.fullmatch(host))


def registered(host: str) -> str | None:
    """The domain that one owner holds, by the public suffix list: example.co.uk or ann.github.io."""
    return None if is_address(host) else _suffixes().privatesuffix(host)


@cache
def _suffixes() -> "PublicSuffixList":
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList()


def _host(written: str) -> str:
    raw = _unescaped(written).lower()
    if not raw.isascii():
        with suppress(UnicodeError):  # no browser would go there either
            raw = b".".join(map(_in_ascii, idna.uts46_remap(raw.decode(), std3_rules=False).split(".")))
    host = _escaped(b".".join(filter(None, raw.split(b"."))))
    with suppress(OSError, ValueError):
        if _NUMERIC.fullmatch(host):
            return socket.inet_ntoa(socket.inet_aton(host))
        if host.startswith("[") and host.endswith("]"):
            address = IPv6Address(host[1:-1])
            return socket.inet_ntoa(address.packed[-4:]) if address.ipv4_mapped or address in _NAT64 else f"[{address}]"
    return host


def _in_ascii(label: str) -> bytes:
    """Unlike IDNA itself, this takes the emoji and underscores that browsers do. An overlong label is not worth the time."""
    return label.encode() if label.isascii() or len(label) > _LONGEST_LABEL else b"xn--" + label.encode("punycode")


def _path(written: str) -> str:
    steps, kept = _escaped(_unescaped(written.replace("\\", "/"))).split("/"), list[str]()
    for step in steps:
        if step == "..":
            del kept[-1:]
        elif step not in ("", "."):
            kept.append(step)
    return "/" + "/".join([*kept, ""] if steps[-1] in ("", ".", "..") else kept)


def _unescaped(text: str) -> bytes:
    raw = text.encode(errors="replace")
    while (once := unquote_to_bytes(raw)) != raw:
        raw = once
    return raw


def _escaped(raw: bytes) -> str:
    return quote(raw, _UNESCAPED)
