"""The follow graph as it grows: follows, follow-backs, and the dropping of follows that were not returned."""

import numpy as np
from numpy.typing import NDArray

from ingest.simulator.population import Evading, Ints, Lottery, Population
from ingest.simulator.scenario import BUY_FOLLOWERS, DAY, KEEP_APART, PAPER_DAYS

AVOIDED = 0.8  # of the follows between spammers, where one keeps apart
BOUGHT = 0.65  # followers for each follow that a buyer makes and would not drop


class Follows:
    def __init__(self, people: Population, evading: Evading, rng: np.random.Generator) -> None:
        self._people, self._evading, self._rng = people, evading, rng
        self._anyone = Lottery(np.zeros(people.size, np.int64))
        self._community, self._circle = Lottery(people.community), Lottery(people.circle)
        self._pairs = np.array([np.iinfo(np.int64).max])  # sorted; the sentinel keeps every search in bounds
        self._planned = np.empty((4, 0), np.int64)

    def on(self, day: int) -> Ints:
        """Four rows: time, follower, followed, and 1 for a follow or -1 for an unfollow. Call once a day, in order."""
        people, rng = self._people, self._rng
        follows = self._evaded(self._choose(day), day)
        follows = follows[:, self._claim(follows[1], follows[2])]
        time, actor, target, one = follows
        later = time + 1 + (rng.exponential(0.7, len(time)) * people.paper_day).astype(np.int64)
        familiar = np.where(people.community[actor] == people.community[target], 1, 0.55)
        returned = rng.random(len(time)) < people.follows_back[target] * familiar
        returned &= later < np.minimum(people.leaves[target], people.suspended[actor])
        backs = np.stack([later, target, actor, one])[:, returned]
        backs = backs[:, self._claim(backs[1], backs[2])]
        later += int(2 * people.paper_day)
        dropped = ~returned & (rng.random(len(time)) < people.prunes[actor]) & (later < people.leaves[actor])
        unfollows = np.stack([later, actor, target, -one])[:, dropped]

        planned = np.hstack([self._planned, follows, backs, unfollows])
        due = planned[0] < (day + 1) * DAY
        self._planned = planned[:, ~due]
        return np.compress(due, planned, axis=1)

    def _choose(self, day: int) -> Ints:
        people, rng = self._people, self._rng
        start, stop = people.span(day)
        # Follows grow with the square root of an account's age: most come soon after it arrives.
        age = (np.stack([start, stop]) - people.arrives).clip(0) / (PAPER_DAYS * people.paper_day)
        actor = np.repeat(np.arange(people.size), rng.poisson(people.follows * (age[1] ** 0.5 - age[0] ** 0.5)))
        time = rng.integers(start[actor], stop[actor])
        visible = (people.arrives < (day + 1) * DAY) & (people.suspended > day * DAY)
        active = start < stop
        target = np.empty_like(actor)
        undecided = np.ones(len(actor), np.bool_)
        for chance, lottery, weight in (
            (0.13 * people.in_circle[actor], self._circle, 1.0 * active),
            (people.strangers[actor], self._anyone, people.follows_back**2 * active),
            (0.65, self._community, people.fame**0.6 * visible),
            (1.0, self._anyone, people.fame * visible),
        ):
            chosen = undecided & (rng.random(len(actor)) < chance)
            target[chosen] = lottery.draw(actor[chosen], weight, rng)
            undecided &= ~chosen
        possible = (target != actor) & (people.arrives[target] <= time) & (time < people.suspended[target])
        return np.compress(possible, np.stack([time, actor, target, np.ones_like(time)]), axis=1)

    def _evaded(self, follows: Ints, day: int) -> Ints:
        people, rng = self._people, self._rng
        if (apart := self._evading.get(KEEP_APART)) is not None:
            _, actor, target, _ = follows
            risky = people.spammer[actor] & people.spammer[target] & (apart[actor] | apart[target])
            follows = follows[:, ~(risky & (rng.random(len(risky)) < AVOIDED))]
        if (buying := self._evading.get(BUY_FOLLOWERS)) is not None:
            # About as many as make up for the follows that are neither returned nor dropped. More would stand out.
            bought = rng.random(follows.shape[1]) < BOUGHT * (1 - people.prunes[follows[1]])
            time, buyer, _, one = follows[:, buying[follows[1]] & bought]
            start, stop = people.span(day)
            seller = self._anyone.draw(buyer, 1.0 * (~people.spammer & (stop - start == DAY)), rng)
            follows = np.hstack([follows, np.stack([time, seller, buyer, one])[:, seller != buyer]])
        return follows

    def _claim(self, actor: Ints, target: Ints) -> NDArray[np.intp]:
        """The places of the pairs that are new. They are remembered, so that no follow is made twice."""
        pairs, first = np.unique(actor * self._people.size + target, return_index=True)
        place = np.searchsorted(self._pairs, pairs)
        new = self._pairs[place] != pairs
        self._pairs = np.insert(self._pairs, place[new], pairs[new])
        return np.compress(new, first)
