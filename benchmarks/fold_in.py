"""Two ways to fold in a newcomer's vector, when a fifth of the accounts are new."""

import numpy as np
from scipy import sparse
from sklearn.metrics import average_precision_score

from benchmarks import labelled_graphs
from benchmarks.harness import heading, row
from benchmarks.newcomers import with_edges
from detector.evaluation.baselines.vectors import logistic_log_odds
from detector.evaluation.splits import stratified_sample
from detector.training import pipeline
from walker.graph import Graph
from walker.plans import WalkPlan
from walker.walks.walker import Walker


def mean_of_visited(walker, vectors, old):
    """For each account, the mean vector of the old accounts that its walks reach."""
    walks = np.concatenate(list(walker))
    start, visited = np.repeat(walks[:, 0], walks.shape[1] - 1), walks[:, 1:].ravel()
    counted = (visited >= 0) & old[visited] & (visited != start)
    visits = sparse.csr_array((np.ones(counted.sum()), (start[counted], visited[counted])), shape=(len(old),) * 2)
    return visits @ vectors / np.maximum(1, visits.sum(axis=1))[:, None]


def one_split(snapshot, y, seed):
    new = stratified_sample(y, 0.2, seed)
    known = ~new & stratified_sample(y, 0.5, 1000 + seed)
    labels, before = np.where(known, 1 + y, 0), with_edges(snapshot, ~new[snapshot.follower] & ~new[snapshot.followed])
    model, _ = pipeline.train(before, labels, WalkPlan())
    numbers, graph = model.graph_rows(snapshot.accounts.ids), Graph.from_snapshot(snapshot)
    old, vectors = numbers >= 0, model.learned.vectors[numbers]
    either = sparse.csr_array((old[graph.neighbours] * 1.0, graph.neighbours, graph.offsets), shape=(len(y),) * 2)
    folded = [
        either @ vectors / np.maximum(1, either.sum(axis=1))[:, None],
        *(mean_of_visited(Walker(graph, WalkPlan(walks=200, length=length)), vectors, old) for length in (2, 4)),
    ]
    return [average_precision_score(y[new], logistic_log_odds(each / each.std(), y, known)[new]) for each in folded]


def main():
    given = labelled_graphs.arguments(__doc__, splits=2)
    heading("graph", "neighbours' mean", "walks of 1 step", "of 3 steps")
    for graph in given.graphs:
        snapshot, y = labelled_graphs.read(given.data / graph)
        found = np.mean([one_split(snapshot, y, seed) for seed in range(given.splits)], axis=0)
        row(graph, *(f"{value:.3f}" for value in found))


if __name__ == "__main__":
    main()
