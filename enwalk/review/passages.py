"""Finds which words of a tweet earned its marks, by running the content checks on short runs of its words."""

import re
from dataclasses import dataclass
from itertools import islice

import polars as pl

from graphstore.batch import Mark
from ingest.content import checks
from ingest.events import FIELDS

_MAX_PHRASE_WORDS = 5
_MAX_WORDS, _MAX_CHARACTERS = 100, 2_000
"""Marks are traced only so far into a text."""


@dataclass(frozen=True)
class Passage:
    """Describes a stretch of a tweet's text, and the marks that it earned."""

    text: str
    marks: list[str]
    """promotional, adult, violent or blocklisted."""


def mark_names(marks: int) -> list[str]:
    """Return the names of the marks in a bit set, leaving out that of a repost."""
    return [str(mark.name).lower() for mark in Mark(marks & ~Mark.REPOST)]


def split(tweets: pl.DataFrame, lists: checks.Lists) -> list[list[Passage]]:
    """Return the whole text of each TWEET row, split into passages where marks begin and end."""
    texts = tweets["text"].fill_null("").to_list()
    spans = ((word.span() for word in islice(re.finditer(r"\S+", text), _MAX_WORDS)) for text in texts)
    words = [[span for span in each if span[1] <= _MAX_CHARACTERS] for each in spans]
    runs = [
        (row, first, first + length)
        for row, marks in enumerate(tweets["marks"])
        if mark_names(marks)
        for length in range(1, _MAX_PHRASE_WORDS + 1)
        for first in range(len(words[row]) - length + 1)
    ]
    phrases = [texts[row][words[row][first][0] : words[row][end - 1][1]] for row, first, end in runs]
    events = pl.DataFrame(schema=FIELDS).clear(len(runs)).with_columns(text=pl.Series(phrases, dtype=pl.String))
    found = dict(zip(runs, checks.check_content(events, lists)["marks"], strict=True))
    earned = [[0] * len(each) for each in words]
    for (row, first, end), marks in found.items():
        # Only the shortest runs count: one that holds a mark without its first or its last word is too long.
        if own := marks & ~found.get((row, first + 1, end), 0) & ~found.get((row, first, end - 1), 0):
            for word in range(first, end):
                earned[row][word] |= own & tweets["marks"][row] & ~Mark.REPOST.value
    return list(map(_passages, texts, words, earned))


def _passages(text: str, words: list[tuple[int, int]], earned: list[int]) -> list[Passage]:
    passages, done = [], 0
    for number, ((start, end), marks) in enumerate(zip(words, earned, strict=True)):
        if marks and (not number or earned[number - 1] != marks):
            passages.append(Passage(text[done:start], []))
            done = start
        if marks and earned[number + 1 : number + 2] != [marks]:
            passages.append(Passage(text[done:end], mark_names(marks)))
            done = end
    return [passage for passage in (*passages, Passage(text[done:], [])) if passage.text]
