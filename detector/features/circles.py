"""Describes the accounts that one seems to work with.

One account's behaviour is noisy, but a campaign's is not. Its members start together and push the same names and
words. No label enters here, so these features can show a campaign that nobody has reported yet.

An account's *cohort* is the neighbours that started when it did, and its *targets* are the accounts that it followed
first. Its *circle* is the accounts that keep using the same *names*, which are mentions and hashtags. A *regular* of a
name has used it more than once.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from detector.features.account_batch import AccountBatch, first_event_time
from detector.features.behaviour import NO_TWEETS, smoothed_log_odds, smoothed_rates
from detector.features.family import Family, Feature, FeatureInputs, SeenBy, TrainingGraph
from detector.features.tables import Columns, PerAccount, Table, impute
from graphstore.accounts.bags import Bags
from graphstore.columns import DAY, UNDATED, Array

_PEER_RATES = ("unfollow_rate", "initiation_rate", "fraud_rate", "adult_rate", "wording_repetition", "link_rate")
_TARGET_RATES = ("follow_back_rate", "incoming_follow_rate", "initiation_rate")
_COHORT_DAYS = 4
_POPULAR_SHARE = 0.002
"""This share of the names, those with the most users, counts as celebrities and trends."""
_MAX_HASHES = 4_000_000

_ON_FOLLOWS = {
    "cohort": "the neighbours that started when it did behave like a spammer's",
    "targets": "it picks accounts to follow as spammers do",
}
_ON_TWEETS = {
    "circle": "the accounts that push the same names and hashtags behave like a spammer's",
    "popular_names": "it names celebrities and trends about as often as spammers do",
    "shared_wordings": "it shares its wordings with other accounts about as often as spammers do",
}


@dataclass(frozen=True)
class Lexicon:
    """A lexicon has sums over the accounts that use each name or wording. In a large graph the rarest are left out."""

    hashes: Array
    sums: Array
    """The first column counts the users."""

    @classmethod
    def from_bags(cls, bags: Bags, per_entry: Array) -> Self:
        """Count the users of each value in the bags, and add up the columns of `per_entry` over them."""
        hashes, place, users = np.unique(bags.entries["value"], return_inverse=True, return_counts=True)
        common = users > (np.partition(users, -_MAX_HASHES)[-_MAX_HASHES] if len(users) > _MAX_HASHES else 0)
        sums = [users[common], *(np.bincount(place, column, len(hashes))[common] for column in per_entry.T)]
        return cls(hashes[common], np.column_stack(sums).astype(np.float32))

    @cached_property
    def min_users(self) -> float:
        """Return the fewest users that any value in the lexicon has."""
        return float(self.sums[:, 0].min(initial=np.inf))

    @cached_property
    def popular_users(self) -> float:
        """Return the number of users from which a value counts as popular."""
        return float(np.quantile(self.sums[:, 0], 1 - _POPULAR_SHARE)) if len(self.sums) else np.inf

    def sums_of_others(self, bags: Bags, in_graph: Array, per_entry: Array) -> Array:
        """Return each entry's sums without its own account, or zeros if the others alone would have been left out."""
        sums = np.zeros((len(bags.entries), self.sums.shape[1]), np.float32)
        if len(self.hashes):
            place = np.searchsorted(self.hashes, bags.entries["value"]).clip(max=len(self.hashes) - 1)
            others = self.sums[place] - in_graph[bags.rows, None] * np.column_stack([np.ones(len(sums)), per_entry])
            shared = (self.hashes[place] == bags.entries["value"]) & (others[:, 0] >= self.min_users)
            sums[shared] = others[shared]
        return sums


