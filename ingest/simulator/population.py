"""Draw the simulated accounts: their roles, their behaviour, and when each arrives and leaves.

A *community* is a group of about a hundred accounts that share a language and mostly follow each other. A *circle* is a
small group of one role that works together, and a circle of spammers is a campaign. Times are seconds since the stream
began. The order of the random draws fixes what a seed gives, here and in the other modules of the simulator.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ingest.simulator.roles import GENUINE, ROLES, SPAMMERS, Role
from ingest.simulator.scenario import DAY, Scenario

Ints = NDArray[np.int64]
Floats = NDArray[np.floating]
Evaders = dict[str, NDArray[np.bool_]]
"""Maps each evasion that is in use to a mask of the accounts that use it."""
NEVER = 2**40
"""The time of something that does not happen."""


class Population:
    """A population holds one array for each property of the accounts. `Role` describes those that it names."""

    def __init__(self, scenario: Scenario, rng: np.random.Generator) -> None:
        self._rng = rng
        self.size = n = scenario.accounts
        self.paper_day = scenario.paper_day
        spammers = max(len(SPAMMERS), round(n * scenario.spammer_share))
        self.role = np.append(_assign_roles(SPAMMERS, spammers), len(SPAMMERS) + _assign_roles(GENUINE, n - spammers))
        self.spammer = self.role < len(SPAMMERS)
        self.celebrities = spammers + np.arange(math.ceil(n / 1000))

        # Every fourth community speaks another language than English.
        block = rng.integers(max(1, n // 400), size=n)
        foreign = self._bernoulli("foreign")
        self.community = 4 * block + np.where(foreign, 3, rng.integers(3, size=n))
        self.language = np.where(foreign, 1 + block % 3, 0)

        # A circle is a run of accounts of one role, numbered by its first. A lone account is a circle of one.
        members = np.flatnonzero(self._bernoulli("in_circle"))
        leads = (rng.random(len(members)) < 0.1) | (np.diff(self.role[members], prepend=-1) != 0)
        self.circle = np.arange(n)
        self.circle[members] = np.maximum.accumulate(np.where(leads, members, 0))
        self.in_circle = np.bincount(self.circle, minlength=n)[self.circle] > 1
        self.language, self.community = self.language[self.circle], self.community[self.circle]

        heavy_tail = np.minimum(0.2 + rng.pareto(1.5, n), np.where(self.spammer, 10, n**0.5))
        self.popularity = self._mean("popularity") * heavy_tail
        self.popularity[self.celebrities] = max(n, 1000) ** 0.5 * (4 + rng.pareto(3, len(self.celebrities)))
        self.follows = scenario.follow_rate * self._lognormal("follows", 0.7)
        self.tweets = self._lognormal("tweets", 0.8)
        self.strangers, self.follows_back = self._beta("strangers", 8), self._beta("follows_back", 3)
        self.follows_back[self.celebrities] = 0.01
        self.unfollows = self._beta("unfollows", 3)
        self.fraud, self.adult = self._beta("fraud", 4), self._beta("adult", 1)
        self.template, self.link = self._beta("template", 4), self._beta("link", 5)
        self.repost, self.mention = self._beta("repost", 6), self._beta("mention", 6)
        self.hashtag, self.celebrity = self._beta("hashtag", 5), self._beta("celebrity", 10)

        self.arrives, self.leaves = self._draw_lifetimes(scenario.days * DAY)
        self.suspended = np.where(self.spammer, self.leaves, NEVER)
        age = np.where(self._bernoulli("aged"), rng.gamma(1.5, 400 * DAY, n).clip(max=4000 * DAY), rng.random(n) * DAY)
        self.created = self.arrives - age.astype(np.int64)
        self.labelled = self._draw_label_times(scenario)

    def active_period(self, day: int) -> tuple[Ints, Ints]:
        """Return the start and the end of the part of a day in which each account is active. It may be empty."""
        return self.arrives.clip(day * DAY, (day + 1) * DAY), self.leaves.clip(day * DAY, (day + 1) * DAY)

    def _draw_lifetimes(self, end: int) -> tuple[Ints, Ints]:
        """Draw the time at which each account arrives, and the time at which it falls silent."""
        rng, n = self._rng, self.size
        typical, spread, noise = self._mean("lifetime"), self._mean("lifetime_spread"), rng.normal(size=n)
        lifetime = np.where(self.spammer, typical + spread * noise, typical * np.exp(np.minimum(spread, 1) * noise))
        latest = end - self._mean("end_margin") * self.paper_day
        early = ~self.spammer & self._bernoulli("early")
        arrives = rng.random(n) * np.where(early, 15 * self.paper_day, latest)
        arrives[0] = 0  # Account 0 is a spammer, so even the smallest run sees a suspension.
        arrives = np.where(self.spammer, arrives[self.circle] + rng.random(n) * 4 * self.paper_day, arrives)
        arrives[self.celebrities], lifetime[self.celebrities] = 0, 10_000
        return arrives.astype(np.int64), (arrives + lifetime.clip(3) * self.paper_day).astype(np.int64)

    def _draw_label_times(self, scenario: Scenario) -> Ints:
        """Draw the time at which each account is labelled, which may be NEVER."""
        rng, times = self._rng, np.full(self.size, NEVER)
        spammers, genuine = np.flatnonzero(self.spammer), rng.permutation(np.flatnonzero(~self.spammer))
        rng.shuffle(spammers[1:])
        caught = spammers[: math.ceil(len(spammers) * scenario.labelled_spammers)]
        times[caught] = self.leaves[caught] + rng.exponential(4, len(caught)).clip(max=30) * self.paper_day
        cleared = genuine[: math.ceil(len(genuine) * scenario.labelled_genuine)]
        times[cleared] = rng.integers(self.arrives[cleared], scenario.days * DAY)
        return times

    def _mean(self, field: str) -> Floats:
        """Return, for each account, the value that its role has in this field of `Role`."""
        return np.array([getattr(role, field) for role in ROLES], dtype=np.float64).take(self.role)

    def _bernoulli(self, field: str) -> NDArray[np.bool_]:
        """Draw a flag for each account, with its role's probability."""
        return self._rng.random(self.size) < self._mean(field)

    def _lognormal(self, field: str, spread: float) -> Floats:
        """Draw a rate for each account, log-normally around its role's median."""
        return self._mean(field) * self._rng.lognormal(0, spread, self.size)

    def _beta(self, field: str, concentration: float) -> Floats:
        """Draw a probability for each account around its role's mean. A higher concentration keeps it closer."""
        mean = self._mean(field)
        return self._rng.beta(mean * concentration, (1 - mean) * concentration)


class GroupSampler:
    """Draws accounts from within groups, in proportion to a weight."""

    def __init__(self, group: Ints) -> None:
        self._group, self._order = group, np.argsort(group, kind="stable")
        self._bounds = np.concatenate([[0], np.cumsum(np.bincount(group))])

    def draw(self, accounts: Ints, weight: Floats, rng: np.random.Generator) -> Ints:
        """Draw one member of each given account's group, or the account itself if the whole group weighs nothing."""
        total = np.concatenate([[0], np.cumsum(weight[self._order])])
        low, high = total[self._bounds[self._group[accounts]]], total[self._bounds[self._group[accounts] + 1]]
        position = np.searchsorted(total, rng.uniform(low, high), side="right") - 1
        return np.where(high > low, self._order[position.clip(max=len(self._order) - 1)], accounts)


def _assign_roles(roles: tuple[Role, ...], count: int) -> Ints:
    """Assign roles by quota and not at random, so that a small network has them all."""
    return np.searchsorted(np.cumsum([role.share for role in roles]), (np.arange(count) + 0.5) / count)
