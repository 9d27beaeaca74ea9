"""AUPRC on a fifth of the accounts that training never saw: with all their follows, and with only their first ten."""

import numpy as np
from sklearn.metrics import average_precision_score

from benchmarks import labelled_graphs
from benchmarks.harness import heading, row
from detector.evaluation.baselines.neighbours import fit_trees, follow_matrix, neighbour_means
from detector.evaluation.splits import stratified_sample
from detector.training import pipeline
from graphstore.snapshot import Snapshot
from walker.plans import WalkPlan


def with_edges(snapshot, kept):
    return Snapshot.from_follows(snapshot.accounts.ids, snapshot.follower[kept], snapshot.followed[kept])


def first_ten(snapshot, new, chance):
    """A mask over the follows: those among old accounts, and the first ten that each newcomer made, in a made-up order."""
    order = np.lexsort((chance.random(len(snapshot.follower)), snapshot.follower))
    place = np.empty(len(order), int)
    place[order] = np.arange(len(order)) - np.searchsorted(snapshot.follower, snapshot.follower)
    return np.where(new[snapshot.follower], place < 10, ~new[snapshot.followed])


def one_split(snapshot, y, seed):
    new = stratified_sample(y, 0.2, seed)
    known = ~new & stratified_sample(y, 0.5, 1000 + seed)
    labels, before = np.where(known, 1 + y, 0), with_edges(snapshot, ~new[snapshot.follower] & ~new[snapshot.followed])
    model, _ = pipeline.train(before, labels, WalkPlan())
    peer = fit_trees(neighbour_means(follow_matrix(before))[known], y[known])
    for graph in (snapshot, with_edges(snapshot, first_ten(snapshot, new, np.random.default_rng(seed)))):
        retrained, _ = pipeline.train(graph, labels, WalkPlan())
        scores = [each.predict(each.graph_view(graph)).scores for each in (model, retrained)]
        scores.append(peer.predict_proba(neighbour_means(follow_matrix(graph)))[:, 1])
        yield [average_precision_score(y[new], each[new]) for each in scores]


def main():
    given = labelled_graphs.arguments(__doc__, splits=3)
    heading("graph", "follows", "enwalk, not retrained", "retrained", "share of that", "boosted trees", "lead")
    for graph in given.graphs:
        snapshot, y = labelled_graphs.read(given.data / graph)
        found = np.mean([list(one_split(snapshot, y, seed)) for seed in range(given.splits)], axis=0)
        for follows, (ours, retrained, peer) in zip(("all", "first ten"), found, strict=True):
            row(
                graph,
                follows,
                f"{ours:.3f}",
                f"{retrained:.3f}",
                f"{ours / retrained:.0%}",
                f"{peer:.3f}",
                f"{ours - peer:+.3f}",
            )


if __name__ == "__main__":
    main()
