import io
import random

import networkx as nx
import numpy as np
import pytest

import enwalk
from enwalk.operations.embeddings import write_walks
from graphstore.snapshot import Snapshot
from tests.support import walk_laws
from tests.support.events import edges, follow, ingest, tweet
from walker.sampling import alias_table
from walker.walks.transitions import Tables, has_pair, pair_of

MANY = {"walks": 600, "length": 20}


def weighted(directed):
    graph, chance = nx.gnm_random_graph(10, 26, seed=1, directed=directed), random.Random(1)
    graph.add_edges_from([(0, 0), (1, 10)])
    nx.set_edge_attributes(graph, {edge: chance.choice([0.5, 1, 3]) for edge in graph.edges}, "weight")
    return graph, {str(v): {str(x): edge["weight"] for x, edge in graph[v].items()} for v in graph}


@pytest.fixture
def social(sqlite):
    chance, names = random.Random(2), "abcdefghij"
    events = [follow(*chance.sample(names, 2)) for _ in range(32)] + [follow("a", "end")]
    words = ["buy now", "hi", "@x", "@y", "#z"]
    ingest(sqlite, *events, *(tweet(chance.choice(names[:8]), str(n), chance.choice(words), n % 7) for n in range(30)))
    snapshot = Snapshot.read(sqlite)
    return snapshot, dict(zip(edges(sqlite), snapshot.dynamics().tolist(), strict=True))


@pytest.mark.parametrize("directed", [False, True])
def test_deepwalk_steps_by_weight(directed):
    graph, w = weighted(directed)
    assert (
        walk_laws.p_value(enwalk.walk(graph, method="deepwalk", directed=directed, **MANY), walk_laws.deepwalk(w), 20)
        > 0.001
    )


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(("p", "q"), [(0.25, 0.25), (0.1, 4), (4, 0.5), (1000, 1000)])
def test_node2vec_steps_by_its_law(directed, p, q):
    graph, w = weighted(directed)
    assert (
        walk_laws.p_value(enwalk.walk(graph, p=p, q=q, directed=directed, **MANY), walk_laws.node2vec(w, p, q), 20)
        > 0.001
    )


@pytest.mark.parametrize(("p", "q"), [(0.25, 0.25), (0.1, 4), (1, 1)])
def test_with_no_weights_every_edge_weighs_the_same(p, q):
    graph = nx.gnm_random_graph(10, 22, seed=3)
    w = {str(v): dict.fromkeys(map(str, graph[v]), 1) for v in graph}
    assert walk_laws.p_value(enwalk.walk(graph, p=p, q=q, **MANY), walk_laws.node2vec(w, p, q), 20) > 0.001


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("weights", [(1, 1, 1, 1), (3, 0, 0.5, 1), (0, 0, 0, 1), (0, 0, 0, 0)])
def test_enwalk_steps_by_its_law(social, directed, weights):
    snapshot, dynamics = social
    law = walk_laws.enwalk(*walk_laws.of_follows(dynamics, weights, directed))
    assert walk_laws.p_value(enwalk.walk(snapshot, weights=weights, directed=directed, **MANY), law, 20) > 0.001


def test_the_chi_square_test_can_tell_two_laws_apart(social):
    snapshot, dynamics = social
    law = walk_laws.enwalk(*walk_laws.of_follows(dynamics, (1, 1, 1, 1), False))
    assert walk_laws.p_value(enwalk.walk(snapshot, method="deepwalk", **MANY), law, 20) < 1e-9


@pytest.mark.parametrize("options", [{}, {"method": "deepwalk"}, {"p": 0.5, "q": 2}])
def test_a_seed_gives_the_same_walks_on_any_number_of_threads(social, options):
    def walks(**more):
        return list(enwalk.walk(social[0], walks=500, **options, **more))

    assert walks(seed=3, threads=1) == walks(seed=3, threads=3) != walks(seed=4)


def test_an_edge_list_a_networkx_graph_and_a_matrix_are_the_same_graph(tmp_path):
    graph = nx.Graph()
    graph.add_nodes_from(range(4))
    graph.add_weighted_edges_from([(0, 1, 2), (1, 2, 1), (2, 0, 4), (3, 2, 1), (3, 3, 1)])
    (tmp_path / "e.csv").write_text("source,target,weight\n0,1,1\n1,0,1\n1,2,1\n2,0,4\n3,2,1\n3,3,1\n0,3,0\n")
    sources = graph, nx.to_scipy_sparse_array(graph), tmp_path / "e.csv"
    first, *others = (list(enwalk.walk(source, walks=5)) for source in sources)
    assert others == [first, first]


def test_the_set_of_steps_holds_every_step_and_no_other():
    for seed in range(5):
        matrix = nx.to_scipy_sparse_array(nx.gnp_random_graph(40, seed / 5 + 0.05, seed, directed=True))
        arrays = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data.astype(np.float32)
        pairs = Tables.of(*arrays, None, even=True).with_pairs().pairs
        found = [[has_pair(pairs, np.uint64(pair_of(a, b))) for b in range(40)] for a in range(40)]
        assert (found == matrix.toarray()).all()


def test_an_alias_table_gives_each_slot_its_share():
    weights = np.random.default_rng(0).choice([0, 1e-6, 1, 5, 300], 40)
    table, chances = alias_table(weights), np.zeros(40)
    for slot, (keep, other) in enumerate(table.tolist()):
        chances[slot] += keep / 2**32 / 40
        chances[other] += (1 - keep / 2**32) / 40
    assert chances == pytest.approx(weights / weights.sum(), abs=1e-9)


@pytest.mark.parametrize(
    "options", [{"p": 0}, {"q": float("nan")}, {"walks": 0}, {"length": 0}, {"weights": (1, -1, 1, 1)}, {"method": "x"}]
)
def test_a_parameter_out_of_range_is_named(options):
    with pytest.raises(enwalk.EnwalkError, match=f"^{next(iter(options))} must be"):
        enwalk.walk(nx.path_graph(3), **options)


def test_lists_arrays_and_text_hold_the_same_walks():
    graph = nx.DiGraph([("a", "é" * 70), ("é" * 70, "b c"), ("b c", "a"), ("a", "end")])
    options, text = {"directed": True, "walks": 50, "length": 9}, io.BytesIO()
    walks = list(enwalk.walk(graph, **options))
    chunks = enwalk.walk_arrays(graph, **options)
    assert [[ids[node] for node in row if node >= 0] for nodes, ids in chunks for row in nodes.tolist()] == walks
    assert write_walks(graph, text, **options) == 200
    spelled = "".join(" ".join(name.replace("b c", '"b\\u0020c"') for name in walk) + "\n" for walk in walks)
    assert text.getvalue().decode() == spelled
