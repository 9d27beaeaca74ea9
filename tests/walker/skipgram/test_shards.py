import networkx as nx
import numpy as np

from walker.graph import Graph
from walker.skipgram import shards


def test_the_core_is_best_connected_and_every_other_node_is_in_one_shard():
    graph = Graph.from_networkx(nx.disjoint_union(nx.barabasi_albert_graph(5_000, 3, seed=0), nx.empty_graph(9)))
    nodes, strength = np.flatnonzero(np.diff(graph.offsets)), graph.strength()
    core, others = shards.split(graph, nodes, strength, 3)
    assert sorted(np.concatenate([core, *others])) == list(nodes)
    assert strength[core].min() >= strength[np.concatenate(others)].max()
    assert np.ptp([len(each) for each in (core, *others)]) <= 1
