import networkx as nx
import pytest

import enwalk
from walker.graph import Graph


def test_an_edge_list_a_networkx_graph_and_a_matrix_are_the_same_graph(tmp_path):
    graph = nx.Graph()
    graph.add_nodes_from(range(4))
    graph.add_weighted_edges_from([(0, 1, 2), (1, 2, 1), (2, 0, 4), (3, 2, 1), (3, 3, 1)])
    (tmp_path / "e.csv").write_text("source,target,weight\n0,1,1\n1,0,1\n1,2,1\n2,0,4\n3,2,1\n3,3,1\n0,3,0\n")
    sources = graph, nx.to_scipy_sparse_array(graph), tmp_path / "e.csv"
    first, *others = (list(enwalk.walk(source, walks=5)) for source in sources)
    assert others == [first, first]


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
@pytest.mark.parametrize("directed", [False, True])
def test_a_networkx_graph_is_read_as_networkx_reads_it(kind, directed):
    graph = kind()
    graph.add_nodes_from(range(6))
    graph.add_weighted_edges_from([(0, 1, 2), (1, 0, 0.5), (0, 1, 3), (2, 2, 4), (2, 2, 1), (3, 1, 0)])
    graph.add_edge(4, 2)
    ours, theirs = Graph.from_networkx(graph, directed), Graph.from_matrix(nx.to_scipy_sparse_array(graph), directed)
    assert ours.matrix().toarray().tolist() == theirs.matrix().toarray().tolist()


def test_a_networkx_weight_that_is_no_number_is_refused():
    with pytest.raises(enwalk.EnwalkError, match="Every weight must be a number"):
        Graph.from_networkx(nx.Graph([(0, 1, {"weight": "heavy"})]))
