"""From a snapshot and its labels to a model, with an honest account of how good it is."""

import dataclasses
from collections.abc import Collection

import numpy as np
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from detector import cuts, finishing, fitting, measures, stack, supervision
from detector.model import Model, Report
from detector.promotion import Trial
from detector.subjects import Subjects
from detector.supervision import Examples
from graphstore.accounts import GENUINE, SPAMMER, UNLABELLED
from graphstore.columns import DAY, UNDATED, Array
from graphstore.errors import EnwalkError, require
from graphstore.progress import Stage, silent
from graphstore.snapshot import Snapshot
from walker import skipgram
from walker.graph import Graph
from walker.plans import SkipGramPlan, WalkPlan
from walker.walks import Walker

_WARM_WALKS = 3
_STEPS_PER_SECOND = 500_000
"""What one thread embeds on a graph far larger than its cache."""
_FEWEST = 2
_PLENTY = 30
"""With this many of each class, a stack that learns nothing shows that there is nothing to learn."""


def mean_degree(snapshot: Snapshot) -> float:
    """Over the accounts that have a follow."""
    return 2 * len(snapshot.follower) / max(1, int((snapshot.accounts.degree > 0).sum()))


def train(
    snapshot: Snapshot,
    labels: Array,
    walks: WalkPlan,
    stage: Stage = silent,
    warm: Model | None = None,
    budget: float | None = None,
    without: Collection[str] = (),
) -> tuple[Model, Trial | None]:
    """A model, and the accounts to compare it with others on.

    `labels` holds UNLABELLED, GENUINE or SPAMMER for each account of the snapshot. The embedding starts from the
    vectors of `warm`, and takes about `budget` seconds at most. `without` names PARTS of the stack to leave out.
    """
    require(set(without) < set(stack.PARTS), "without", f"some, but not all, of {', '.join(stack.PARTS)}", without)
    # A ban list names many accounts that were never seen. Learning from them would teach that empty means spammer.
    observed = snapshot.accounts.observed
    if not observed.any():
        raise EnwalkError("The store has no follows, tweets or profiles to learn from: run enwalk ingest FILE first.")
    left_out = int((labels[~observed] != UNLABELLED).sum())
    snapshot, labels = snapshot.among(observed), labels[observed]
    spammers, genuine = int((labels == SPAMMER).sum()), int((labels == GENUINE).sum())
    unlearned = Report("rank", len(labels), spammers, genuine, left_out, weights=walks.weights)
    if min(spammers, len(labels) - spammers) < _FEWEST:
        return Model(unlearned), None

    vectors = _embed(snapshot, walks, stage, warm, budget)
    with threadpool_limits(1, "blas"):  # its idle threads spin, and would slow the trees
        examples, trial = trial_of(snapshot, labels, walks.seed)
        fitted = fitting.fit(snapshot, trial, examples, vectors, walks, without, stage("Learning", stack.FOLDS))

    y, weight = examples.spammer, examples.population
    roc_auc, plenty = measures.roc_auc(y, fitted.margins, weight), bool(min(y.sum(), (~y).sum()) >= _PLENTY)
    beats_chance = roc_auc > measures.roc_auc_by_chance(y, 3 if plenty else 2)
    if not beats_chance and not plenty:
        return Model(unlearned), None
    report = replace(
        unlearned,
        basis="lower bound" if examples.presumed.any() else "probability",
        presumed_genuine=int(examples.presumed.sum()),
        auprc=measures.auprc(y, fitted.margins, weight),
        roc_auc=roc_auc,
        precision_at_100=measures.precision_at(100, y, fitted.margins, weight),
        base_rate=float(np.average(y, weights=weight)),
        beats_chance=beats_chance,
        verified=beats_chance and plenty,
        accounts_per_day=_accounts_per_day(trial.graph),
    )
    with threadpool_limits(1, "blas"):
        return finishing.model(report, fitted, snapshot, trial, examples, labels), trial


def trial_of(snapshot: Snapshot, labels: Array, seed: int = 0) -> tuple[Examples, Trial]:
    graph, degree, chance = Subjects.of_snapshot(snapshot), mean_degree(snapshot), np.random.default_rng(seed)
    examples = supervision.examples(graph, labels, degree, chance)
    grown = cuts.at_matching_ages(graph.take(examples.rows), examples.spammer, examples.weight, snapshot, chance)
    grown = cuts.with_profiles_alike(grown, examples.spammer, examples.weight, chance)
    return examples, Trial(grown, graph, examples.spammer, examples.population, degree)


def _embed(snapshot: Snapshot, plan: WalkPlan, stage: Stage, warm: Model | None, budget: float | None) -> Array:
    starts, known = np.flatnonzero(snapshot.accounts.degree), None
    if warm and warm.learned:
        numbers = warm.numbers(snapshot.accounts.ids)
        known = np.flatnonzero(numbers >= 0), warm.learned.vectors[numbers[numbers >= 0]]
        plan = dataclasses.replace(plan, walks=_WARM_WALKS if len(known[0]) > 0.5 * len(numbers) else plan.walks)
    if budget is not None:
        steps = budget * plan.threads * _STEPS_PER_SECOND / max(1, len(starts))
        walks = int(np.clip(steps // plan.length, 1, plan.walks))
        plan = dataclasses.replace(plan, walks=walks, length=int(np.clip(steps // walks, 10, plan.length)))
    walker = Walker(Graph.of_snapshot(snapshot), plan, starts)
    return skipgram.train(walker, SkipGramPlan(), stage("Embedding", len(walker)), known)


def _accounts_per_day(graph: Subjects) -> float:
    """Over the last week. Where nothing is dated, the graph is taken to be a month's."""
    starts = graph.start[graph.start != UNDATED]
    return max(1.0, float((starts > starts.max() - 7 * DAY).sum() / 7 if len(starts) else len(graph) / 30))
