"""From a snapshot and its labels to a model, with an honest account of how good it is."""

from collections.abc import Collection

import numpy as np
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from detector import cuts, embedding, finishing, fitting, measures, stack, supervision
from detector.everyone import Everyone
from detector.means import Means
from detector.model import Model, Report
from detector.promotion import Trial
from detector.supervision import Examples
from graphstore import mapping
from graphstore.accounts import GENUINE, SPAMMER, UNLABELLED
from graphstore.columns import DAY, UNDATED, Array
from graphstore.errors import EnwalkError, require
from graphstore.snapshot import Snapshot
from graphstore.workers import Threads
from walker.plans import WalkPlan

_FEWEST = 2
_PLENTY = 30
"""With this many of each class, a stack that learns nothing shows that there is nothing to learn."""


def train(
    snapshot: Snapshot,
    labels: Array,
    walks: WalkPlan,
    means: Means = Means(),
    last: Model | None = None,
    without: Collection[str] = (),
) -> tuple[Model, Trial | None]:
    """A model, and the accounts to compare it with others on.

    `labels` holds UNLABELLED, GENUINE or SPAMMER for each account of the snapshot. The vectors of the `last` model
    are brought up to date, if that can be done. `without` names PARTS of the stack to leave out.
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

    embedded, workers = embedding.embed(snapshot, walks, means, last), means.workers or Threads(walks.threads)
    mapping.let_go()
    means.stage("Describing the accounts", 0)
    with threadpool_limits(1, "blas"):  # its idle threads spin, and would slow the trees
        examples, trial = trial_of(snapshot, labels, walks.seed)
        fitted = fitting.fit(trial, examples, embedded.vectors, walks.seed, without, workers, means.stage)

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
        walked=embedded.walked,
    )
    means.stage("Calibrating", 0)
    with threadpool_limits(1, "blas"):
        return finishing.model(report, fitted, trial, examples, labels, embedded.groundwork, workers), trial


def trial_of(snapshot: Snapshot, labels: Array, seed: int = 0) -> tuple[Examples, Trial]:
    graph, degree, chance = Everyone.of(snapshot), snapshot.mean_degree, np.random.default_rng(seed)
    examples = supervision.examples(graph, labels, degree, chance)
    grown = cuts.at_matching_ages(graph.take(examples.rows), examples.spammer, examples.weight, snapshot, chance)
    grown = cuts.with_profiles_alike(grown, examples.spammer, examples.weight, chance)
    return examples, Trial(grown, graph, examples.spammer, examples.population, degree)


def _accounts_per_day(graph: Everyone) -> float:
    """Over the last week. Where nothing is dated, the graph is taken to be a month's."""
    starts = graph.start
    starts = starts[starts != UNDATED]
    return max(1.0, float((starts > starts.max() - 7 * DAY).sum() / 7 if len(starts) else len(graph) / 30))
