import networkx as nx
import numpy as np

from walker.walks.transitions import Tables, edge_key, has_edge


def test_the_set_of_steps_holds_every_step_and_no_other():
    for seed in range(5):
        matrix = nx.to_scipy_sparse_array(nx.gnp_random_graph(40, seed / 5 + 0.05, seed, directed=True))
        arrays = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data.astype(np.float32)
        edge_set = Tables.build(*arrays, None, uniform=True).with_edge_set().edge_set
        found = [[has_edge(edge_set, np.uint64(edge_key(a, b))) for b in range(40)] for a in range(40)]
        assert (found == matrix.toarray()).all()
