"""What a tweet says: its links, the names in it, the listed words that it holds, and its wording."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from importlib.resources import files

import polars as pl

from graphstore.batch import TWEET, Mark
from graphstore.columns import hashes
from graphstore.records.marking import EDITION
from ingest.content import homoglyphs
from ingest.content.blocklists import Blocklist

MATCHING = 3
"""Rises with each release that marks some tweet differently, so that stored tweets are marked again."""
WORD_LISTS = {"promotional": Mark.PROMOTIONAL, "adult": Mark.ADULT, "violent": Mark.VIOLENT}

_LINK = r"""(?i-u:https?://|\bwww\.)[^\s<>"]*[^\s<>".,;:!?')\]…]"""
_ENTITY = r"&(?:amp|lt|gt|quot|apos|nbsp|#[0-9]+|#x[0-9a-fA-F]+);"
_MENTION = r"(?-u:\B)@\w+(?:-\w+)*(?:(?:\.[\w-]+){2,}|@[\w-]+(?:\.[\w-]+)+)?"
_HASHTAG = r"(?-u:\B)#\w+"
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"
_INVISIBLE = r"[\p{Mn}\p{Cf}\p{Default_Ignorable_Code_Point}]+"
_FILLERS = r"[\u115f\u1160\u3164\uffa0]"
"""Hangul fillers are invisible in some fonts and a blank in others, so a text that has one is read both ways."""


def entries(lines: Iterable[str]) -> tuple[str, ...]:
    """A word list's words and phrases: one a line, and "# " starts a comment."""
    return tuple(entry for line in lines if (entry := line.strip()) and not entry.startswith(("# ", "##")))


def _built_in(name: str) -> tuple[str, ...]:
    return entries(files(__package__).joinpath("words", f"{name}.txt").read_text("utf-8").splitlines())


@dataclass(frozen=True)
class Lists:
    promotional: tuple[str, ...] = field(default_factory=partial(_built_in, "promotional"))
    adult: tuple[str, ...] = field(default_factory=partial(_built_in, "adult"))
    violent: tuple[str, ...] = field(default_factory=partial(_built_in, "violent"))
    blocklist: Blocklist = field(default_factory=Blocklist)
    edition: int = 0
    """Of the store that these came from, if any."""
    newest: "Callable[[], Lists] | None" = field(default=None, compare=False)
    """Gives the lists that have replaced these, so that a writer that runs for long need not start again."""


def check_content(tweets: pl.DataFrame, lists: Lists) -> pl.DataFrame:
    """TWEET rows from tweet events. Links and names that an event leaves out come from its text."""
    if tweets.is_empty():
        return pl.DataFrame(schema=TWEET)
    lists = lists.newest() if lists.newest else lists
    text, prose = pl.col("text"), pl.col("prose")
    tweets = _with_words(tweets.with_columns(text.fill_null("")))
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
    worded = ~pl.col("repost") & (pl.col("words") != "")
    return tweets.with_columns(
        marks=_marks(tweets, lists) + pl.col("repost").cast(pl.Int64) * Mark.REPOST.value + lists.edition * EDITION,
        digest=hashes(tweets.select(content).to_series()).view("i8"),
        wording=pl.when(worded).then(pl.Series(hashes(tweets["words"]) >> 32, dtype=pl.Int64)),
    ).select(TWEET.names())


def marks_now(stored: pl.DataFrame, lists: Lists) -> pl.Series:
    """The marks that these lists give to stored tweets. One whose text is gone keeps the marks of its words."""
    tweets = _with_words(stored.with_columns(pl.col("text").fill_null("")))
    kept = pl.when(stored["text"].is_null()).then(~Mark.BLOCKLISTED.value).otherwise(Mark.REPOST.value)
    return tweets.select(pl.col("marks") & kept | _marks(tweets, lists)).to_series()


def _with_words(tweets: pl.DataFrame) -> pl.DataFrame:
    tweets = tweets.with_columns(prose=pl.col("text").str.replace_all(f"{_LINK}|{_ENTITY}", " "))
    bare = _bare(tweets["prose"].str.replace_all(_MENTION, " "))
    return tweets.with_columns(bare=bare, words=_words(bare))


def _marks(tweets: pl.DataFrame, lists: Lists) -> pl.Expr:
    bare, words, prose = tweets["bare"], tweets["words"], tweets["prose"]
    if len(rows := prose.str.contains(_FILLERS).arg_true()):
        blanked = _bare(prose.gather(rows).str.replace_all(f"{_MENTION}|{_FILLERS}", " "))
        both = bare.gather(rows) + " 0 " + blanked  # the digit keeps a phrase from running on into the second reading
        bare, words = bare.clone().scatter(rows, both), words.clone().scatter(rows, _words(both))
    readings = homoglyphs.readings(bare, lists.promotional + lists.adult + lists.violent)
    if readings.count():
        words = words + ("  " + _words(readings)).fill_null("")
    spaced = (" " + homoglyphs.unadorned(words) + " ").str
    found = {mark: spaced.contains_any(_patterns(getattr(lists, name))) for name, mark in WORD_LISTS.items()}
    found[Mark.BLOCKLISTED] = _blocklisted(tweets["urls"], lists.blocklist)
    return pl.sum_horizontal(hit.cast(pl.Int64).alias(str(mark)) * mark.value for mark, hit in found.items())


def _bare(texts: pl.Series) -> pl.Series:
    """Without accents, widths, styles or invisible characters."""
    rows = homoglyphs.beyond_ascii(texts).arg_true()
    if rows.is_empty():
        return texts
    return texts.clone().scatter(rows, texts.gather(rows).str.normalize("NFKD").str.replace_all(_INVISIBLE, ""))


def _words(bare: pl.Series) -> pl.Series:
    """Lower-case words, one space between each."""
    return bare.str.to_lowercase().str.replace_all(r"[^\pL\pN]{2,}|[^\pL\pN ]", " ").str.strip_chars(" ")


@lru_cache(8)
def _patterns(phrases: tuple[str, ...]) -> pl.Expr:
    """Each phrase between spaces, so that only whole words match, unless its script has no spaces."""
    plain = homoglyphs.unadorned(_words(_bare(pl.Series(phrases, dtype=pl.String))))
    words = plain.to_frame("words").filter(pl.col("words") != "")
    unspaced = pl.col("words").str.contains(_UNSPACED)
    spaced = words.select(pl.when(unspaced).then("words").otherwise(" " + pl.col("words") + " "))
    return pl.lit(spaced.to_series()).implode()


def _blocklisted(urls: pl.Series, blocklist: Blocklist) -> pl.Series:
    candidates = urls.drop_nulls().unique() if blocklist.entries else urls.clear()
    listed = [together for together in candidates if any(url in blocklist for url in together.split(" "))]
    return urls.is_in(listed).fill_null(False)
