"""See through words whose letters are borrowed from another alphabet, such as "viagra" with a Cyrillic a.

A *homoglyph* is a Cyrillic, Greek, Armenian or Cherokee letter that looks like a Latin one. The other letters of those
alphabets are *distinct*. A *mixed word* has a Latin letter beside a foreign one. A *reading* of a text is that text
with its homoglyphs replaced, and listed words are sought in every reading.
"""

import re
import unicodedata
from functools import lru_cache
from string import ascii_uppercase

import polars as pl


def _pairs(text: str) -> dict[str, str]:
    """Map the first letter of each two-letter word to its second."""
    return {pair[0]: pair[1] for pair in text.split()}


def _latin_variants() -> dict[str, str]:
    """Map small capitals and letters with a stroke or a hook, which Unicode does not decompose, to plain letters."""
    pattern = re.compile(r"LATIN (?:SMALL )?LETTER (?:SMALL CAPITAL |DOTLESS |SCRIPT )?(\w)(?: WITH .+)?")
    blocks = (0xC0, 0x2B0), (0x1D00, 0x1DA0), (0x2C60, 0x2C80), (0xA722, 0xA7B0)
    letters = (chr(code) for block in blocks for code in range(*block))
    names = {letter: pattern.fullmatch(unicodedata.name(letter, "")) for letter in letters}
    return {letter: name[1].lower() for letter, name in names.items() if name and not unicodedata.decomposition(letter)}


_PLAIN_LATIN = _latin_variants() | {"ß": "ss", "ɑ": "a", "ɩ": "i"}
_INVERTED = {chr(first + index): letter for first in (0x1F150, 0x1F170) for index, letter in enumerate(ascii_uppercase)}
"""These are the white capitals in a black circle or square."""
# Each letter stands before the Latin one that it looks like. Case matters: the Greek Η is an H, but η is no h.
_CYRILLIC = _pairs(
    "АA ВB СC ЕE ԌG НH ІI ӀI ЈJ КK МM ОO РP ԚQ ЅS ТT ѴV ԜW ХX УY ҮY аa сc ԁd еe һh іi јj ӏl оo рp ԛq ѕs ѵv ԝw хx уy үy"
)
_GREEK = _pairs("ΑA ΒB ΕE ϜF ΗH ΙI ΚK ΜM ΝN ΟO ΡP ΤT ΧX ΥY ΖZ ϳj οo νv")
_ARMENIAN = _pairs("ԼL ՕO ՏS ՍU ցg հh ոn օo զq սu")
_CHEROKEE = _pairs("ᎪA ᏴB ᏟC ᎠD ᎬE ᏀG ᎻH ᎥI ᎫJ ᏦK ᏞL ᎷM ᎾO ᏢP ᎡR ᏚS ᎢT ᏙV ᎳW ᎩY ᏃZ")
_HOMOGLYPHS = _CYRILLIC | _GREEK | _ARMENIAN | _CHEROKEE
# These pass for Latin letters only among Latin letters.
_NEAR_CYRILLIC = _pairs("ьb вb єe ғf нh кk мm пn гr яr тt иu шw")
_NEAR_GREEK = _pairs("αa βb ςc εe ιi κk ηn ρp τt υu μu ωw χx γy")

_FOREIGN = r"[\p{Cyrillic}\p{Greek}\p{Armenian}\p{Cherokee}]"
_MIXED = f"[A-Za-z]{_FOREIGN}|{_FOREIGN}[A-Za-z]"
_ENCLOSED = rf"[{''.join(_INVERTED)}\p{{Me}}]"
_DISTINCT = f"[{_FOREIGN}--[{''.join(_HOMOGLYPHS)}]]"
_SUGGESTS_LATIN = f"[A-Za-z{''.join(_CHEROKEE)}ЅѕԁԌӏԚԛԜԝѴѵ]"
"""Matches a Latin letter, or a homoglyph that Russian, Ukrainian and Greek lack."""


def alternative_readings(texts: pl.Series, phrases: tuple[str, ...]) -> pl.Series:
    """Return the other readings of each text in one string, or null for the many that have none.

    The texts must have their case but no accents. A mixed word is read in Latin, and in the alphabets of the `phrases`
    that are sought. A word wholly in another alphabet stays as it is, unless the text has no distinct letter and
    something in it suggests Latin.
    """
    text, found = pl.col("text"), texts.clear(len(texts))
    if not has_non_ascii(texts).any() or not (foreign := texts.str.contains(f"{_ENCLOSED}|{_FOREIGN}")).any():
        return found
    rows = texts.to_frame("text").with_row_index().filter(foreign)
    rows = rows.with_columns(enclosed=text.str.contains(_ENCLOSED), distinct=text.str.contains(_DISTINCT))
    rows = rows.filter(pl.col("enclosed") | ~pl.col("distinct") | text.str.contains(_MIXED))
    if rows.is_empty():
        return found
    rows = rows.with_columns(text.str.replace_all(r"\p{Me}", "").str.replace_many(_INVERTED))
    is_disguised = ~pl.col("distinct") & text.str.contains(_SUGGESTS_LATIN)
    latin = pl.when(is_disguised).then(text.str.replace_many(_HOMOGLYPHS)).otherwise(text)
    found.scatter(rows["index"], rows.select(latin).to_series())
    alphabets = [_HOMOGLYPHS | _NEAR_CYRILLIC | _NEAR_GREEK, *_from_latin(phrases)]
    if len(mixed := rows.filter(text.str.contains(_MIXED), pl.col("distinct") | (len(alphabets) > 1))):
        readings = map(_replace_in_mixed_words, alphabets)
        # The digit keeps a phrase from running on from one reading into the next.
        joined = mixed.select(pl.concat_str(found.gather(mixed["index"]), *readings, separator=" 0 "))
        found.scatter(mixed["index"], joined.to_series())
    return found


def to_plain_latin(words: pl.Series) -> pl.Series:
    """Replace small capitals and other variants of Latin letters with plain ones, in lower-case words."""
    return words.str.replace_many(_PLAIN_LATIN) if has_non_ascii(words).any() else words


def has_non_ascii(texts: pl.Series) -> pl.Series:
    """Return which texts have a character outside ASCII."""
    return texts.str.len_bytes() > texts.str.len_chars()


def _replace_in_mixed_words(letters: dict[str, str]) -> pl.Expr:
    """Return the words of the column `text`, with these letters replaced in the mixed ones only."""
    word = pl.element()
    replaced = pl.when(word.str.contains(_MIXED)).then(word.str.replace_many(letters)).otherwise(word)
    return pl.col("text").str.extract_all(r"[\pL\pN]+").list.eval(replaced).list.join(" ")


@lru_cache(8)
def _from_latin(phrases: tuple[str, ...]) -> list[dict[str, str]]:
    """Return a map from Latin letters to their homoglyphs, for each alphabet that the phrases use.

    Where a Latin letter has two homoglyphs, the first in the table is the closer one, and is taken.
    """
    letters = set("".join(phrases))
    used = [table for table in (_CYRILLIC | _NEAR_CYRILLIC, _GREEK | _NEAR_GREEK) if not letters.isdisjoint(table)]
    return [{latin: foreign for foreign, latin in reversed(table.items())} for table in used]
