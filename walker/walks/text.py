"""Writes walks as text: one walk on each line, with spaces between the ids of its nodes."""

import msgspec
import numpy as np
import polars as pl

from graphstore.columns import Array, offsets_from_lengths
from graphstore.runtime.kernels import kernel
from graphstore.runtime.simd import LANES, load, prefetch, store
from walker.walks.steps import END

_COPY_BYTES = 4 * LANES
"""So many bytes are copied at a time, however short an id is. Both buffers are padded by as many."""


class WalkFormatter:
    """A formatter holds the text of every node's id, and turns walks into lines."""

    def __init__(self, ids: pl.Series) -> None:
        words = as_words(ids) + " "
        self._encoded = np.frombuffer(words.str.join().cast(pl.Binary).item() + bytes(_COPY_BYTES), np.uint8)
        self._starts = offsets_from_lengths(words.str.len_bytes().to_numpy())

    def lines(self, walks: Array) -> memoryview:
        """Return a line of text for each row of `walks`."""
        spans = np.empty((walks.size, 2), np.int64)
        text = np.empty(_find_spans(walks.ravel(), self._starts, spans) + _COPY_BYTES, np.uint8)
        _copy_spans(spans, walks.shape[1], self._encoded, text)
        return text[:-_COPY_BYTES].data


def as_words(ids: pl.Series) -> pl.Series:
    """Return ids that can stand between spaces. One that holds a space or starts with a quote becomes a JSON string."""
    needs_quotes = ids.str.contains(r'^"|[\s\p{Cc}]').arg_true()
    return ids.clone().scatter(needs_quotes, pl.Series(map(_quote, ids.gather(needs_quotes)), dtype=pl.String))


def _quote(name: str) -> str:
    """Return an id as a JSON string in which white space and unprintable characters are escaped."""
    quoted = msgspec.json.encode(name).decode()
    return "".join(c if (c.isprintable() and c != " ") or ord(c) > 0xFFFF else f"\\u{ord(c):04x}" for c in quoted)


@kernel
def _find_spans(nodes: Array, starts: Array, spans: Array) -> int:
    """Fill in the start and the size of each node's text, and return the total size."""
    size = 0
    for i, node in enumerate(nodes):
        prefetch(starts, nodes[min(i + 32, len(nodes) - 1)])
        spans[i, 0], spans[i, 1] = starts[node], 0 if node == END else starts[node + 1] - starts[node]
        size += spans[i, 1]
    return size


@kernel
def _copy_spans(spans: Array, length: int, encoded: Array, text: Array) -> None:
    """Copy each span into `text`, and end the line after every `length` spans."""
    end = 0
    for first in range(0, len(spans), length):
        for i in range(first, first + length):
            prefetch(encoded, spans[min(i + 32, len(spans) - 1), 0])
            for copied in range(0, spans[i, 1], _COPY_BYTES):
                store(text, end + copied, load(encoded, spans[i, 0] + copied))
            end += spans[i, 1]
        text[end - 1] = ord("\n")
