"""Read lists of bad domains and URLs as their publishers write them, and match links against them."""

import csv
import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from graphstore.runtime.errors import EnwalkError
from ingest.content import urls

log = logging.getLogger("enwalk.lists")

_DOMAIN = re.compile(r"(?:[a-z0-9_-]+\.)+[a-z][a-z0-9-]+")
_PLAIN_LINE = re.compile(rf"(?:(?:0\.0\.0\.0|127\.0\.0\.1)\s+)?(?!www\.|localhost\.)({_DOMAIN.pattern})")
"""Most lines are a bare domain, or one in a hosts file. This pattern reads those without any further parsing."""
_COMMENT = re.compile(r"(?:^|\s)(?:[#!;]|//).*|^\[adblock.*", re.IGNORECASE)
_SINK_ADDRESS = re.compile(r"0|0\.0\.0\.0|127\.[0-9.]+|255\.255\.255\.255|[0-9a-f]*:[0-9a-f]*:[0-9a-f:]*(?:%\w+)?")
"""The addresses that a hosts file gives to the names that it blocks, and to its own."""
_ADBLOCK = re.compile(r"\|\|([^\s^$*]+)\^?(?:\$(?:all|doc|document|important))?")
_IP_RANGE = re.compile(r"[0-9.]+/[0-9]{1,2}")
_DEFANGED = re.compile(r"\[([.:])\]")
_LINK = re.compile(r"[a-z]+://|[^\s,;|/\"]+/", re.IGNORECASE)
_SEPARATOR = re.compile(r"[,;\t|]")
_COLUMNS = ("url", "link", "domain", "host", "hostname")
_PAGE_BOUNDARY = re.compile(r"[/?&]|$")


@dataclass(frozen=True)
class Blocklist:
    """A blocklist is a set of domains and URLs. `url in blocklist` says whether one of them covers a link.

    An entry covers its subdomains that have the same owner. A URL covers what lies under its path, in any scheme.
    """

    entries: frozenset[str] = frozenset()
    """Each is a domain, or `host/page` with neither the host's "www." nor the page's last slash.

    With an empty page, an entry covers only that host and its "www." name.
    """

    @classmethod
    def parse(cls, lines: Iterable[str], name: str = "The blocklist") -> Self:
        """Parse domains or URLs one to a line, a hosts file, Adblock's rules for whole domains, or a table."""
        entries, skipped = _parse_lines(lines, name)
        if skipped and not entries:
            raise EnwalkError(f"{name} is no blocklist: line {skipped[0]} has no domain or URL, nor has any other.")
        if skipped:
            log.warning("%s has no domain or URL on %d of its lines, such as line %d.", name, len(skipped), skipped[0])
        return cls(frozenset(entries))

    def __contains__(self, url: str) -> bool:
        host, path, query = urls.canonical(url)
        if host.removeprefix("www.") + "/" in self.entries:
            return True
        parent = host
        while parent:
            if parent in self.entries or (parent in self._sites and self._covers_page(parent, _page(path, query))):
                # A listing of co.uk or github.io says nothing about the other owners' domains under it.
                is_same_site = host in (parent, f"www.{parent}")
                if is_same_site or len(parent) >= len(urls.registered_domain(host) or host):
                    return True
            parent = parent.partition(".")[2]
        return False

    def _covers_page(self, site: str, page: str) -> bool:
        """Return whether this page of a site is listed, or a page above it."""
        ends = (boundary.start() for boundary in _PAGE_BOUNDARY.finditer(page))
        return any(f"{site}/{page[:end]}" in self.entries for end in ends if end)

    @cached_property
    def _sites(self) -> frozenset[str]:
        """Return the hosts that have a listed page."""
        return frozenset(entry.partition("/")[0] for entry in self.entries if "/" in entry)


def parse_entry(text: str) -> str | None:
    """Return a domain or a URL in the form that a `Blocklist` holds, or None if the text is neither."""
    text = _DEFANGED.sub(r"\1", text).removeprefix("*.")
    host, path, query = urls.canonical(text)
    is_link = "/" in text
    # Outside a link, a bare number is not read as an IP address, and an email address or an Adblock rule lists no site.
    if not _DOMAIN.fullmatch(host) and not (urls.is_address(host) and (is_link or text.startswith(host))):
        return None
    if _IP_RANGE.fullmatch(text) or (not is_link and (re.search("[@#?]", text) or _SINK_ADDRESS.fullmatch(host))):
        return None
    page = _page(path, query)
    return f"{host.removeprefix('www.')}/{page}" if page or host.startswith("www.") else host


def _page(path: str, query: str) -> str:
    """Return a link's path and query as an entry spells them."""
    return path.strip("/") + query.rstrip("/?")


def _parse_lines(lines: Iterable[str], name: str) -> tuple[set[str], list[int]]:
    """Return a file's entries, and the numbers of the lines that have none and are not blank, a comment or a header.

    Each line's format is recognised by itself, but once a header has named a column, entries are taken from that one.
    """
    entries, skipped = set[str](), list[int]()
    column: tuple[str, int] | None = None  # It holds a table's separator, and the index of its column of entries.
    for number, line in enumerate(lines, 1):
        if not column and (plain := _PLAIN_LINE.fullmatch(line)):
            entries.add(plain[1])
            continue
        if not (words := _COMMENT.sub("", line).split()) or not line.strip(' \t,;|"'):
            continue
        if not entries and words[0].startswith("<"):
            raise EnwalkError(f"{name} is a web page, and no blocklist: its download may have failed.")
        if _SINK_ADDRESS.fullmatch(words[0]):
            entries.update(filter(None, (parse_entry(word) for word in words[1:] if not word.startswith("localhost"))))
            continue
        if rule := _ADBLOCK.fullmatch(words[0]):
            cells = [rule[1]]
        elif column:
            cells = _cells(line, column[0])[column[1] : column[1] + 1]
        elif (separator := _SEPARATOR.search(line)) and not _LINK.match(words[0]) and not parse_entry(words[0]):
            cells = _cells(line, separator[0])
            headings = [] if entries or any(map(parse_entry, cells)) else [cell.lower() for cell in cells]
            if known := [headings.index(heading) for heading in _COLUMNS if heading in headings]:
                column = separator[0], known[0]
                continue
        else:
            cells = [words[0].strip('"')]
            if not entries and cells[0].lower() in _COLUMNS:
                continue
        if entry := next(filter(None, map(parse_entry, cells)), None):
            entries.add(entry)
        else:
            skipped.append(number)
    return entries, skipped


def _cells(line: str, separator: str) -> list[str]:
    """Return the cells of a table's row, or none if the row is malformed."""
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except csv.Error:
        return []
