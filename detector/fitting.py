"""Training the stack, so that no member learns anything of its own fold's labels."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from detector import cuts, experts, features
from detector.circles import Circles
from detector.experts import Sight
from detector.features import Neighbourhoods, Table
from detector.learners import Linear
from detector.promotion import Trial
from detector.stack import FOLDS, Frozen, Stack, folds_of, matrix, part_of
from detector.supervision import Examples
from graphstore.columns import Array
from graphstore.errors import require
from graphstore.progress import Advance
from graphstore.snapshot import Snapshot
from walker.plans import WalkPlan

_VECTOR_PENALTY = 20.0
_NEWCOMER_WEIGHT = 0.5


@dataclass(frozen=True)
class Fitted:
    stack: Stack
    margins: Array
    """For each example at a matching age, from the member that never saw it."""
    newcomer_margins: Array
    """The same for each example cut to a newcomer."""


def fit(
    snapshot: Snapshot,
    trial: Trial,
    examples: Examples,
    vectors: Array,
    plan: WalkPlan,
    without: Collection[str],
    advance: Advance,
) -> Fitted:
    """`advance` hears of each member as it is done."""
    graph, seed = trial.graph, plan.seed % 2**31
    everywhere = Neighbourhoods(graph.relations, len(graph))
    surroundings = features.surroundings(graph, everywhere, trial.mean_degree)
    centre = vectors.mean(axis=0, where=graph.accounts.degree[:, None] > 0) if len(graph.ties) else vectors[0]
    frozen = Frozen(vectors, surroundings, centre, Circles.of(graph))

    # Each example has two rows: as it is at a matching age, and as a newcomer.
    views = trial.subjects, cuts.as_newcomers(trial.subjects, snapshot, np.random.default_rng(seed))
    arounds = [Neighbourhoods(view.relations, len(graph)) for view in views]
    described = [frozen.describe(view, around, trial.mean_degree) for view, around in zip(views, arounds, strict=True)]
    columns = {name: np.concatenate([view[name] for view in described]) for name in described[0]}
    fold, y = np.tile(folds_of(graph.accounts.ids)[examples.rows], 2), np.tile(examples.spammer, 2)
    weight = np.concatenate([examples.weight, examples.weight * _NEWCOMER_WEIGHT])

    hiding = _Hiding(everywhere, vectors, examples, folds_of(graph.accounts.ids), arounds[0].mean_of(vectors))
    tables, around = [hiding.table(k) for k in range(FOLDS)], Neighbourhoods.stacked(arounds)
    in_fold = [np.flatnonzero(fold == k) for k in range(FOLDS)]
    around_fold = [around.take(rows) for rows in in_fold]
    # Member k sees fold j as it looks with the labels of both hidden.
    seen = {(k, k): features.with_labels(around_fold[k], tables[k]) for k in range(FOLDS)}
    for j, k in combinations(range(FOLDS), 2):
        table = hiding.table(j, k)
        seen[k, j], seen[j, k] = (features.with_labels(around_fold[each], table) for each in (j, k))

    names = [name for name, column in columns.items() if features.varies(column)]
    names = [name for name in (*names, *seen[0, 0]) if part_of(name) not in without]
    require(bool(names), "without", "such that some feature of this graph is left", without)
    plain, sight = matrix(columns, names, len(y)), _sight(names)
    panels, margins = [], []
    for k in range(FOLDS):
        labelled = np.empty((len(y), len(names) - plain.shape[1]), np.float32)
        for j, rows in enumerate(in_fold):
            labelled[rows] = matrix(seen[k, j], names, len(rows))
        x, used = np.hstack([plain, labelled]), fold != k
        panels.append(experts.train(x[used], y[used], weight[used], sight, seed + k, plan.threads))
        margins.append(np.column_stack([expert.margin(x[in_fold[k]]) for expert in panels[k]]))
        advance(1)

    held_out = np.concatenate(margins)[np.argsort(np.concatenate(in_fold))]
    members, blended = [], np.zeros(len(y))
    for k, rows in enumerate(in_fold):
        shares, intercept = experts.shares(held_out[fold != k], y[fold != k], weight[fold != k])
        members.append(experts.Member.of(tables[k], panels[k], shares, intercept))
        blended[rows] = held_out[rows] @ shares + intercept
    return Fitted(Stack(frozen, members, names), *np.split(blended, 2))


@dataclass(frozen=True)
class _Hiding:
    """Tables of what each account tells of its neighbours, given the labels of only some folds."""

    everywhere: Neighbourhoods
    vectors: Array
    examples: Examples
    folds: Array
    company: Array
    """The mean vector of each example's neighbours."""

    def table(self, *hidden: int) -> Table:
        examples, vectors, shown = self.examples, self.vectors, ~np.isin(self.folds, hidden)
        used = shown[examples.rows]
        target = examples.spammer[used], examples.weight[used]
        # The first learns what a spammer's own vector is like, and the second what its neighbours' mean vector is like.
        own = Linear.fit(vectors[examples.rows[used]], *target, _VECTOR_PENALTY)
        near = Linear.fit(self.company[used], *target, _VECTOR_PENALTY)
        scores = {"likeness": np.tanh(own.margin(vectors) / 4), "company": (vectors - near.centre) @ near.slopes}
        spammer, genuine = examples.known_spammer & shown, examples.known_genuine & shown
        return features.label_table(self.everywhere, spammer, genuine, scores)


def _sight(names: list[str]) -> Sight:
    parts = np.array([part_of(name) for name in names])
    vector = np.array([name.startswith(features.DIRECTION) for name in names])
    conduct = np.isin(parts, ("behaviour", "circles"))
    has_conduct = bool({"advertises", "approaches", "profile_balance"} & set(names)) and not conduct.all()
    return Sight(*map(np.flatnonzero, (~vector, conduct | (parts == "neighbours"), vector, conduct & has_conduct)))
