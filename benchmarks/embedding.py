"""The whole `enwalk embed` command against gensim's training alone, on the same walks, threads and settings."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from gensim.models import Word2Vec
from threadpoolctl import threadpool_limits

from benchmarks.harness import enwalk, heading, row, timed
from benchmarks.node_classes import f1


def gensim_vectors(walks, threads, seed):
    """Seconds for `train` alone, not for counting the vocabulary, and the vectors."""
    model = Word2Vec(vector_size=128, window=10, sg=1, negative=5, min_count=1, workers=threads, seed=seed)
    model.build_vocab(corpus_file=str(walks))
    seconds, _ = timed(model.train, corpus_file=str(walks), total_words=model.corpus_total_words, epochs=1)
    return seconds, model.wv


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with GRAPH/edges.csv.gz and GRAPH/classes.csv")
    parser.add_argument("--graphs", nargs="+", default=["blogcatalog", "cora", "citeseer", "wiki"])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seeds", type=int, default=3)
    given = parser.parse_args()

    heading("graph", "gensim, s", "enwalk, s", "ratio", "gensim micro / macro F1", "enwalk micro / macro F1")
    with TemporaryDirectory() as scratch, threadpool_limits(1, "blas"):
        walks, out = Path(scratch, "walks.txt"), Path(scratch, "vectors.npz")
        for graph in given.graphs:
            edges, classes, runs = given.data / graph / "edges.csv.gz", given.data / graph / "classes.csv", []
            enwalk("embed", edges, "--out", out, "--walks", 1)  # compiles the kernels, if this is the first run
            for seed in range(given.seeds):
                options = edges, "--method", "deepwalk", "--threads", given.threads, "--seed", seed
                enwalk("walk", *options, "--out", walks)
                theirs, keyed = gensim_vectors(walks, given.threads, seed)
                ours, found = enwalk("embed", *options, "--out", out), np.load(out)
                quality = *f1(keyed.index_to_key, keyed.vectors, classes), *f1(found["ids"], found["vectors"], classes)
                runs.append([theirs, ours, *quality])
            theirs, ours, *quality = np.mean(runs, axis=0)
            scores = (f"{micro:.3f} / {macro:.3f}" for micro, macro in (quality[:2], quality[2:]))
            row(graph, f"{theirs:.1f}", f"{ours:.1f}", f"{theirs / ours:.1f}×", *scores)


if __name__ == "__main__":
    main()
