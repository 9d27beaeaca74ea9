"""Simulate the follow graph as it grows: follows, follow-backs and unfollows."""

import numpy as np
from numpy.typing import NDArray

from ingest.simulator.population import Evaders, GroupSampler, Ints, Population
from ingest.simulator.scenario import BUY_FOLLOWERS, DAY, KEEP_APART, PAPER_DAYS

_AVOIDED_SHARE = 0.8
"""This share of the follows between two spammers is not made, if either keeps apart."""
_BOUGHT_PER_FOLLOW = 0.65
"""A buyer gains this many followers for each follow that it makes and would not drop."""


class FollowGenerator:
    """Generates each day's follows and unfollows, and holds those that are planned for later days."""

    def __init__(self, people: Population, evading: Evaders, rng: np.random.Generator) -> None:
        self._people, self._evading, self._rng = people, evading, rng
        self._anyone = GroupSampler(np.zeros(people.size, np.int64))
        self._community, self._circle = GroupSampler(people.community), GroupSampler(people.circle)
        # The pairs that have been followed stay sorted, and the sentinel keeps every search in bounds.
        self._pairs = np.array([np.iinfo(np.int64).max])
        self._planned = np.empty((4, 0), np.int64)

    def generate(self, day: int) -> Ints:
        """Return one day's events in four rows: time, follower, followed, and 1 for a follow or -1 for an unfollow.

        Call this once for each day, in order.
        """
        people, rng = self._people, self._rng
        follows = self._apply_evasions(self._draw_follows(day), day)
        follows = follows[:, self._register_new(follows[1], follows[2])]
        time, actor, target, one = follows
        later = time + 1 + (rng.exponential(0.7, len(time)) * people.paper_day).astype(np.int64)
        familiar = np.where(people.community[actor] == people.community[target], 1, 0.55)
        returned = rng.random(len(time)) < people.follows_back[target] * familiar
        returned &= later < np.minimum(people.leaves[target], people.suspended[actor])
        follow_backs = np.stack([later, target, actor, one])[:, returned]
        follow_backs = follow_backs[:, self._register_new(follow_backs[1], follow_backs[2])]
        later += int(2 * people.paper_day)
        dropped = ~returned & (rng.random(len(time)) < people.unfollows[actor]) & (later < people.leaves[actor])
        unfollows = np.stack([later, actor, target, -one])[:, dropped]

        planned = np.hstack([self._planned, follows, follow_backs, unfollows])
        due = planned[0] < (day + 1) * DAY
        self._planned = planned[:, ~due]
        return np.compress(due, planned, axis=1)

    def _draw_follows(self, day: int) -> Ints:
        """Draw the follows that accounts start on a day, in the same four rows."""
        people, rng = self._people, self._rng
        start, stop = people.active_period(day)
        # Follows grow with the square root of an account's age: most come soon after it arrives.
        age = (np.stack([start, stop]) - people.arrives).clip(0) / (PAPER_DAYS * people.paper_day)
        actor = np.repeat(np.arange(people.size), rng.poisson(people.follows * (age[1] ** 0.5 - age[0] ** 0.5)))
        time = rng.integers(start[actor], stop[actor])
        visible = (people.arrives < (day + 1) * DAY) & (people.suspended > day * DAY)
        active = start < stop
        target = np.empty_like(actor)
        undecided = np.ones(len(actor), np.bool_)
        # A follow goes to the account's own circle, or else to a stranger who may follow back, or else to its
        # community, or else to anyone popular.
        for probability, sampler, weight in (
            (0.13 * people.in_circle[actor], self._circle, 1.0 * active),
            (people.strangers[actor], self._anyone, people.follows_back**2 * active),
            (0.65, self._community, people.popularity**0.6 * visible),
            (1.0, self._anyone, people.popularity * visible),
        ):
            chosen = undecided & (rng.random(len(actor)) < probability)
            target[chosen] = sampler.draw(actor[chosen], weight, rng)
            undecided &= ~chosen
        possible = (target != actor) & (people.arrives[target] <= time) & (time < people.suspended[target])
        return np.compress(possible, np.stack([time, actor, target, np.ones_like(time)]), axis=1)

    def _apply_evasions(self, follows: Ints, day: int) -> Ints:
        """Return the follows less those that spammers avoid, and with those that they buy."""
        people, rng = self._people, self._rng
        if (apart := self._evading.get(KEEP_APART)) is not None:
            _, actor, target, _ = follows
            between_spammers = people.spammer[actor] & people.spammer[target] & (apart[actor] | apart[target])
            follows = follows[:, ~(between_spammers & (rng.random(len(between_spammers)) < _AVOIDED_SHARE))]
        if (buying := self._evading.get(BUY_FOLLOWERS)) is not None:
            # A buyer about makes up for its follows that are neither returned nor dropped. More would stand out.
            bought = rng.random(follows.shape[1]) < _BOUGHT_PER_FOLLOW * (1 - people.unfollows[follows[1]])
            time, buyer, _, one = follows[:, buying[follows[1]] & bought]
            start, stop = people.active_period(day)
            seller = self._anyone.draw(buyer, 1.0 * (~people.spammer & (stop - start == DAY)), rng)
            follows = np.hstack([follows, np.stack([time, seller, buyer, one])[:, seller != buyer]])
        return follows

    def _register_new(self, actor: Ints, target: Ints) -> NDArray[np.intp]:
        """Return the positions of the pairs that are new, and remember them, so that no follow is made twice."""
        pairs, first = np.unique(actor * self._people.size + target, return_index=True)
        position = np.searchsorted(self._pairs, pairs)
        new = self._pairs[position] != pairs
        self._pairs = np.insert(self._pairs, position[new], pairs[new])
        return np.compress(new, first)