@dataclass(frozen=True)
class Circles(Family):
    """This family averages smoothed rates over an account's cohort, targets and circle."""

    name = "circles"

    rates: Table
    """These are the smoothed rates, less their means."""
    start: PerAccount
    names: Lexicon
    wordings: Lexicon

    @classmethod
    def fit(cls, graph: TrainingGraph) -> Self:
        """Freeze each account's rates and start, and the users of each name and wording."""
        accounts, columns = graph.view.accounts, graph.view.map_batches(smoothed_rates, graph.threads)
        columns = impute({name: columns[name] for name in (*_PEER_RATES, *_TARGET_RATES)})
        rates = Table.from_columns(columns, len(accounts), graph.view.snapshot.folder)
        np.subtract(rates.values, rates.values.mean(axis=0, dtype=float), out=rates.values, casting="same_kind")
        names = Lexicon.from_bags(accounts.names, _regulars(accounts.names, rates, np.arange(len(accounts))))
        wordings = Lexicon.from_bags(accounts.wordings, _no_columns(accounts.wordings))
        return cls(rates, first_event_time(accounts), names, wordings)

    def compute(self, inputs: FeatureInputs) -> list[Feature]:
        """Return the features that come from an account's follows, from its names and from its wordings."""
        return [*self._by_follows(inputs.batch), *self._by_names(inputs.batch), *self._by_wordings(inputs.batch)]

    def explain(self, batch: AccountBatch) -> list[dict[str, str]]:
        """Return the sentences, of which those on tweets need the account to have some."""
        no_tweets = dict.fromkeys(_ON_TWEETS, NO_TWEETS)
        return [_ON_FOLLOWS | (_ON_TWEETS if tweets else no_tweets) for tweets in batch.accounts.state["tweets"]]

    def _by_follows(self, batch: AccountBatch) -> list[Feature]:
        start, shape = batch.start, (len(batch), len(self.start))
        edges = np.flatnonzero((batch.edges["other"] < len(self.start)) & (start != UNDATED)[batch.owners])
        rows, others = batch.owners[edges], batch.edges["other"][edges]

        def means(weights: Array, names: tuple[str, ...]) -> Columns:
            matrix = sparse.csr_array((weights.astype(np.float32), (rows, others)), shape)
            sums, total = matrix @ self.rates.values, matrix.sum(axis=1) + 2
            return {name: sums[:, place] / total for name, place in _places(self.rates, names).items()}

        closeness = np.exp(-np.abs(self.start[others] / DAY - start[rows] / DAY) / _COHORT_DAYS)
        size = np.bincount(rows, closeness, len(batch)) / (np.bincount(rows, None, len(batch)) + 2)
        cohort = _features("cohort", {"size": size} | means(closeness, _PEER_RATES), start != UNDATED)
        return cohort + _features("targets", means(batch.initiated[edges], _TARGET_RATES), start != UNDATED)

    def _by_names(self, batch: AccountBatch) -> list[Feature]:
        bags, tweets = batch.accounts.names, batch.accounts.state["tweets"]
        sums = self.names.sums_of_others(bags, batch.graph_rows >= 0, _regulars(bags, self.rates, batch.graph_rows))
        counts, users, regulars = bags.entries["count"], sums[:, 0], sums[:, 1].clip(0)
        # A name weighs most where it is rare, and where most of those who use it keep using it.
        weight = 5 * counts * (counts > 1) * regulars / (regulars + 2) / np.maximum(1, users) ** 2
        matrix = sparse.csr_array((weight, np.arange(len(weight)), bags.offsets), (len(batch), len(weight)))
        size = matrix @ regulars
        means = dict(zip(_places(self.rates, _PEER_RATES), (matrix @ sums[:, 2:]).T / (size + 1), strict=True))
        popular = np.minimum(bags.total(counts * (users >= self.names.popular_users)), tweets)
        features = _features("popular_names", {"rate": smoothed_log_odds(popular, tweets, 0.15, 8)}, tweets > 0)
        return features + _features("circle", {"size": np.log(size + 0.1)} | means, tweets > 0)

    def _by_wordings(self, batch: AccountBatch) -> list[Feature]:
        bags = batch.accounts.wordings
        is_shared = self.wordings.sums_of_others(bags, batch.graph_rows >= 0, _no_columns(bags))[:, 0] > 0
        shared, total = bags.total(bags.entries["count"] * is_shared), bags.total(bags.entries["count"])
        return _features("shared_wordings", {"rate": smoothed_log_odds(shared, total, 0.03, 5)}, total > 0)


def _features(topic: str, columns: Columns, observed: Array) -> list[Feature]:
    """Return the columns as the features of a topic, with NaN outside the mask `observed`."""
    masked = {name: np.where(observed, column, np.nan) for name, column in columns.items()}
    return [Feature(f"{topic}/{name}", column, topic, SeenBy.ALL) for name, column in masked.items()]


def _places(table: Table, names: tuple[str, ...]) -> dict[str, int]:
    """Return the column of each of these names that the table has, in the table's order."""
    return {name: place for place, name in enumerate(table.names) if name in names}


def _regulars(names: Bags, rates: Table, graph_rows: Array) -> Array:
    """Return for each entry a one and its account's rates if that account is a regular of the name, and else zeros."""
    is_regular = np.asarray(names.entries["count"] > 1)
    own_rates = rates.values[graph_rows][:, list(_places(rates, _PEER_RATES).values())]
    return np.column_stack([is_regular, is_regular[:, None] * own_rates[names.rows]])


def _no_columns(bags: Bags) -> Array:
    """Return a matrix with a row for each entry and no column."""
    return np.zeros((len(bags.entries), 0))
