"""Defines the model in use, ready to answer moderators' questions about single accounts."""

from dataclasses import dataclass
from typing import Self

import msgspec
import numpy as np
import polars as pl

from detector import scoring
from detector.campaigns.grouping import unit_vectors
from detector.model import Model
from enwalk.review.accounts import Identity, identities
from graphstore.columns import Array, as_ids
from graphstore.store import Store, Transaction

_MAX_LOOKALIKES = 5


@dataclass(frozen=True)
class Score(Identity):
    """Holds an account's score as of now."""

    score: float
    basis: str
    """probability, lower bound or rank."""
    kind: str
    evidence: int
    reasons: list[str]


@dataclass(frozen=True)
class Lookalike:
    """Holds a known spammer, and the cosine between its vector and another account's."""

    account: str
    handle: str | None
    similarity: float


@dataclass(frozen=True)
class ActiveModel:
    """Holds a model, with the unit vectors of the spammers that were known when this was made."""

    name: str
    model: Model
    spammers: pl.Series
    vectors: Array
    centre: Array

    @classmethod
    def create(cls, store: Store, name: str, model: Model) -> Self:
        """Look up the spammers' vectors. This reads the label of every account."""
        if model.learned is None:
            return cls(name, model, as_ids([]), np.zeros((0, 1)), np.zeros(1))
        ids, vectors = as_ids(store.read(lambda tx: tx.ids_with_label("spammer"))), model.learned.vectors
        rows, centre = model.graph_rows(ids), vectors[:: 1 + len(vectors) // 20_000].mean(axis=0)
        return cls(name, model, ids.filter(rows >= 0), unit_vectors(vectors[rows[rows >= 0]], centre), centre)

    def scores(self, store: Store, ids: pl.Series) -> list[Score]:
        """Score these accounts, and return them most suspicious first."""
        if ids.is_empty():
            return []
        scored = scoring.score_accounts(store, self.model, ids)
        scored = scored.with_columns(pl.col("reasons").str.split("; ").fill_null([]))
        return msgspec.convert(scored.to_dicts(), list[Score])

    def lookalikes(self, tx: Transaction, account: str, neighbours: pl.Series) -> list[Lookalike]:
        """Return the spammers nearest to an account. One that came after training stands where its neighbours do."""
        own, theirs = self.model.graph_rows(as_ids(account)), self.model.graph_rows(neighbours)
        rows = own if own[0] >= 0 else theirs[theirs >= 0]
        if self.model.learned is None or not len(rows):
            return []
        similarity = self.vectors @ unit_vectors(self.model.learned.vectors[rows].mean(axis=0), self.centre)
        nearest = np.argsort(-similarity)[: 2 * _MAX_LOOKALIKES]
        cosines = dict(zip(self.spammers.gather(nearest), similarity[nearest].tolist(), strict=True))
        return [
            Lookalike(other, identity.handle, round(cosines[other], 3))
            for other, identity in identities(tx, cosines).items()
            if identity.label == "spammer" and other != account and cosines[other] > 0
        ][:_MAX_LOOKALIKES]
