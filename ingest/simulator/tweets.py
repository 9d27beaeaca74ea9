"""Simulate who tweets on a day, and what they write."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ingest.simulator.population import Evaders, Floats, GroupSampler, Ints, Population
from ingest.simulator.scenario import DAY, DROP_WORDS
from ingest.simulator.vocabulary import ADULT, PLAIN, PROMOTIONAL, SHORTENERS, TRENDS, make_word, pick, salted_hash

_TEMPLATES = 4
"""Each circle has this many templates."""
_BUSY_SHARE = 0.6
"""A circle is busy on this share of the days, and posts nine tenths of its tweets on them."""
_PROMOTION_KEPT_ONE_IN = 10
"""A spammer that drops words keeps one promotional phrase in so many, since none at all would stand out."""


class TweetGenerator:
    """Generates each day's tweets."""

    def __init__(self, people: Population, evading: Evaders, handles: pl.Series, rng: np.random.Generator) -> None:
        self._people, self._handles, self._rng = people, handles, rng
        self._drops_words = evading.get(DROP_WORDS, np.zeros(people.size, np.bool_))
        self._community = GroupSampler(people.community)
        self._circle_seed = rng.integers(2**40, size=people.size)[people.circle]

    def generate(self, day: int) -> tuple[Ints, Ints, NDArray[np.bool_], pl.Series]:
        """Return the time, author, repost flag and text of each of one day's tweets."""
        people, rng = self._people, self._rng
        start, stop = people.active_period(day)
        busy = (rng.random(people.size) < _BUSY_SHARE)[people.circle]
        activity = np.where(busy, 0.9 / _BUSY_SHARE, 0.1 / (1 - _BUSY_SHARE))
        author = np.repeat(np.arange(people.size), rng.poisson(people.tweets * activity * (stop - start) / DAY))
        count, language, seed = len(author), people.language[author], self._circle_seed[author]

        known = 1.0 * ((people.created <= day * DAY) & (people.arrives < (day + 1) * DAY))

        def has(probability: Floats) -> NDArray[np.bool_]:
            """Draw a flag for each tweet, with its author's probability."""
            return rng.random(count) < probability[author]

        def community_member() -> pl.Series:
            return self._handles.gather(self._community.draw(author, known, rng))

        template, fraud, repost = has(people.template), has(people.fraud), has(people.repost)
        # One number determines a text's words, so the tweets from one template share a number.
        text_seed = np.where(template, seed + rng.integers(_TEMPLATES, size=count), rng.integers(2**50, size=count))
        words = [pick(PLAIN, " ", language, salted_hash(text_seed, position)) for position in range(9)]
        adult = ADULT.gather(salted_hash(text_seed, 9) % len(ADULT))
        is_adult = has(people.adult)
        fraud &= is_adult | ~self._drops_words[author] | ((np.arange(count) + day) % _PROMOTION_KEPT_ONE_IN == 0)
        phrase = _where(is_adult, adult, pick(PROMOTIONAL, ",", language, salted_hash(text_seed, 9)))
        own = rng.random(count) < np.where(people.in_circle[author] | template, 0.6, 0.15)
        own_topic = seed + rng.integers(2, size=count)
        topic = np.where(own, own_topic, 64 * people.community[author] + rng.geometric(0.1, count))
        shortener = SHORTENERS.gather(rng.integers(len(SHORTENERS), size=count))
        domain = _where(rng.random(count) < 0.4, shortener, make_word(topic + 2**41, 4) + ".example")
        celebrity = "@" + self._handles.gather(rng.choice(people.celebrities, count))
        trend = "#" + TRENDS.gather(rng.integers(len(TRENDS), size=count))
        parts = [
            _where(repost, "RT @" + community_member() + ":"),
            _where(has(people.mention), "@" + community_member()),
            _where(fraud, phrase + "!"),
            *words[:5],
            *(_where(salted_hash(text_seed, 10) % 5 > position, word) for position, word in enumerate(words[5:])),
            _where(has(people.celebrity), _where(rng.random(count) < 0.6, celebrity, trend)),
            _where(has(people.hashtag), "#" + make_word(topic, 4)),
            _where(has(people.link), "https://" + domain + "/" + make_word(text_seed, 3)),
        ]
        text = pl.select(pl.concat_str(parts, separator=" ", ignore_nulls=True)).to_series()
        return rng.integers(start[author], stop[author]), author, repost, text


def _where(condition: NDArray[np.bool_], then: pl.Series, otherwise: pl.Series | None = None) -> pl.Series:
    """Return `then` where the condition holds, and elsewhere `otherwise` or null."""
    return then.zip_with(pl.Series(condition), then.clear(len(then)) if otherwise is None else otherwise)
