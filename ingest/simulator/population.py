"""Who the accounts are and when each comes and goes, in columns. Times are seconds since the stream began."""

import math

import numpy as np
from numpy.typing import NDArray

from ingest.simulator.roles import GENUINE, ROLES, SPAMMERS, Role
from ingest.simulator.scenario import DAY, Scenario

Ints = NDArray[np.int64]
Floats = NDArray[np.floating]
Evading = dict[str, NDArray[np.bool_]]
"""For each evasion that is in use, the accounts that use it."""
NEVER = 2**40


class Population:
    def __init__(self, scenario: Scenario, rng: np.random.Generator) -> None:
        self._rng = rng
        self.size = n = scenario.accounts
        self.paper_day = scenario.paper_day
        spammers = max(len(SPAMMERS), round(n * scenario.spammer_share))
        self.role = np.concatenate([_cast(SPAMMERS, spammers), len(SPAMMERS) + _cast(GENUINE, n - spammers)])
        self.spammer = self.role < len(SPAMMERS)
        self.celebrities = spammers + np.arange(math.ceil(n / 1000))

        # Every fourth community speaks another language than English.
        block = rng.integers(max(1, n // 400), size=n)
        foreign = self._happens("foreign")
        self.community = 4 * block + np.where(foreign, 3, rng.integers(3, size=n))
        self.language = np.where(foreign, 1 + block % 3, 0)

        # A circle is a run of accounts of one role, named by its first. A loner is a circle of one.
        joins = self._happens("in_circle")
        members = np.flatnonzero(joins)
        leads = (rng.random(len(members)) < 0.1) | (np.diff(self.role[members], prepend=-1) != 0)
        self.circle = np.arange(n)
        self.circle[members] = np.maximum.accumulate(np.where(leads, members, 0))
        self.in_circle = np.bincount(self.circle, minlength=n)[self.circle] > 1
        self.language, self.community = self.language[self.circle], self.community[self.circle]

        self.fame = self._mean("fame") * np.minimum(0.2 + rng.pareto(1.5, n), np.where(self.spammer, 10, n**0.5))
        self.fame[self.celebrities] = max(n, 1000) ** 0.5 * (4 + rng.pareto(3, len(self.celebrities)))
        self.follows, self.tweets = scenario.follow_rate * self._rate("follows", 0.7), self._rate("tweets", 0.8)
        self.strangers, self.follows_back = self._habit("strangers", 8), self._habit("follows_back", 3)
        self.follows_back[self.celebrities] = 0.01
        self.prunes, self.fraud, self.adult = self._habit("prunes", 3), self._habit("fraud", 4), self._habit("adult", 1)
        self.stock, self.link, self.repost = self._habit("stock", 4), self._habit("link", 5), self._habit("repost", 6)
        self.mention, self.hashtag = self._habit("mention", 6), self._habit("hashtag", 5)
        self.celebrity = self._habit("celebrity", 10)

        self.arrives, self.leaves = self._careers(scenario.days * DAY)
        self.suspended = np.where(self.spammer, self.leaves, NEVER)
        age = np.where(self._happens("aged"), rng.gamma(1.5, 400 * DAY, n).clip(max=4000 * DAY), rng.random(n) * DAY)
        self.created = self.arrives - age.astype(np.int64)
        self.labelled = self._label_times(scenario)

    def span(self, day: int) -> tuple[Ints, Ints]:
        """The part of a day in which each account is active; it may be empty."""
        return self.arrives.clip(day * DAY, (day + 1) * DAY), self.leaves.clip(day * DAY, (day + 1) * DAY)

    def _careers(self, end: int) -> tuple[Ints, Ints]:
        rng, n = self._rng, self.size
        typical, spread, luck = self._mean("life"), self._mean("life_spread"), rng.normal(size=n)
        life = np.where(self.spammer, typical + spread * luck, typical * np.exp(np.minimum(spread, 1) * luck))
        latest = end - self._mean("room") * self.paper_day
        early = ~self.spammer & self._happens("early")
        arrives = rng.random(n) * np.where(early, 15 * self.paper_day, latest)
        arrives[0] = 0  # so that even the smallest run sees a suspension
        arrives = np.where(self.spammer, arrives[self.circle] + rng.random(n) * 4 * self.paper_day, arrives)
        arrives[self.celebrities], life[self.celebrities] = 0, 10_000
        return arrives.astype(np.int64), (arrives + life.clip(3) * self.paper_day).astype(np.int64)

    def _label_times(self, scenario: Scenario) -> Ints:
        rng, times = self._rng, np.full(self.size, NEVER)
        spammers, genuine = np.flatnonzero(self.spammer), rng.permutation(np.flatnonzero(~self.spammer))
        rng.shuffle(spammers[1:])
        caught = spammers[: math.ceil(len(spammers) * scenario.labelled_spammers)]
        times[caught] = self.leaves[caught] + rng.exponential(4, len(caught)).clip(max=30) * self.paper_day
        cleared = genuine[: math.ceil(len(genuine) * scenario.labelled_genuine)]
        times[cleared] = rng.integers(self.arrives[cleared], scenario.days * DAY)
        return times

    def _mean(self, trait: str) -> Floats:
        return np.array([getattr(role, trait) for role in ROLES], dtype=np.float64).take(self.role)

    def _happens(self, trait: str) -> NDArray[np.bool_]:
        return self._rng.random(self.size) < self._mean(trait)

    def _rate(self, trait: str, spread: float) -> Floats:
        return self._mean(trait) * self._rng.lognormal(0, spread, self.size)

    def _habit(self, trait: str, conformity: float) -> Floats:
        mean = self._mean(trait)
        return self._rng.beta(mean * conformity, (1 - mean) * conformity)


class Lottery:
    """Draws accounts from within groups, in proportion to a weight."""

    def __init__(self, group: Ints) -> None:
        self._group, self._order = group, np.argsort(group, kind="stable")
        self._bounds = np.concatenate([[0], np.cumsum(np.bincount(group))])

    def draw(self, beside: Ints, weight: Floats, rng: np.random.Generator) -> Ints:
        """For each account, one of its group; itself where the whole group weighs nothing."""
        total = np.concatenate([[0], np.cumsum(weight[self._order])])
        low, high = total[self._bounds[self._group[beside]]], total[self._bounds[self._group[beside] + 1]]
        place = np.searchsorted(total, rng.uniform(low, high), side="right") - 1
        return np.where(high > low, self._order[place.clip(max=len(self._order) - 1)], beside)


def _cast(roles: tuple[Role, ...], count: int) -> Ints:
    """Roles by quota rather than by lot, so that a small network has them all."""
    return np.searchsorted(np.cumsum([role.share for role in roles]), (np.arange(count) + 0.5) / count)
