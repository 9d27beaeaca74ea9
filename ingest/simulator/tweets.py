"""Who tweets on a day, and what they say."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ingest.simulator.population import Evading, Floats, Ints, Lottery, Population
from ingest.simulator.scenario import DAY, DROP_WORDS
from ingest.simulator.vocabulary import ADULT, PLAIN, PROMOTIONAL, SHORTENERS, TRENDS, coin, pick, scramble

TEMPLATES = 4  # per circle
BUSY_DAYS = 0.6
KEPT_PITCH_IN = 10  # one in so many stays where words are dropped, since none at all would stand out


class Tweets:
    def __init__(self, people: Population, evading: Evading, handles: pl.Series, rng: np.random.Generator) -> None:
        self._people, self._handles, self._rng = people, handles, rng
        self._discreet = evading.get(DROP_WORDS, np.zeros(people.size, np.bool_))
        self._community = Lottery(people.community)
        self._style = rng.integers(2**40, size=people.size)[people.circle]

    def on(self, day: int) -> tuple[Ints, Ints, NDArray[np.bool_], pl.Series]:
        """The time, author, repost flag and text of each tweet."""
        people, rng = self._people, self._rng
        start, stop = people.span(day)
        busy = (rng.random(people.size) < BUSY_DAYS)[people.circle]
        mood = np.where(busy, 0.9 / BUSY_DAYS, 0.1 / (1 - BUSY_DAYS))
        author = np.repeat(np.arange(people.size), rng.poisson(people.tweets * mood * (stop - start) / DAY))
        count, language, style = len(author), people.language[author], self._style[author]

        known = 1.0 * ((people.created <= day * DAY) & (people.arrives < (day + 1) * DAY))

        def has(habit: Floats) -> NDArray[np.bool_]:
            return rng.random(count) < habit[author]

        def acquaintance() -> pl.Series:
            return self._handles.gather(self._community.draw(author, known, rng))

        stock, fraud, repost = has(people.stock), has(people.fraud), has(people.repost)
        wording = np.where(stock, style + rng.integers(TEMPLATES, size=count), rng.integers(2**50, size=count))
        words = [pick(PLAIN, " ", language, scramble(wording, place)) for place in range(9)]
        adult = ADULT.gather(scramble(wording, 9) % len(ADULT))
        lewd = has(people.adult)
        fraud &= lewd | ~self._discreet[author] | ((np.arange(count) + day) % KEPT_PITCH_IN == 0)
        pitch = _either(lewd, adult, pick(PROMOTIONAL, ",", language, scramble(wording, 9)))
        own = rng.random(count) < np.where(people.in_circle[author] | stock, 0.6, 0.15)
        topic = np.where(
            own, style + rng.integers(2, size=count), 64 * people.community[author] + rng.geometric(0.1, count)
        )
        shortener = SHORTENERS.gather(rng.integers(len(SHORTENERS), size=count))
        domain = _either(rng.random(count) < 0.4, shortener, coin(topic + 2**41, 4) + ".example")
        celebrity = "@" + self._handles.gather(rng.choice(people.celebrities, count))
        trend = "#" + TRENDS.gather(rng.integers(len(TRENDS), size=count))
        parts = [
            _either(repost, "RT @" + acquaintance() + ":"),
            _either(has(people.mention), "@" + acquaintance()),
            _either(fraud, pitch + "!"),
            *words[:5],
            *(_either(scramble(wording, 10) % 5 > place, word) for place, word in enumerate(words[5:])),
            _either(has(people.celebrity), _either(rng.random(count) < 0.6, celebrity, trend)),
            _either(has(people.hashtag), "#" + coin(topic, 4)),
            _either(has(people.link), "https://" + domain + "/" + coin(wording, 3)),
        ]
        text = pl.select(pl.concat_str(parts, separator=" ", ignore_nulls=True)).to_series()
        return rng.integers(start[author], stop[author]), author, repost, text


def _either(condition: NDArray[np.bool_], then: pl.Series, otherwise: pl.Series | None = None) -> pl.Series:
    return then.zip_with(pl.Series(condition), then.clear(len(then)) if otherwise is None else otherwise)
