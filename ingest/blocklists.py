"""Lists of bad domains and URLs."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

_URL = re.compile(r"(?:[a-z][a-z0-9+.-]*://)?(?:[^/?#@]*@)?(?:\*\.|www\.)?([^/?#:]*)(?::\d*)?([^#]*)", re.IGNORECASE)


@dataclass(frozen=True)
class Blocklist:
    """A domain covers its subdomains. A URL covers what lies under its path, whatever the scheme."""

    entries: frozenset[str] = frozenset()

    @classmethod
    def of(cls, lines: Iterable[str]) -> Self:
        """One domain or URL a line, or the lines of a hosts file."""
        entries = set()
        for line in lines:
            words = re.sub(r"(^|\s)[#!;].*", "", line).split()
            for word in words[1:] if words and words[0] in ("0.0.0.0", "127.0.0.1", "::1") else words[:1]:
                host, path = _split(word)
                if "." in host:
                    entries.add(host + path)
        return cls(frozenset(entries))

    def __contains__(self, url: str) -> bool:
        host, path = _split(url)
        domains = (host[dot.end() :] for dot in re.finditer(r"\.", host))
        pages = (host + path[: cut.start()] for cut in re.finditer(r"[/?&]|$", path))
        return not (self.entries.isdisjoint(domains) and self.entries.isdisjoint(pages))


def _split(url: str) -> tuple[str, str]:
    parts = _URL.match(url[:2048])
    assert parts  # every piece of the pattern is optional
    return parts[1].lower().strip("."), parts[2].rstrip("/")
