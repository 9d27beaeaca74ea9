"""Whether a new model should take the place of the current one."""

from dataclasses import dataclass

import numpy as np

from detector.ensemble.metrics import auprc
from detector.features.account_batch import AccountBatch
from detector.features.graph_view import GraphView
from detector.model import Model
from graphstore.columns import Array
from graphstore.runtime import memory_maps

_RESAMPLES = 200


@dataclass(frozen=True)
class ValidationSet:
    """Labelled accounts as `enwalk score` sees them. Any model judges each by a member that never saw its label."""

    batch: AccountBatch
    """Numbered by `graph`."""
    graph: GraphView
    spammer: Array
    weight: Array
    mean_degree: float

    def scores(self, model: Model) -> Array:
        memory_maps.release_pages()
        return model.scores(self.batch.renumbered(model.numbers(self.graph.accounts.ids)), self.mean_degree)


@dataclass(frozen=True)
class Comparison:
    first: float
    second: float
    low: float
    high: float
    """AUPRC of each, and the 95% interval of the first's lead."""


def compare(trial: ValidationSet, first: Model, second: Model) -> Comparison:
    """A paired bootstrap: both models are measured on the same resamples of the same accounts."""
    chance, pair, y = np.random.default_rng(0), (trial.scores(first), trial.scores(second)), trial.spammer
    leads = []
    for _ in range(_RESAMPLES):
        weight = trial.weight * chance.exponential(size=len(y))
        leads.append(auprc(y, pair[0], weight) - auprc(y, pair[1], weight))
    low, high = np.percentile(leads, [2.5, 97.5])
    return Comparison(auprc(y, pair[0], trial.weight), auprc(y, pair[1], trial.weight), float(low), float(high))


def objection(new: Model, current: Model | None, trial: ValidationSet | None) -> str | None:
    """Why the new model must not be promoted. Any model is better than none."""
    if current is None or not current.report.beats_chance:
        return None if current is None or new.report.beats_chance or new.learned is None else "it does not beat chance"
    if not new.report.beats_chance or trial is None:
        return "it does not beat chance"
    found = compare(trial, new, current)
    if found.high < 0:
        return f"its AUPRC of {found.first:.3f} is significantly below the current model's {found.second:.3f}"
    return None
