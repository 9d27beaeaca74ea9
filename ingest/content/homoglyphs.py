"""Reads words as the eye does, where some of their letters are borrowed from another alphabet."""

import re
import unicodedata
from functools import lru_cache
from itertools import chain
from string import ascii_uppercase

import polars as pl


def _pairs(text: str) -> dict[str, str]:
    return {pair[0]: pair[1] for pair in text.split()}


def _ornamented() -> dict[str, str]:
    """Small capitals and letters with a stroke or a hook, none of which Unicode decomposes."""
    named = re.compile(r"LATIN (?:SMALL )?LETTER (?:SMALL CAPITAL |DOTLESS |SCRIPT )?(\w)(?: WITH .+)?")
    blocks = (0xC0, 0x2B0), (0x1D00, 0x1DA0), (0x2C60, 0x2C80), (0xA722, 0xA7B0)
    letters = map(chr, chain.from_iterable(range(*block) for block in blocks))
    names = {
        each: named.fullmatch(unicodedata.name(each, "")) for each in letters if not unicodedata.decomposition(each)
    }
    return {letter: name[1].lower() for letter, name in names.items() if name}


_LATIN = _ornamented() | {"ß": "ss", "ɑ": "a", "ɩ": "i"}
_ON_BLACK = {chr(first + at): letter for first in (0x1F150, 0x1F170) for at, letter in enumerate(ascii_uppercase)}
# Each letter stands before the Latin one that it looks like. Case matters: the Greek Η is an H, but η is no h.
_CYRILLIC = _pairs(
    "АA ВB СC ЕE ԌG НH ІI ӀI ЈJ КK МM ОO РP ԚQ ЅS ТT ѴV ԜW ХX УY ҮY аa сc ԁd еe һh іi јj ӏl оo рp ԛq ѕs ѵv ԝw хx уy үy"
)
_GREEK = _pairs("ΑA ΒB ΕE ϜF ΗH ΙI ΚK ΜM ΝN ΟO ΡP ΤT ΧX ΥY ΖZ ϳj οo νv")
_ARMENIAN = _pairs("ԼL ՕO ՏS ՍU ցg հh ոn օo զq սu")
_CHEROKEE = _pairs("ᎪA ᏴB ᏟC ᎠD ᎬE ᏀG ᎻH ᎥI ᎫJ ᏦK ᏞL ᎷM ᎾO ᏢP ᎡR ᏚS ᎢT ᏙV ᎳW ᎩY ᏃZ")
_TWINS = _CYRILLIC | _GREEK | _ARMENIAN | _CHEROKEE
# These pass for Latin letters only among Latin letters.
_NEAR_CYRILLIC = _pairs("ьb вb єe ғf нh кk мm пn гr яr тt иu шw")
_NEAR_GREEK = _pairs("αa βb ςc εe ιi κk ηn ρp τt υu μu ωw χx γy")

_FOREIGN = r"[\p{Cyrillic}\p{Greek}\p{Armenian}\p{Cherokee}]"
_TWIN = f"[{''.join(_TWINS)}]"
_MIXED = f"[A-Za-z]{_FOREIGN}|{_FOREIGN}[A-Za-z]"
_ENCLOSED = rf"[{''.join(_ON_BLACK)}\p{{Me}}]"
_TWINLESS = f"[{_FOREIGN}--{_TWIN}]"
_TELLING = f"[A-Za-z{''.join(_CHEROKEE)}ЅѕԁԌӏԚԛԜԝѴѵ]"


def readings(texts: pl.Series, phrases: tuple[str, ...]) -> pl.Series:
    """The other ways to read each text, which keeps its case but has no accents. Most have none, and are null.

    A word that mixes two alphabets is read in Latin, and in those of the phrases that are sought. A word wholly in another
    alphabet is taken at its face, unless every such letter in the text has a Latin twin and something points to Latin.
    """
    text, found = pl.col("text"), texts.clear(len(texts))
    if not beyond_ascii(texts).any() or not (foreign := texts.str.contains(f"{_ENCLOSED}|{_FOREIGN}")).any():
        return found
    rows = texts.to_frame("text").with_row_index().filter(foreign)
    rows = rows.with_columns(enclosed=text.str.contains(_ENCLOSED), twinless=text.str.contains(_TWINLESS))
    rows = rows.filter(pl.col("enclosed") | ~pl.col("twinless") | text.str.contains(_MIXED))
    if rows.is_empty():
        return found
    rows = rows.with_columns(text.str.replace_all(r"\p{Me}", "").str.replace_many(_ON_BLACK))
    masked = ~pl.col("twinless") & text.str.contains(_TELLING)
    found.scatter(rows["index"], rows.select(pl.when(masked).then(text.str.replace_many(_TWINS)).otherwise(text))[:, 0])
    alphabets = [_TWINS | _NEAR_CYRILLIC | _NEAR_GREEK, *_alphabets_of(phrases)]
    if len(mixed := rows.filter(text.str.contains(_MIXED), pl.col("twinless") | (len(alphabets) > 1))):
        ways = map(_in_mixed_words, alphabets)
        # The digit keeps a phrase from running on from one reading into the next.
        joined = mixed.select(pl.concat_str(found.gather(mixed["index"]), *ways, separator=" 0 "))
        found.scatter(mixed["index"], joined.to_series())
    return found


def unadorned(words: pl.Series) -> pl.Series:
    """Lower-case words with plain Latin letters in place of ornamented ones."""
    return words.str.replace_many(_LATIN) if beyond_ascii(words).any() else words


def beyond_ascii(texts: pl.Series) -> pl.Series:
    return texts.str.len_bytes() > texts.str.len_chars()


def _in_mixed_words(letters: dict[str, str]) -> pl.Expr:
    word = pl.element()
    read = pl.when(word.str.contains(_MIXED)).then(word.str.replace_many(letters)).otherwise(word)
    return pl.col("text").str.extract_all(r"[\pL\pN]+").list.eval(read).list.join(" ")


@lru_cache(8)
def _alphabets_of(phrases: tuple[str, ...]) -> list[dict[str, str]]:
    """For each that they use, what stands for each Latin letter. Of two twins, the first is the closer."""
    letters = set("".join(phrases))
    used = [twins for twins in (_CYRILLIC | _NEAR_CYRILLIC, _GREEK | _NEAR_GREEK) if not letters.isdisjoint(twins)]
    return [{latin: twin for twin, latin in reversed(twins.items())} for twins in used]
