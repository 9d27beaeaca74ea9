"""The words that people use for labels."""

from collections.abc import Mapping

import polars as pl

LABELS = ("spammer", "genuine", "unknown")

_SYNONYMS = {
    **dict.fromkeys(("spam", "bot", "spambot"), "spammer"),
    **dict.fromkeys(("ham", "human", "legitimate", "legit"), "genuine"),
    **{f"{no}{gap}{word}": "genuine" for no in ("not", "non") for gap in ("", *" _-") for word in ("spam", "spammer")},
}
_EITHER_WAY = (("1", "0"), ("1", "-1"), ("true", "false"), ("yes", "no"), ("t", "f"), ("y", "n"))
"""One data set marks its spammers so, and another its genuine accounts."""


def translated(words: pl.Expr, values: Mapping[str, str]) -> pl.Expr:
    """Return types or labels in lower case, with the user's own `values` replaced by ours. 1.0 is the same as 1."""
    theirs = _plain(pl.lit(pl.Series(list(values), dtype=pl.String)))
    known = dict(zip(pl.select(theirs).to_series(), values.values(), strict=True))
    return _plain(words).replace(known)


def standard(words: pl.Expr) -> pl.Expr:
    """Return each label as one of LABELS if it is a usual word for one, and otherwise in lower case."""
    return _plain(words).replace(_SYNONYMS)


def complaint(label: pl.Expr) -> pl.Expr:
    """Say what is wrong with a label that is none of LABELS, and which option makes it readable."""
    either_way = {
        word: f"could mean spammer or genuine; write one of those, or add --values {yes}=spammer,{no}=genuine "
        "(or the reverse)"
        for yes, no in reversed(_EITHER_WAY)
        for word in (yes, no)
    }
    other = f"is not one of {', '.join(LABELS)}; say what it means with --values THEIRS=spammer, genuine or skip"
    return label.replace_strict(either_way, default=other)


def _plain(words: pl.Expr) -> pl.Expr:
    return words.str.strip_chars().str.to_lowercase().str.replace(r"^(-?\d)[.,]0+$", "$1")
