"""From a snapshot and its labels to a model, with an honest account of how good it is."""

import numpy as np
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from detector import measures, stack, supervision
from detector.calibration import Calibration
from detector.model import Learned, Model, Report
from detector.subjects import Subjects
from graphstore.accounts import GENUINE, SPAMMER, UNLABELLED
from graphstore.columns import Array
from graphstore.errors import EnwalkError
from graphstore.progress import Stage, silent
from graphstore.snapshot import Snapshot
from walker import skipgram
from walker.graph import Graph
from walker.plans import SkipGramPlan, WalkPlan
from walker.walks import Walker

_FEWEST = 2
_PLENTY = 30
"""With this many of each class, a stack that learns nothing shows that there is nothing to learn."""


def mean_degree(snapshot: Snapshot) -> float:
    """Over the accounts that have a follow."""
    return 2 * len(snapshot.follower) / max(1, int((snapshot.accounts.degree > 0).sum()))


def train(snapshot: Snapshot, labels: Array, walks: WalkPlan, stage: Stage = silent) -> Model:
    """`labels` holds UNLABELLED, GENUINE or SPAMMER for each account of the snapshot."""
    # A ban list names many accounts that were never seen. Learning from them would teach that empty means spammer.
    observed = snapshot.accounts.observed
    if not observed.any():
        raise EnwalkError("The store has no follows, tweets or profiles to learn from: run enwalk ingest FILE first.")
    left_out = int((labels[~observed] != UNLABELLED).sum())
    snapshot, labels = snapshot.among(observed), labels[observed]
    spammers, genuine = int((labels == SPAMMER).sum()), int((labels == GENUINE).sum())
    unlearned = Report("rank", len(labels), spammers, genuine, left_out)
    if min(spammers, len(labels) - spammers) < _FEWEST:
        return Model(unlearned)

    walker = Walker(Graph.of_snapshot(snapshot), walks, np.flatnonzero(snapshot.accounts.degree))
    vectors = skipgram.train(walker, SkipGramPlan(), stage("Embedding", len(walker)))
    del walker
    graph, degree = Subjects.of_snapshot(snapshot), mean_degree(snapshot)
    with threadpool_limits(1, "blas"):  # its idle threads spin, and would slow the trees
        examples = supervision.examples(graph, labels, degree, np.random.default_rng(walks.seed))
        fitted = stack.fit(
            snapshot,
            graph,
            vectors,
            examples,
            degree,
            walks.seed % 2**31,
            walks.threads,
            stage("Learning", stack.FOLDS),
        )

    y, weight = examples.spammer, examples.population
    roc_auc, plenty = measures.roc_auc(y, fitted.margins, weight), min(y.sum(), (~y).sum()) >= _PLENTY
    beats_chance = roc_auc > measures.roc_auc_by_chance(y, 3 if plenty else 2)
    if not beats_chance and not plenty:
        return Model(unlearned)
    report = replace(
        unlearned,
        basis="lower bound" if examples.presumed.any() else "probability",
        presumed_genuine=int(examples.presumed.sum()),
        auprc=measures.auprc(y, fitted.margins, weight),
        roc_auc=roc_auc,
        precision_at_100=measures.precision_at(100, y, fitted.margins, weight),
        base_rate=float(np.average(y, weights=weight)),
        beats_chance=beats_chance,
    )
    margins = np.concatenate([fitted.margins, fitted.newcomer_margins])
    calibration = (
        Calibration.fit(margins, np.tile(y, 2), np.tile(weight, 2)) if beats_chance else Calibration.flat(y, weight)
    )
    used = labels != UNLABELLED
    used[examples.rows] = True
    folds = np.where(used, stack.folds_of(snapshot.accounts.ids), stack.UNTRAINED).astype(np.int8)
    return Model(report, Learned(snapshot.accounts.ids, vectors, folds, fitted.stack, calibration))
