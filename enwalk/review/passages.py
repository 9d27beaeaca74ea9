"""Which words of a tweet earned its marks. The content checks are run on short runs of its words, so they alone decide."""

import re
from dataclasses import dataclass
from itertools import islice

import polars as pl

from graphstore.batch import Mark
from ingest.content import checks
from ingest.events import FIELDS

_LONGEST_PHRASE = 5
_MOST_WORDS, _MOST_CHARACTERS = 100, 2_000
"""How far into a text its marks are traced."""


@dataclass(frozen=True)
class Passage:
    text: str
    marks: list[str]
    """promotional, adult, violent or blocklisted."""


def mark_names(marks: int) -> list[str]:
    return [str(mark.name).lower() for mark in Mark(marks & ~Mark.REPOST)]


def cut(tweets: pl.DataFrame, lists: checks.Lists) -> list[list[Passage]]:
    """The whole text of each TWEET row, in passages."""
    texts = tweets["text"].fill_null("").to_list()
    spans = ((word.span() for word in islice(re.finditer(r"\S+", text), _MOST_WORDS)) for text in texts)
    words = [[span for span in each if span[1] <= _MOST_CHARACTERS] for each in spans]
    runs = [
        (row, first, first + length)
        for row, marks in enumerate(tweets["marks"])
        if mark_names(marks)
        for length in range(1, _LONGEST_PHRASE + 1)
        for first in range(len(words[row]) - length + 1)
    ]
    trials = [texts[row][words[row][first][0] : words[row][end - 1][1]] for row, first, end in runs]
    events = pl.DataFrame(schema=FIELDS).clear(len(runs)).with_columns(text=pl.Series(trials, dtype=pl.String))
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
