"""Find a tweet's links, mentions and hashtags, and give it its marks.

A *mark* is a flag for a listed word, a blocklisted link or a repost. A tweet's *prose* is its text without links and
HTML entities. Words are matched in that prose, without its mentions and once it has been normalised. A tweet's
*wording* is a hash of those words, by which repeated texts are counted.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from importlib.resources import files

import polars as pl

from graphstore.batch import TWEET, Mark
from graphstore.columns import hashes
from graphstore.records.marking import VERSION_UNIT
from ingest.content import homoglyphs
from ingest.content.blocklists import Blocklist

MATCHING = 3
"""This number rises with each release that marks some tweet differently, so that stored tweets are marked again."""
WORD_LISTS = {"promotional": Mark.PROMOTIONAL, "adult": Mark.ADULT, "violent": Mark.VIOLENT}

_LINK = r"""(?i-u:https?://|\bwww\.)[^\s<>"]*[^\s<>".,;:!?')\]…]"""
_ENTITY = r"&(?:amp|lt|gt|quot|apos|nbsp|#[0-9]+|#x[0-9a-fA-F]+);"
_MENTION = r"(?-u:\B)@\w+(?:-\w+)*(?:(?:\.[\w-]+){2,}|@[\w-]+(?:\.[\w-]+)+)?"
_HASHTAG = r"(?-u:\B)#\w+"
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"
_INVISIBLE = r"[\p{Mn}\p{Cf}\p{Default_Ignorable_Code_Point}]+"
_FILLERS = r"[\u115f\u1160\u3164\uffa0]"
"""Hangul fillers are invisible in some fonts and a blank in others, so a text that has one is read both ways."""


def parse_word_list(lines: Iterable[str]) -> tuple[str, ...]:
    """Return the words and phrases of a word list, which has one on each line. "# " starts a comment."""
    return tuple(entry for line in lines if (entry := line.strip()) and not entry.startswith(("# ", "##")))


def _read_built_in(name: str) -> tuple[str, ...]:
    return parse_word_list(files(__package__).joinpath("words", f"{name}.txt").read_text("utf-8").splitlines())


@dataclass(frozen=True)
class Lists:
    """Holds the word lists and the blocklist that tweets are checked against. The defaults are built in."""

    promotional: tuple[str, ...] = field(default_factory=partial(_read_built_in, "promotional"))
    adult: tuple[str, ...] = field(default_factory=partial(_read_built_in, "adult"))
    violent: tuple[str, ...] = field(default_factory=partial(_read_built_in, "violent"))
    blocklist: Blocklist = field(default_factory=Blocklist)
    version: int = 0
    """The number of the store's lists version, or 0 if these did not come from a store."""
    latest: "Callable[[], Lists] | None" = field(default=None, compare=False)
    """Returns the lists that have replaced these, so that a long-running writer need not start again."""


def check_content(tweets: pl.DataFrame, lists: Lists) -> pl.DataFrame:
    """Turn tweet events into TWEET rows with marks. Links and names that an event leaves out come from its text."""
    if tweets.is_empty():
        return pl.DataFrame(schema=TWEET)
    lists = lists.latest() if lists.latest else lists
    text, prose = pl.col("text"), pl.col("prose")
    tweets = _with_words(tweets)
    names = pl.concat_str(
        pl.col("mentions").fill_null(prose.str.extract_all(_MENTION).list.join(" ")),
        pl.col("hashtags").fill_null(prose.str.extract_all(_HASHTAG).list.join(" ")),
        separator=" ",
    )
    tweets = tweets.with_columns(
        urls=pl.col("urls").fill_null(text.str.extract_all(_LINK).list.join(" ")).replace("", None),
        names=names.str.strip_chars(" ").replace("", None),
        repost=pl.col("repost").fill_null(text.str.starts_with("RT @")),
    )
    content = pl.concat_str("repost", "text", pl.col("urls", "names").fill_null(""), separator="\n")
    has_wording = ~pl.col("repost") & (pl.col("words") != "")
    marks = _marks(tweets, lists) + pl.col("repost").cast(pl.Int64) * Mark.REPOST.value
    return tweets.with_columns(
        marks=marks + lists.version * VERSION_UNIT,
        digest=hashes(tweets.select(content).to_series()).view("i8"),
        wording=pl.when(has_wording).then(pl.Series(hashes(tweets["words"]) >> 32, dtype=pl.Int64)),
    ).select(TWEET.names())


def recompute_marks(stored: pl.DataFrame, lists: Lists) -> pl.Series:
    """Return the marks that these lists give to stored tweets. One whose text is gone keeps the marks of its words."""
    tweets = _with_words(stored)
    fixed_marks = pl.when(stored["text"].is_null()).then(~Mark.BLOCKLISTED.value).otherwise(Mark.REPOST.value)
    return tweets.select(pl.col("marks") & fixed_marks | _marks(tweets, lists)).to_series()


def _with_words(tweets: pl.DataFrame) -> pl.DataFrame:
    """Add the columns `prose`, `normalized` and `words`, and make a missing text an empty one."""
    text = pl.col("text").fill_null("")
    tweets = tweets.with_columns(text, prose=text.str.replace_all(f"{_LINK}|{_ENTITY}", " "))
    normalized = _normalize(tweets["prose"].str.replace_all(_MENTION, " "))
    return tweets.with_columns(normalized=normalized, words=_lower_words(normalized))


def _marks(tweets: pl.DataFrame, lists: Lists) -> pl.Expr:
    """Return the marks for the listed words and links in tweets that `_with_words` has prepared."""
    normalized, words, prose = tweets["normalized"], tweets["words"], tweets["prose"]
    if len(rows := prose.str.contains(_FILLERS).arg_true()):
        with_spaces = _normalize(prose.gather(rows).str.replace_all(f"{_MENTION}|{_FILLERS}", " "))
        # The digit keeps a phrase from running on into the second reading.
        both = normalized.gather(rows) + " 0 " + with_spaces
        normalized, words = normalized.clone().scatter(rows, both), words.clone().scatter(rows, _lower_words(both))
    readings = homoglyphs.alternative_readings(normalized, lists.promotional + lists.adult + lists.violent)
    if readings.count():
        words = words + ("  " + _lower_words(readings)).fill_null("")
    spaced = (" " + homoglyphs.to_plain_latin(words) + " ").str
    found = {mark: spaced.contains_any(_patterns(getattr(lists, name))) for name, mark in WORD_LISTS.items()}
    found[Mark.BLOCKLISTED] = _blocklisted(tweets["urls"], lists.blocklist)
    return pl.sum_horizontal(hit.cast(pl.Int64).alias(str(mark)) * mark.value for mark, hit in found.items())


def _normalize(texts: pl.Series) -> pl.Series:
    """Return the texts without accents, widths, styles or invisible characters."""
    rows = homoglyphs.has_non_ascii(texts).arg_true()
    if rows.is_empty():
        return texts
    return texts.clone().scatter(rows, texts.gather(rows).str.normalize("NFKD").str.replace_all(_INVISIBLE, ""))


def _lower_words(normalized: pl.Series) -> pl.Series:
    """Return each text's words in lower case, with one space between them."""
    return normalized.str.to_lowercase().str.replace_all(r"[^\pL\pN]{2,}|[^\pL\pN ]", " ").str.strip_chars(" ")


@lru_cache(8)
def _patterns(phrases: tuple[str, ...]) -> pl.Expr:
    """Return each phrase between spaces, so that only whole words match, unless its script has no spaces."""
    plain = homoglyphs.to_plain_latin(_lower_words(_normalize(pl.Series(phrases, dtype=pl.String))))
    words = plain.to_frame("words").filter(pl.col("words") != "")
    unspaced = pl.col("words").str.contains(_UNSPACED)
    spaced = words.select(pl.when(unspaced).then("words").otherwise(" " + pl.col("words") + " "))
    return pl.lit(spaced.to_series()).implode()


def _blocklisted(urls: pl.Series, blocklist: Blocklist) -> pl.Series:
    """Return which tweets have a blocklisted link. Each value holds a tweet's links, with spaces between them."""
    candidates = urls.drop_nulls().unique() if blocklist.entries else urls.clear()
    listed = [links for links in candidates if any(url in blocklist for url in links.split(" "))]
    return urls.is_in(listed).fill_null(False)
