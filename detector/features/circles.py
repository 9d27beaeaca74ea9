"""The accounts that one seems to work with, and what they are like.

One account's habits are noisy, but a campaign's are not. Its members start together and push the same names and
words. No label enters here, so these features speak of a campaign that nobody has reported yet.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from detector.features import behaviour
from detector.features.account_batch import AccountBatch
from detector.features.graph_view import GraphView
from detector.features.neighbours import Columns, Table
from graphstore.accounts.bags import Bags
from graphstore.columns import DAY, UNDATED, Array

GROUPS = ("cohort", "targets", "circle")
"""Neighbours that started when it did, accounts that it followed first, and accounts that keep naming what it does."""

_SHARED_HABITS = ("drops", "approaches", "advertises", "adult_pitches", "templates", "links")
_TARGET_HABITS = ("obliges", "approached", "approaches")
_COHORT_DAYS = 4
_CELEBRITIES = 0.002
_MOST_HASHES = 4_000_000


@dataclass(frozen=True)
class Lexicon:
    """Sums over the accounts that use each name or wording. In a large graph the rarest are left out."""

    hashes: Array
    sums: Array

    @classmethod
    def of(cls, bags: Bags, per_entry: Array) -> Self:
        """The first sum counts the accounts, and the others add up the columns of `per_entry`."""
        hashes, place, users = np.unique(bags.entries["value"], return_inverse=True, return_counts=True)
        kept = users > (np.partition(users, -_MOST_HASHES)[-_MOST_HASHES] if len(users) > _MOST_HASHES else 0)
        sums = [users[kept], *(np.bincount(place, column, len(hashes))[kept] for column in per_entry.T)]
        return cls(hashes[kept], np.column_stack(sums).astype(np.float32))

    @cached_property
    def fewest_users(self) -> float:
        return float(self.sums[:, 0].min(initial=np.inf))

    @cached_property
    def famous_from(self) -> float:
        return float(np.quantile(self.sums[:, 0], 1 - _CELEBRITIES)) if len(self.sums) else np.inf

    def among_others(self, bags: Bags, known: Array, per_entry: Array) -> Array:
        """Each entry's sums without its own account, or zeros where the others alone would have been left out."""
        found = np.zeros((len(bags.entries), self.sums.shape[1]), np.float32)
        if len(self.hashes):
            place = np.searchsorted(self.hashes, bags.entries["value"]).clip(max=len(self.hashes) - 1)
            own = known[bags.rows, None] * np.column_stack([np.ones(len(found)), per_entry])
            others = self.sums[place] - own
            shared = (self.hashes[place] == bags.entries["value"]) & (others[:, 0] >= self.fewest_users)
            found[shared] = others[shared]
        return found


@dataclass(frozen=True)
class Circles:
    """What a model freezes of its training graph for these features."""

    habits: Table
    """Less their means."""
    start: Array
    names: Lexicon
    wordings: Lexicon

    @classmethod
    def of(cls, graph: GraphView) -> Self:
        every = graph.described(behaviour.habits)
        habits = Table.of({name: every[name] for name in (*_SHARED_HABITS, *_TARGET_HABITS)}, len(graph))
        np.subtract(habits.values, habits.values.mean(axis=0, dtype=float), out=habits.values, casting="same_kind")
        names, wordings = graph.accounts.names, graph.accounts.wordings
        regulars = _regulars(names, habits.values[:, _places(habits, _SHARED_HABITS)])
        lexicons = Lexicon.of(names, regulars), Lexicon.of(wordings, _nothing(wordings))
        return cls(habits.mapped(graph.snapshot.folder), graph.start, *lexicons)

    def describe(self, batch: AccountBatch) -> Columns:
        return self._by_follows(batch) | self._by_names(batch) | self._by_wordings(batch)

    def _by_follows(self, batch: AccountBatch) -> Columns:
        start, known = batch.start, len(self.start)
        ties = np.flatnonzero((batch.ties["other"] < known) & (start != UNDATED)[batch.rows])
        rows, others = batch.rows[ties], batch.ties["other"][ties]

        def means(group: str, weights: Array, names: tuple[str, ...]) -> Columns:
            matrix = sparse.csr_array((weights.astype(np.float32), (rows, others)), shape=(len(batch), known))
            return self._shrunk(
                group, names, (matrix @ self.habits.values)[:, _places(self.habits, names)], matrix.sum(axis=1) + 2
            )

        together = np.exp(-np.abs(self.start[others] / DAY - start[rows] / DAY) / _COHORT_DAYS)
        found = {
            "cohort/size": np.bincount(rows, together, len(batch)) / (np.bincount(rows, None, len(batch)) + 2),
            **means("cohort", together, _SHARED_HABITS),
            **means("targets", batch.approaches[ties], _TARGET_HABITS),
        }
        return {name: np.where(start == UNDATED, np.nan, column) for name, column in found.items()}

    def _by_names(self, batch: AccountBatch) -> Columns:
        bags = batch.accounts.names
        own = _regulars(bags, self.habits.values[batch.numbers][:, _places(self.habits, _SHARED_HABITS)])
        found, times = self.names.among_others(bags, batch.numbers >= 0, own), bags.entries["count"]
        users, regulars = found[:, 0], found[:, 1].clip(0)
        # A name binds where it is rare, and where most of those who use it keep using it.
        bond = 5 * times * (times > 1) * regulars / (regulars + 2) / np.maximum(1, users) ** 2
        owners = sparse.csr_array((bond, np.arange(len(bond)), bags.offsets), shape=(len(batch), len(bond)))
        size, tweets = owners @ regulars, batch.accounts.state["tweets"]
        famous = users >= self.names.famous_from
        columns = {
            "celebrities": behaviour.log_odds(np.minimum(bags.total(times * famous), tweets), tweets, 0.15, 8),
            "circle/size": np.log(size + 0.1),
            **self._shrunk("circle", _SHARED_HABITS, owners @ found[:, 2:], size + 1),
        }
        return {name: np.where(tweets > 0, column, np.nan) for name, column in columns.items()}

    def _by_wordings(self, batch: AccountBatch) -> Columns:
        bags = batch.accounts.wordings
        shared = self.wordings.among_others(bags, batch.numbers >= 0, _nothing(bags))[:, 0] > 0
        times, total = bags.entries["count"], bags.total(bags.entries["count"])
        return {"copied": np.where(total > 0, behaviour.log_odds(bags.total(times * shared), total, 0.03, 5), np.nan)}

    def _shrunk(self, group: str, names: tuple[str, ...], sums: Array, weight: Array) -> Columns:
        kept = (self.habits.names[place] for place in _places(self.habits, names))
        return {f"{group}/{name}": sums[:, place] / weight for place, name in enumerate(kept)}


def _places(table: Table, names: tuple[str, ...]) -> list[int]:
    return [place for place, name in enumerate(table.names) if name in names]


def _regulars(names: Bags, habits: Array) -> Array:
    """For each entry that its account used more than once, a one and that account's habits."""
    again = np.asarray(names.entries["count"] > 1)
    return np.column_stack([again, again[:, None] * habits[names.rows]])


def _nothing(bags: Bags) -> Array:
    return np.zeros((len(bags.entries), 0))
