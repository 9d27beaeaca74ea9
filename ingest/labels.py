"""Translate the words that people use for labels into ours."""

from collections.abc import Mapping

import polars as pl

LABELS = ("spammer", "genuine", "unknown")

_SYNONYMS = {
    **dict.fromkeys(("spam", "bot", "spambot"), "spammer"),
    **dict.fromkeys(("ham", "human", "legitimate", "legit"), "genuine"),
    **{f"{no}{gap}{word}": "genuine" for no in ("not", "non") for gap in ("", *" _-") for word in ("spam", "spammer")},
}
_AMBIGUOUS_PAIRS = (("1", "0"), ("1", "-1"), ("true", "false"), ("yes", "no"), ("t", "f"), ("y", "n"))
"""One data set uses the first word of such a pair for its spammers, and another for its genuine accounts."""


def translate(words: pl.Expr, values: Mapping[str, str]) -> pl.Expr:
    """Return types or labels in lower case, with the user's own `values` replaced by ours. 1.0 is the same as 1."""
    theirs = pl.select(_fold(pl.lit(pl.Series(list(values), dtype=pl.String)))).to_series()
    return _fold(words).replace(dict(zip(theirs, values.values(), strict=True)))


def normalise(words: pl.Expr) -> pl.Expr:
    """Return each label as one of LABELS if it is a usual word for one, and otherwise in lower case."""
    return _fold(words).replace(_SYNONYMS)


def describe_error(label: pl.Expr) -> pl.Expr:
    """Say what is wrong with a label that is none of LABELS, and which option makes it readable."""
    ambiguous = {
        word: f"could mean spammer or genuine; write one of those, or add --values {yes}=spammer,{no}=genuine "
        "(or the reverse)"
        for yes, no in reversed(_AMBIGUOUS_PAIRS)
        for word in (yes, no)
    }
    other = f"is not one of {', '.join(LABELS)}; say what it means with --values THEIRS=spammer, genuine or skip"
    return label.replace_strict(ambiguous, default=other)


def _fold(words: pl.Expr) -> pl.Expr:
    """Return words in lower case and without spaces around them, and a digit such as 1.0 as 1."""
    return words.str.strip_chars().str.to_lowercase().str.replace(r"^(-?\d)[.,]0+$", "$1")
