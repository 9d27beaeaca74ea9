"""From a snapshot and its labels to a model, with an honest account of how good it is."""

from collections.abc import Collection

import numpy as np
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from detector.ensemble import stack
from detector.features.graph_view import GraphView
from detector.model import Model, TrainingReport
from detector.registry.promotion import ValidationSet
from detector.training import calibrating, embedding, fitting, significance
from detector.training.labels import PLENTY, Examples, choose_examples
from detector.training.resources import Resources
from graphstore.accounts.state import GENUINE, SPAMMER, UNLABELLED
from graphstore.columns import DAY, UNDATED, Array, as_ids
from graphstore.runtime import memory_maps
from graphstore.runtime.errors import EnwalkError, require
from graphstore.runtime.workers import ThreadWorkers
from graphstore.snapshot import Snapshot
from walker.plans import WalkPlan

_FEWEST = 2


def train(
    snapshot: Snapshot,
    labels: Array,
    walks: WalkPlan,
    means: Resources = Resources(),
    last: Model | None = None,
    without: Collection[str] = (),
    flagged: Collection[str] = (),
) -> tuple[Model, ValidationSet | None]:
    """A model, and the accounts to compare it with others on.

    `labels` holds UNLABELLED, GENUINE or SPAMMER for each account of the snapshot. The vectors of the `last` model
    are brought up to date, if that can be done. `without` names PARTS of the stack to leave out. `flagged` names the
    accounts that got their labels because they were suspects, and so are no random sample.
    """
    require(
        set(without) < set(stack.FEATURE_GROUPS),
        "without",
        f"some, but not all, of {', '.join(stack.FEATURE_GROUPS)}",
        without,
    )
    # A ban list names many accounts that were never seen. Learning from them would teach that empty means spammer.
    observed = snapshot.accounts.observed
    if not observed.any():
        raise EnwalkError("The store has no follows, tweets or profiles to learn from: run enwalk ingest FILE first.")
    left_out = int((labels[~observed] != UNLABELLED).sum())
    snapshot, labels = snapshot.among(observed), labels[observed]
    spammers, genuine = int((labels == SPAMMER).sum()), int((labels == GENUINE).sum())
    unlearned = TrainingReport(
        "rank", len(labels), spammers, genuine, left_out, weights=walks.weights, learned_empty=False
    )
    if np.bincount(labels[~snapshot.accounts.is_empty] == SPAMMER, minlength=2).min() < _FEWEST:
        return Model(unlearned), None

    embedded, workers = embedding.embed(snapshot, walks, means, last), means.workers or ThreadWorkers(walks.threads)
    memory_maps.release_pages()
    means.stage("Describing the accounts", 0)
    with threadpool_limits(1, "blas"):  # its idle threads spin, and would slow the trees
        examples, trial = trial_of(snapshot, labels, walks.seed, flagged)
        if not examples.independent:
            return Model(unlearned), None
        fitted = fitting.fit(trial, examples, embedded.vectors, walks.seed, without, workers, means.stage)
        means.stage("Calibrating", 0)
        # These are the margins behind the scores that `enwalk score` gives the labelled accounts.
        rows = np.arange(len(examples.rows))
        margins = fitted.stack.margins(trial.batch, rows, examples.folds[examples.rows], trial.mean_degree, workers)

        plenty = examples.independent >= PLENTY
        beats_chance = significance.beats_chance(examples, fitted, margins, errors=3 if plenty else 2)
        if not beats_chance and not plenty:
            return Model(unlearned), None
        report = replace(
            unlearned,
            basis="lower bound" if examples.presumed.any() else "probability",
            presumed_genuine=int(examples.presumed.sum()),
            base_rate=float(np.average(examples.spammer, weights=examples.population)),
            beats_chance=beats_chance,
            verified=beats_chance and plenty,
            accounts_per_day=_accounts_per_day(trial.graph),
            walked=embedded.walked,
        )
        return calibrating.model(report, fitted, margins, trial, examples, labels, embedded.warm_start, workers), trial


def trial_of(
    snapshot: Snapshot, labels: Array, seed: int = 0, flagged: Collection[str] = ()
) -> tuple[Examples, ValidationSet]:
    graph, degree = GraphView.of(snapshot), snapshot.mean_degree
    suspects = snapshot.accounts.ids.is_in(as_ids(flagged).implode()).to_numpy()
    examples = choose_examples(graph, labels, degree, np.random.default_rng(seed), suspects)
    return examples, ValidationSet(graph.take(examples.rows), graph, examples.spammer, examples.population, degree)


def _accounts_per_day(graph: GraphView) -> float:
    """Over the last week. Where nothing is dated, the graph is taken to be a month's."""
    starts = graph.start
    starts = starts[starts != UNDATED]
    return max(1.0, float((starts > starts.max() - 7 * DAY).sum() / 7 if len(starts) else len(graph) / 30))
