"""AUPRC of the default detector and of its peers, on the accounts whose labels they were not given.

"Missed" is the detector's missed area, 1 − AUPRC, over the best peer's. With shuffled labels there is nothing to learn,
so a figure above guessing would show a leak.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.metrics import average_precision_score

import enwalk
from benchmarks import harness, labelled_graphs
from benchmarks.embedding import gensim_vectors
from benchmarks.harness import heading, row, timed
from detector.evaluation.baselines.neighbours import fit_trees, follow_matrix, label_propagation, neighbour_means
from detector.evaluation.baselines.vectors import logistic_log_odds
from detector.evaluation.splits import stratified_sample


def boosted_trees(follows, spammer, train):
    x = neighbour_means(follows)
    return fit_trees(x[train], spammer[train]).predict_proba(x)[:, 1]


def deepwalk_vectors(folder, ids):
    with TemporaryDirectory() as scratch:
        walks = Path(scratch, "walks.txt")
        harness.enwalk("walk", folder / "follows.csv.gz", "--method", "deepwalk", "--out", walks)
        seconds, keyed = gensim_vectors(walks, threads=2, seed=0)
    return seconds, np.array([keyed[name] if name in keyed else np.zeros(128) for name in ids])


def main():
    given = labelled_graphs.arguments(__doc__, splits=5)

    models = "enwalk", "boosted trees", "DeepWalk", "label propagation"
    heading("graph", "labels", *models, "guessing", "lead", "missed", "seconds, in that order")
    for graph in given.graphs:
        snapshot, spammer = labelled_graphs.read(given.data / graph)
        ids, follows = snapshot.accounts.ids.to_numpy(), follow_matrix(snapshot)
        embedding_seconds, vectors = deepwalk_vectors(given.data / graph, ids)

        def ours(_, y, train, snapshot=snapshot, ids=ids):
            return enwalk.Detector(snapshot).fit(ids[train], y[train]).predict_proba(ids)[:, 1]

        rivals = (ours, None), (boosted_trees, follows), (logistic_log_odds, vectors), (label_propagation, follows)
        for share, shuffled in ((0.5, False), (0.05, False), (0.5, True)):
            runs = []
            for seed in range(given.splits):
                y = np.random.default_rng(seed).permutation(spammer) if shuffled else spammer
                train = stratified_sample(y, share, 100 + seed)
                found = [timed(rival, data, y, train) for rival, data in rivals]
                runs.append(
                    [(seconds, average_precision_score(y[~train], scores[~train])) for seconds, scores in found]
                )
            (seconds, means), (_, spreads) = np.mean(runs, axis=0).T, np.std(runs, axis=0).T
            seconds[2] += embedding_seconds
            best = means[1:].max()
            row(
                graph,
                f"{share:.0%}" + ", shuffled" * shuffled,
                *(f"{mean:.3f} ± {spread:.3f}" for mean, spread in zip(means, spreads, strict=True)),
                f"{spammer.mean():.3f}",
                f"{means[0] - best:+.3f}",
                "" if shuffled else f"{(1 - means[0]) / (1 - best):.2f}",
                ", ".join(f"{s:.1f}" for s in seconds),
            )


if __name__ == "__main__":
    main()
