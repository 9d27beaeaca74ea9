"""One task by one peer. It runs in that peer's own environment, and prints its result as JSON.

Walks are timed by each library's fastest path, to arrays of numbers, with the graph loaded and the code compiled.
"""

import csv
import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

THREADS, LENGTH, WALKS, WINDOW, DIMENSIONS = 2, 80, 10, 10, 128
os.environ["RAYON_NUM_THREADS"] = os.environ["NUMBA_NUM_THREADS"] = str(THREADS)


class FastNode2Vec:
    def __init__(self, edges):
        import fastnode2vec

        with open(edges) as file:  # noqa: PTH123
            self.graph = fastnode2vec.Graph(csv.reader(file), directed=False, weighted=False, verbose=False)

    def walker(self, bias):
        from fastnode2vec.graph import _random_walk

        graph = self.graph

        def some(starts):
            return [_random_walk(graph.indptr, graph.indices, LENGTH, bias, bias, start) for start in starts.tolist()]

        def walk(count):
            starts = np.random.default_rng(0).integers(len(graph.node_names), size=count)
            with ThreadPoolExecutor(THREADS) as pool:
                list(pool.map(some, np.array_split(starts, THREADS)))

        return walk

    def embed(self, bias):
        import fastnode2vec

        model = fastnode2vec.Node2Vec(self.graph, DIMENSIONS, LENGTH, WINDOW, p=bias, q=bias, workers=THREADS)
        model.train(epochs=WALKS, verbose=False)
        return model.wv.index_to_key, model.wv.vectors


class PecanPy:
    def __init__(self, edges):
        from pecanpy.graph import SparseGraph

        self.graph = SparseGraph()
        self.graph.read_edg(edges, weighted=False, directed=False, delimiter=",")

    def mode(self, bias):
        """The modes that its documents advise for these graphs."""
        from pecanpy import pecanpy

        mode = pecanpy.FirstOrderUnweighted() if bias == 1 else pecanpy.SparseOTF(p=bias, q=bias, workers=THREADS)
        vars(mode).update(vars(self.graph))
        return mode

    def walker(self, bias):
        from numba_progress import ProgressBar

        mode = self.mode(bias)
        steps = mode.get_has_nbrs(), mode.get_move_forward()

        def walk(count):
            starts = np.random.default_rng(0).integers(mode.num_nodes, size=count).astype(np.uint32)
            with ProgressBar(total=count, disable=True) as progress:
                mode._random_walks(count, LENGTH - 1, None, starts, *steps, progress)

        return walk

    def embed(self, bias):
        mode = self.mode(bias)
        return mode.nodes, mode.embed(DIMENSIONS, WALKS, LENGTH - 1, WINDOW)


class Grape:
    """Its second-order walks look at no more than 100 neighbours, which is its default, and is not exact."""

    def __init__(self, edges):
        from ensmallen import Graph

        ends = {"sources_column_number": 0, "destinations_column_number": 1, "edge_list_header": False}
        self.graph = Graph.from_csv(edge_path=edges, edge_list_separator=",", directed=False, verbose=False, **ends)
        self.graph.enable()

    def walker(self, bias):
        weights = {} if bias == 1 else {"return_weight": 1 / bias, "explore_weight": 1 / bias}
        return lambda count: self.graph.random_walks(count, walk_length=LENGTH, **weights)

    def embed(self, bias):
        from ensmallen import models

        walks = {"walk_length": LENGTH, "iterations": WALKS, "return_weight": 1 / bias, "explore_weight": 1 / bias}
        pairs = {"window_size": WINDOW // 2, "number_of_negative_samples": 5}  # the mean of word2vec's random window
        model = models.SkipGram(embedding_size=DIMENSIONS, epochs=1, verbose=False, **walks, **pairs)
        return self.graph.get_node_names(), model.fit_transform(self.graph)[0]


def steps_per_second(walk):
    """The best of three runs, each long enough to take about a second."""
    walk(100)
    rates = [0]
    for count in (2_000, None, None):
        count = count or int(np.clip(rates[-1] / LENGTH, 2_000, 1_000_000))
        began = time.perf_counter()
        walk(count)
        rates.append(count * LENGTH / (time.perf_counter() - began))
    return max(rates)


if __name__ == "__main__":
    peer, edges, out = sys.argv[1], sys.argv[2], sys.argv[3:]
    loaded = {"fastnode2vec": FastNode2Vec, "PecanPy": PecanPy, "GRAPE": Grape}[peer](edges)
    if out:
        ids, vectors = loaded.embed(0.25)
        np.savez(out[0], ids=np.array(ids, str), vectors=vectors)
    else:
        print(json.dumps([steps_per_second(loaded.walker(bias)) for bias in (1.0, 0.25)]))
