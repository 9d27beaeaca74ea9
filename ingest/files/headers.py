"""Find the header of a table, and decide which column holds which field.

A *field* is one of enwalk's names, such as `account`. A *title* is what a header calls a column, such as `User ID`.
A *shape* is a kind of table, known by the fields that its header must have.
"""

import csv
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from ingest.files.lines import Block

_SEPARATORS = ",;\t| "
_WORD_BREAKS = re.compile(r"[\s_.-]+")


@dataclass(frozen=True)
class Shape:
    """A shape is a kind of table, which is recognised by the fields in its header."""

    name: str
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    on_request: tuple[str, ...] = ()
    """The fields that are read only if the user maps a column to them."""
    aliases: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For each field, its other titles from the likeliest down, in lower case and without spaces or punctuation."""
    conflicts: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For an alias, the titles beside which it means something else."""


@dataclass(frozen=True)
class Header:
    """A header holds a table's titles, how its lines are split, and the shape that it is read as."""

    titles: list[str]
    line: int = 0
    """The number of the line above the first row."""
    text: str | None = None
    """The header line, which a reject stores with its row, or None if a row means nothing by itself."""
    separator: str = ","
    shape: Shape = field(default=Shape("", ()))
    mapped: Mapping[str, int] = field(default_factory=dict)
    """The position of each column that the user or the format has mapped to a field."""
    quoted: bool = True
    """False if quotation marks are text like any other."""

    @cached_property
    def lower_titles(self) -> list[str]:
        """Return the titles in lower case, which is how they are compared."""
        return [title.lower() for title in self.titles]

    @cached_property
    def columns(self) -> Mapping[str, int]:
        """Return the position of each field's column: the mapped one, or else one with its name, or else an alias."""
        shape, names = self.shape, (*self.shape.required, *self.shape.optional)
        mapped = {name: at for name, at in self.mapped.items() if name in (*names, *shape.on_request)}
        named = {name: self.lower_titles.index(name) for name in names if name in self.lower_titles}
        columns = {name: at for name, at in named.items() if at not in mapped.values()} | mapped
        words = [_WORD_BREAKS.sub("", title) for title in self.lower_titles]
        for name in names:
            for alias in filter(words.__contains__, shape.aliases.get(name, ())):
                if words.index(alias) not in columns.values() and set(words).isdisjoint(shape.conflicts.get(alias, ())):
                    columns.setdefault(name, words.index(alias))
        return columns

    @property
    def ignored(self) -> list[str]:
        """Return the titles of the columns that are not read. Empty titles at the end are only spare separators."""
        return [
            title or f"number {at + 1} (no title)"
            for at, title in enumerate(self.titles)
            if at not in self.columns.values() and (title or any(self.titles[at:]))
        ]

    @property
    def names(self) -> dict[str, str]:
        """Return the title, in lower case, of each field that is read."""
        return {name: self.lower_titles[at] for name, at in self.columns.items()}

    def match(self, shapes: Iterable[Shape], mapping: Mapping[str, str] | None = None) -> "Header | None":
        """Return this header with the first shape whose required fields it has. `mapping` gives titles for fields."""
        titles = self.lower_titles
        mapped = {name: titles.index(its.lower()) for name, its in (mapping or {}).items() if its.lower() in titles}
        # Words between spaces are more likely a heading than a header, unless each of them is a column that is read.
        may_be_heading = self.separator == " " and not "".join(titles).isdigit()
        for shape in shapes:
            header = replace(self, shape=shape, mapped=mapped)
            is_heading = may_be_heading and len(set(header.columns.values())) < len(titles)
            if header.columns.keys() >= set(shape.required) and not is_heading:
                return header
        return None


def find_header(block: Block, shapes: Iterable[Shape], mapping: Mapping[str, str] | None = None) -> Header | None:
    """Return the first of a block's opening lines that is the header of one of the shapes. See `Header.match`."""
    for number, text in block.opening_lines():
        for separator in _SEPARATORS:
            if header := Header(_split_cells(text, separator), number, text, separator).match(shapes, mapping):
                return header
    return None


def number_columns(block: Block) -> tuple[Header, list[list[str]]]:
    """Return the titles 1, 2, … for a table that has no header, and the cells of its first rows below any comments."""
    opening = block.opening_lines()
    lines = [(number, text) for number, text in opening if not text.startswith(("#", "%"))] or opening
    separator = next((sign for sign in "\t;,|" if all(sign in text for _, text in lines[:2])), " ")
    rows = [_split_cells(text, separator) for _, text in lines]
    titles = [str(number) for number in range(1, len(rows[0]) + 1)]
    return Header(titles, lines[0][0] - 1, separator.join(titles), separator), rows


def find_number_pairs(block: Block) -> Header | None:
    """Return a numbered header if the lines have two ids and perhaps a weight, as published edge lists do."""
    header, (cells, *_) = number_columns(block)
    return header if len(cells) in (2, 3) and cells[0].isdigit() and cells[1].isdigit() else None


def _split_cells(text: str, separator: str) -> list[str]:
    """Split one line leniently into its cells, without the spaces around them."""
    return [cell.strip() for cell in next(csv.reader([text.strip(" ")], delimiter=separator, skipinitialspace=True))]
