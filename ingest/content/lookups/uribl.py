"""Look up domains in URIBL, a list of those that spam links to, over DNS."""

import re
from ipaddress import IPv4Address, ip_address
from urllib.parse import urlsplit

import dns.exception
import dns.resolver

from graphstore.runtime.errors import EnwalkError, Unavailable, UsageError
from ingest.content import urls
from ingest.content.lookups.reputation import Answer

_REFUSED, _BLACK = 1, 2
"""These are bits of an answer's last number.

The grey and red lists, 4 and 8, hold genuine domains too, and do not count.
"""
_NAME = re.compile(r"(?:[a-z0-9_-]{1,63}\.)+[a-z][a-z0-9-]{0,62}")
_MAX_NAME_LENGTH = 253


class Uribl:
    """Asks for the address of a name under URIBL's zone, which exists only if the name is listed."""

    name = "URIBL"
    keys_per_request = 1
    limits_caching = False

    def __init__(self, zone: str, resolver: str | None = None, timeout: float = 5) -> None:
        self._zone = zone.strip(".").lower()
        if not _NAME.fullmatch(self._zone):
            raise UsageError("uribl_zone must be a DNS name such as multi.uribl.com.")
        try:
            self._resolver = dns.resolver.Resolver(configure=resolver is None)
            if resolver is not None:
                parts = urlsplit(f"//{resolver}")
                self._resolver.port = parts.port or 53
                self._resolver.nameservers = [str(ip_address(parts.hostname or ""))]
        except (ValueError, dns.exception.DNSException) as error:
            raise UsageError(
                "uribl_resolver must be an IP address such as 127.0.0.1, [::1] or 10.0.0.2:5353."
            ) from error
        self._resolver.lifetime = timeout

    def keys(self, url: str) -> list[str]:
        """Return a link's registered domain or its public IPv4 address, if it has one."""
        host = urls.canonical(url).host
        if urls.is_address(host):
            return [host] if not host.startswith("[") and IPv4Address(host).is_global else []
        domain = urls.registered_domain(host) or ""
        return [domain] if _NAME.fullmatch(domain) and len(domain) + len(self._zone) < _MAX_NAME_LENGTH else []

    def ask(self, keys: list[str]) -> Answer:
        """Look up the one key. An IP address is asked for with its numbers reversed."""
        (key,) = keys
        name = ".".join(reversed(key.split("."))) if urls.is_address(key) else key
        try:
            answer = self._resolver.resolve(f"{name}.{self._zone}.", "A", search=False)
        except (dns.resolver.NXDOMAIN, dns.resolver.NoAnswer):
            return Answer(set())
        except (dns.exception.DNSException, OSError) as error:
            raise Unavailable(f"URIBL gave no answer ({type(error).__name__}).") from error
        codes = [IPv4Address(record.to_text()).packed for record in answer]
        if any(code[:3] != b"\x7f\0\0" for code in codes):
            raise EnwalkError(
                "The resolver gives answers of its own in place of URIBL's: name another in uribl_resolver."
            )
        if any(code[3] & _REFUSED for code in codes):
            raise EnwalkError(
                "URIBL refuses this resolver, as it does public and busy ones: name your own in uribl_resolver."
            )
        return Answer({key} if any(code[3] & _BLACK for code in codes) else set())
