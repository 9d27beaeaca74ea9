"""Walks as text: one a line, its nodes' names between spaces."""

from dataclasses import dataclass
from typing import Self

import msgspec
import numpy as np
import polars as pl

from graphstore.columns import Array, offsets_of
from graphstore.runtime.kernels import kernel
from graphstore.runtime.simd import LANES, load, prefetch, store
from walker.walks.steps import END

_COPIED = 4 * LANES
"""Bytes at a time, whatever the length of a name."""


@dataclass(frozen=True)
class Spelling:
    starts: Array
    letters: Array
    """Each word, and a space."""

    @classmethod
    def of(cls, ids: pl.Series) -> Self:
        words = as_words(ids) + " "
        letters = np.frombuffer(words.str.join().cast(pl.Binary).item() + bytes(_COPIED), np.uint8)
        return cls(offsets_of(words.str.len_bytes().to_numpy()), letters)

    def lines(self, walks: Array) -> memoryview:
        spans = np.empty((walks.size, 2), np.int64)
        text = np.empty(_measure(walks.ravel(), self.starts, spans) + _COPIED, np.uint8)
        _write(spans, walks.shape[1], self.letters, text)
        return text[:-_COPIED].data


def as_words(ids: pl.Series) -> pl.Series:
    """Ids that can stand between spaces. One that holds a space or starts with a quote becomes a JSON string."""
    awkward = ids.str.contains(r'^"|[\s\p{Cc}]').arg_true()
    quoted = (msgspec.json.encode(name).decode() for name in ids.gather(awkward))
    words = [
        "".join(c if (c.isprintable() and c != " ") or ord(c) > 0xFFFF else f"\\u{ord(c):04x}" for c in q)
        for q in quoted
    ]
    return ids.clone().scatter(awkward, pl.Series(words, dtype=pl.String))


@kernel
def _measure(nodes: Array, starts: Array, spans: Array) -> int:
    size = 0
    for place, node in enumerate(nodes):
        prefetch(starts, nodes[min(place + 32, len(nodes) - 1)])
        spans[place, 0], spans[place, 1] = starts[node], 0 if node == END else starts[node + 1] - starts[node]
        size += spans[place, 1]
    return size


@kernel
def _write(spans: Array, length: int, letters: Array, text: Array) -> None:
    end = 0
    for first in range(0, len(spans), length):
        for place in range(first, first + length):
            prefetch(letters, spans[min(place + 32, len(spans) - 1), 0])
            for done in range(0, spans[place, 1], _COPIED):
                store(text, end + done, load(letters, spans[place, 0] + done))
            end += spans[place, 1]
        text[end - 1] = ord("\n")
