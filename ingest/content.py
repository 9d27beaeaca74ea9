"""What a tweet says: its links, the names in it, the listed words that it holds, and its wording."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from importlib.resources import files

import polars as pl

from graphstore.batch import TWEET, Mark
from graphstore.columns import hashes
from ingest.blocklists import Blocklist

_LINK = r"""(?i-u:https?://|\bwww\.)[^\s<>"]*[^\s<>".,;:!?')\]…]"""
_ENTITY = r"&(?:amp|lt|gt|quot|apos|nbsp|#[0-9]+|#x[0-9a-fA-F]+);"
_MENTION = r"(?-u:\B)@\w+(?:-\w+)*(?:(?:\.[\w-]+){2,}|@[\w-]+(?:\.[\w-]+)+)?"
_HASHTAG = r"(?-u:\B)#\w+"
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"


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


def examine(tweets: pl.DataFrame, lists: Lists) -> pl.DataFrame:
    """TWEET rows from tweet events. Links and names that an event leaves out come from its text."""
    if tweets.is_empty():
        return pl.DataFrame(schema=TWEET)
    text, prose = pl.col("text"), pl.col("prose")
    tweets = tweets.with_columns(text.fill_null("")).with_columns(prose=text.str.replace_all(f"{_LINK}|{_ENTITY}", " "))
    names = pl.concat_str(
        pl.col("mentions").fill_null(prose.str.extract_all(_MENTION).list.join(" ")),
        pl.col("hashtags").fill_null(prose.str.extract_all(_HASHTAG).list.join(" ")),
        separator=" ",
    )
    tweets = tweets.with_columns(
        urls=pl.col("urls").fill_null(text.str.extract_all(_LINK).list.join(" ")).replace("", None),
        names=names.str.strip_chars(" ").replace("", None),
        repost=pl.col("repost").fill_null(text.str.starts_with("RT @")),
        words=_words(prose.str.replace_all(_MENTION, " ")),
    )
    spaced = (" " + tweets["words"] + " ").str
    found = {
        Mark.REPOST: tweets["repost"],
        Mark.PROMOTIONAL: spaced.contains_any(_patterns(lists.promotional)),
        Mark.ADULT: spaced.contains_any(_patterns(lists.adult)),
        Mark.VIOLENT: spaced.contains_any(_patterns(lists.violent)),
        Mark.BLOCKLISTED: _blocklisted(tweets["urls"], lists.blocklist),
    }
    content = pl.concat_str("repost", "text", pl.col("urls", "names").fill_null(""), separator="\n")
    worded = ~pl.col("repost") & (pl.col("words") != "")
    return tweets.with_columns(
        marks=pl.sum_horizontal(hit.cast(pl.Int64).alias(str(mark)) * mark.value for mark, hit in found.items()),
        digest=hashes(tweets.select(content).to_series()).view("i8"),
        wording=pl.when(worded).then(pl.Series(hashes(tweets["words"]) >> 32, dtype=pl.Int64)),
    ).select(TWEET.names())


def _words(text: pl.Expr) -> pl.Expr:
    """Lower-case words without accents, one space between each."""
    bare = text.str.normalize("NFKD").str.replace_all(r"[\p{Mn}\p{Cf}]+", "").str.to_lowercase()
    return bare.str.replace_all(r"[^\pL\pN]{2,}|[^\pL\pN ]", " ").str.strip_chars(" ")


@lru_cache(8)
def _patterns(phrases: tuple[str, ...]) -> pl.Expr:
    """Each phrase between spaces, so that only whole words match, unless its script has no spaces."""
    words = pl.select(words=_words(pl.lit(pl.Series(phrases, dtype=pl.String)))).filter(pl.col("words") != "")
    unspaced = pl.col("words").str.contains(_UNSPACED)
    spaced = words.select(pl.when(unspaced).then("words").otherwise(" " + pl.col("words") + " "))
    return pl.lit(spaced.to_series()).implode()


def _blocklisted(urls: pl.Series, blocklist: Blocklist) -> pl.Series:
    candidates = urls.drop_nulls().unique() if blocklist.entries else urls.clear()
    listed = [together for together in candidates if any(url in blocklist for url in together.split(" "))]
    return urls.is_in(listed).fill_null(False)
