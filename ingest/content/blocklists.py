"""Lists of bad domains and URLs, as their publishers write them."""

import csv
import logging
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from graphstore.runtime.errors import EnwalkError
from ingest.content import urls

log = logging.getLogger("enwalk.lists")

_DOMAIN = re.compile(r"(?:[a-z0-9_-]+\.)+[a-z][a-z0-9-]+")
_COMMON = re.compile(rf"(?:(?:0\.0\.0\.0|127\.0\.0\.1)\s+)?(?!www\.|localhost\.)({_DOMAIN.pattern})")
_COMMENT = re.compile(r"(?:^|\s)(?:[#!;]|//).*|^\[adblock.*", re.IGNORECASE)
_NOWHERE = re.compile(r"0|0\.0\.0\.0|127\.[0-9.]+|255\.255\.255\.255|[0-9a-f]*:[0-9a-f]*:[0-9a-f:]*(?:%\w+)?")
"""The addresses that a hosts file gives to the names that it blocks, and to its own."""
_ADBLOCK = re.compile(r"\|\|([^\s^$*]+)\^?(?:\$(?:all|doc|document|important))?")
_RANGE = re.compile(r"[0-9.]+/[0-9]{1,2}")
_DEFANGED = re.compile(r"\[([.:])\]")
_LINK = re.compile(r"[a-z]+://|[^\s,;|/\"]+/", re.IGNORECASE)
_SEPARATOR = re.compile(r"[,;\t|]")
_COLUMNS = ("url", "link", "domain", "host", "hostname")
_PIECES = re.compile(r"[/?&]|$")


@dataclass(frozen=True)
class Blocklist:
    """An entry covers its subdomains that have the same owner. A URL covers what lies under its path, in any scheme."""

    entries: frozenset[str] = frozenset()
    """A domain; or a host without its www, a slash, and a path without its last slash. With no path, it is that one site."""

    @classmethod
    def of(cls, lines: Iterable[str], name: str = "The blocklist") -> Self:
        """Domains or URLs one to a line, a hosts file, Adblock's rules for whole domains, or a table."""
        entries, odd = set[str](), list[int]()
        for number, listed in _by_line(lines, name):
            entries.update(listed)
            if not listed:
                odd.append(number)
        if odd and not entries:
            raise EnwalkError(f"{name} is no blocklist: line {odd[0]} has no domain or URL, nor has any other.")
        if odd:
            log.warning("%s has no domain or URL on %d of its lines, such as line %d.", name, len(odd), odd[0])
        return cls(frozenset(entries))

    def __contains__(self, url: str) -> bool:
        host, path, query = urls.canonical(url)
        if host.removeprefix("www.") + "/" in self.entries:
            return True
        parent = host
        while parent:
            listed = parent in self.entries or (parent in self._sites and self._lists(parent, _page(path, query)))
            # A listing of co.uk or github.io says nothing of the strangers under it.
            if listed and (host in (parent, f"www.{parent}") or len(parent) >= len(urls.registered(host) or host)):
                return True
            parent = parent.partition(".")[2]
        return False

    def _lists(self, site: str, page: str) -> bool:
        return any(f"{site}/{page[: cut.start()]}" in self.entries for cut in _PIECES.finditer(page) if cut.start())

    @cached_property
    def _sites(self) -> frozenset[str]:
        return frozenset(entry.partition("/")[0] for entry in self.entries if "/" in entry)


def entry(written: str) -> str | None:
    """A domain or a URL as a Blocklist holds it, or None if it is neither."""
    written = _DEFANGED.sub(r"\1", written).removeprefix("*.")
    host, path, query = urls.canonical(written)
    is_link = "/" in written
    # Outside a link, a number is no address in disguise, and a mailbox or a rule about a site is no listing of it.
    if not _DOMAIN.fullmatch(host) and not (urls.is_address(host) and (is_link or written.startswith(host))):
        return None
    if _RANGE.fullmatch(written) or (not is_link and (re.search("[@#?]", written) or _NOWHERE.fullmatch(host))):
        return None
    page = _page(path, query)
    return f"{host.removeprefix('www.')}/{page}" if page or host.startswith("www.") else host


def _page(path: str, query: str) -> str:
    return path.strip("/") + query.rstrip("/?")


def _by_line(lines: Iterable[str], name: str) -> Iterator[tuple[int, list[str]]]:
    """The entries of each line that should have some."""
    column: tuple[str, int] | None = None
    begun = False
    for number, line in enumerate(lines, 1):
        if not column and (common := _COMMON.fullmatch(line)):
            begun = True
            yield number, [common[1]]
            continue
        if not (words := _COMMENT.sub("", line).split()) or not line.strip(' \t,;|"'):
            continue
        if not begun and words[0].startswith("<"):
            raise EnwalkError(f"{name} is a web page, and no blocklist: its download may have failed.")
        if _NOWHERE.fullmatch(words[0]):
            found = [each for word in words[1:] if not word.startswith("localhost") and (each := entry(word))]
            if not found:
                continue
        elif rule := _ADBLOCK.fullmatch(words[0]):
            found = _first([rule[1]])
        elif column:
            found = _first(_cells(line, column[0])[column[1] :][:1])
        elif (separator := _SEPARATOR.search(line)) and not _LINK.match(words[0]) and not entry(words[0]):
            cells = _cells(line, separator[0])
            found, names = _first(cells), [cell.lower() for cell in cells]
            if not found and not begun and (named := [names.index(each) for each in _COLUMNS if each in names]):
                column = separator[0], named[0]
                continue
        elif not (found := _first([words[0].strip('"')])) and not begun and words[0].strip('"').lower() in _COLUMNS:
            continue
        begun = begun or bool(found)
        yield number, found


def _cells(line: str, separator: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except csv.Error:
        return []


def _first(cells: list[str]) -> list[str]:
    return next(([found] for cell in cells if (found := entry(cell))), [])
