"""Convert a stream of text in any common encoding to UTF-8."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator

import chardet

_SAMPLE_BYTES = 2**16
_NON_ASCII = re.compile(rb"[\x80-\xfd]")
"""0xFE and 0xFF are left out: with no others beside them, they are more likely damage than letters."""
_MIN_UTF8_SHARE = 0.5
"""Text is UTF-8 if this share of those bytes forms valid characters, which in other encodings few do by accident."""
_PRIORS = {"Windows-1252": 0.07, "Windows-1250": 0.04, "Windows-1254": 0.04, "Windows-1257": 0.04}
"""These raise the confidence in the Latin encodings. A few accents fit almost any, and are most likely Western."""


def as_utf8(chunks: Iterable[bytes], on_encoding: Callable[[str], None] = lambda _: None) -> Iterator[bytes]:
    """Yield the chunks in UTF-8. `on_encoding` is called with the name of any other encoding that they were in.

    The first chunk that is more than ASCII decides. UTF-8 passes unchanged, so that a damaged line is rejected alone.
    """
    chunks = iter(chunks)
    for number, chunk in enumerate(chunks):
        is_wide = number == 0 and b"\0" in chunk  # UTF-16 and UTF-32 write ASCII with zeros.
        if chunk.isascii() and not is_wide:
            yield chunk
            continue
        if not chunk[-1:].isascii():  # Its last character may be cut in two.
            chunk += next(chunks, b"")
        encoding = _detect_encoding(chunk[:_SAMPLE_BYTES]) if is_wide else _detect_encoding_of_lines(chunk)
        if encoding is None:
            yield chunk
            yield from chunks
            return
        on_encoding(encoding)
        decoder = codecs.getincrementaldecoder(encoding)(errors="replace")
        yield decoder.decode(chunk).encode()
        yield from (decoder.decode(later).encode() for later in chunks)
        if tail := decoder.decode(b"", final=True):
            yield tail.encode()


def _detect_encoding_of_lines(chunk: bytes) -> str | None:
    """Return a chunk's encoding, or None for UTF-8, even if damaged.

    Lines of plain ASCII show nothing, and are left out.
    """
    sample = b"\n".join(line for line in chunk.splitlines() if not line.isascii())[:_SAMPLE_BYTES]
    in_utf8 = len(_NON_ASCII.findall(sample.decode(errors="ignore").encode()))
    return None if in_utf8 >= _MIN_UTF8_SHARE * len(_NON_ASCII.findall(sample)) else _detect_encoding(sample)


def _detect_encoding(sample: bytes) -> str | None:
    """Return the likeliest encoding of a sample, or None if it needs no conversion."""
    guesses = chardet.detect_all(
        sample, ignore_threshold=True, prefer_superset=True, encoding_era=chardet.EncodingEra.MODERN_WEB
    )
    best = max(guesses, key=lambda guess: guess["confidence"] + _PRIORS.get(guess["encoding"] or "", 0))
    return None if best["encoding"] in (None, "ascii", "utf-8") else best["encoding"]
