"""Give one spelling to all the ways to write a link: the canonical form that Safe Browsing specifies."""

import posixpath
import re
import socket
from contextlib import suppress
from functools import cache
from ipaddress import IPv6Address, ip_network
from typing import NamedTuple
from urllib.parse import quote, unquote_to_bytes

import idna
from publicsuffixlist import PublicSuffixList

_MAX_LENGTH = 2_048
"""Only this many characters of a host, a path or a query count."""
_MAX_LABEL_LENGTH = 63

_PLAIN = re.compile(r"(?:https?://)?((?:[a-z0-9_-]+\.)+[a-z]+)((?:/[\w~-][\w.~-]*)*/?)(\?[\w=&.~-]*)?", re.ASCII)
"""Most links are canonical already. This pattern splits those without any further work."""
_PARTS = re.compile(r"(?:[a-z][a-z0-9+.-]*://+)?([^/\\?#]*)([^?#]*)(\?[^#]*)?", re.IGNORECASE)
_NUMERIC = re.compile(r"(?:0x[0-9a-f]+|[0-9]+)(?:\.(?:0x[0-9a-f]+|[0-9]+)){0,3}")
_BYTE = "(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
_ADDRESS = re.compile(rf"{_BYTE}(?:\.{_BYTE}){{3}}|\[[0-9a-f:]+\]")
_UNESCAPED = "".join(chr(code) for code in range(33, 127) if chr(code) not in "#%")
_NAT64 = ip_network("64:ff9b::/96")

_public_suffixes = cache(PublicSuffixList)
"""Returns the public suffix list, which is parsed only when it is first needed."""


class Url(NamedTuple):
    """A canonical link is in ASCII, and has no scheme, user, port or fragment."""

    host: str
    path: str
    """Starts with a slash."""
    query: str
    """Starts with a question mark, or is empty."""


def canonical(url: str) -> Url:
    """Return the canonical form of any text as a link. Backslashes and user names are read as a browser reads them."""
    if len(url) <= _MAX_LENGTH and (plain := _PLAIN.fullmatch(url)):
        return Url(plain[1], plain[2] or "/", plain[3] or "")
    parts = _PARTS.match(re.sub(r"[\t\r\n]", "", url).strip(" "))
    assert parts  # Every part of the pattern is optional.
    host = re.sub(r":[0-9]*$", "", parts[1].rpartition("@")[2])
    query = _escape(_unescape((parts[3] or "")[:_MAX_LENGTH]))
    return Url(_canonical_host(host[-_MAX_LENGTH:]), _canonical_path(parts[2][:_MAX_LENGTH]), query)


def is_address(host: str) -> bool:
    """Return whether a canonical host is an IP address."""
    return bool(_ADDRESS.fullmatch(host))


def registered_domain(host: str) -> str | None:
    """Return the part of a host that one owner holds, such as example.co.uk or ann.github.io, or None."""
    return None if is_address(host) else _public_suffixes().privatesuffix(host)


def _canonical_host(text: str) -> str:
    """Return a host in lower-case ASCII. An IP address in any notation gets its usual one."""
    raw = _unescape(text).lower()
    if not raw.isascii():
        with suppress(UnicodeError):  # No browser would accept such a name either.
            raw = b".".join(map(_punycode, idna.uts46_remap(raw.decode(), std3_rules=False).split(".")))
    host = _escape(b".".join(filter(None, raw.split(b"."))))
    with suppress(OSError, ValueError):
        if _NUMERIC.fullmatch(host):
            return socket.inet_ntoa(socket.inet_aton(host))
        if host.startswith("[") and host.endswith("]"):
            address = IPv6Address(host[1:-1])
            return socket.inet_ntoa(address.packed[-4:]) if address.ipv4_mapped or address in _NAT64 else f"[{address}]"
    return host


def _punycode(label: str) -> bytes:
    """Return one label of a domain name in ASCII. An overlong label is left as it is, since encoding it is slow.

    Unlike IDNA itself, this accepts the emoji and underscores that browsers do.
    """
    return label.encode() if label.isascii() or len(label) > _MAX_LABEL_LENGTH else b"xn--" + label.encode("punycode")


def _canonical_path(text: str) -> str:
    """Return a path with its "." and ".." resolved, and without repeated slashes."""
    path = _escape(_unescape(text.replace("\\", "/")))
    resolved = posixpath.normpath("/" + path.lstrip("/"))
    return posixpath.join(resolved, "") if posixpath.basename(path) in ("", ".", "..") else resolved


def _unescape(text: str) -> bytes:
    """Decode percent escapes again and again, until none is left."""
    raw = text.encode(errors="replace")
    while (decoded := unquote_to_bytes(raw)) != raw:
        raw = decoded
    return raw


def _escape(raw: bytes) -> str:
    """Escape control characters, spaces, "#", "%" and all bytes outside ASCII."""
    return quote(raw, _UNESCAPED)
