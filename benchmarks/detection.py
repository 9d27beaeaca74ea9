"""AUPRC of the default detector and of its peers, on the accounts whose labels they were not given."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.metrics import average_precision_score

import enwalk
from benchmarks import detection_peers as peers
from benchmarks import harness, labelled_graphs
from benchmarks.embedding import gensim_vectors
from benchmarks.harness import heading, row, timed


def deepwalk_vectors(folder, ids):
    with TemporaryDirectory() as scratch:
        walks = Path(scratch, "walks.txt")
        harness.enwalk("walk", folder / "follows.csv.gz", "--method", "deepwalk", "--out", walks)
        seconds, keyed = gensim_vectors(walks, threads=2, seed=0)
    return seconds, np.array([keyed[name] if name in keyed else np.zeros(128) for name in ids])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with GRAPH/follows.csv.gz and GRAPH/labels.csv")
    parser.add_argument("--graphs", nargs="+", default=["1ks-10kn", "twitter-sh"])
    parser.add_argument("--splits", type=int, default=5)
    given = parser.parse_args()

    heading(
        "graph", "labels", "enwalk", "boosted trees", "DeepWalk", "label propagation", "lead", "seconds, in that order"
    )
    for graph in given.graphs:
        snapshot, y = labelled_graphs.read(given.data / graph)
        ids, follows = snapshot.accounts.ids.to_numpy(), labelled_graphs.matrix(snapshot)
        embedding_seconds, vectors = deepwalk_vectors(given.data / graph, ids)

        def ours(_, y, train, snapshot=snapshot, ids=ids):
            return enwalk.Detector(snapshot).fit(ids[train], y[train]).predict_proba(ids)[:, 1]

        rivals = (
            (ours, None),
            (peers.boosted_trees, follows),
            (peers.vectors_and_logistic, vectors),
            (peers.label_propagation, follows),
        )
        for share in (0.5, 0.05):
            runs = []
            for seed in range(given.splits):
                train = labelled_graphs.split(y, share, 100 + seed)
                found = [timed(rival, data, y, train) for rival, data in rivals]
                runs.append(
                    [(seconds, average_precision_score(y[~train], scores[~train])) for seconds, scores in found]
                )
            (seconds, means), (_, spreads) = np.mean(runs, axis=0).T, np.std(runs, axis=0).T
            seconds[2] += embedding_seconds
            cells = (f"{mean:.3f} ± {spread:.3f}" for mean, spread in zip(means, spreads, strict=True))
            row(
                graph,
                f"{share:.0%}",
                *cells,
                f"{means[0] - means[1:].max():+.3f}",
                ", ".join(f"{s:.1f}" for s in seconds),
            )


if __name__ == "__main__":
    main()
