import random

import networkx as nx
import pytest

import enwalk
from graphstore.dynamics import DynamicsInputs
from graphstore.snapshot import Snapshot
from tests.support import walk_laws
from tests.support.events import edges, follow, ingest, tweet

MANY = {"walks": 600, "length": 20}


def weighted(directed):
    graph, rng = nx.gnm_random_graph(10, 26, seed=1, directed=directed), random.Random(1)
    graph.add_edges_from([(0, 0), (1, 10)])
    nx.set_edge_attributes(graph, {edge: rng.choice([0.5, 1, 3]) for edge in graph.edges}, "weight")
    return graph, {str(v): {str(x): edge["weight"] for x, edge in graph[v].items()} for v in graph}


@pytest.fixture
def social(sqlite):
    rng, names = random.Random(2), "abcdefghij"
    events = [follow(*rng.sample(names, 2)) for _ in range(32)] + [follow("a", "end")]
    words = ["buy now", "hi", "@x", "@y", "#z"]
    ingest(sqlite, *events, *(tweet(rng.choice(names[:8]), str(n), rng.choice(words), n % 7) for n in range(30)))
    snapshot = Snapshot.read(sqlite)
    exact = DynamicsInputs(snapshot.accounts).dynamics(snapshot.follower, snapshot.followed)
    return snapshot, dict(zip(edges(sqlite), exact.tolist(), strict=True))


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
    law = walk_laws.enwalk(*walk_laws.weights_and_affinities(dynamics, weights, directed))
    assert walk_laws.p_value(enwalk.walk(snapshot, weights=weights, directed=directed, **MANY), law, 20) > 0.001


def test_the_chi_square_test_can_tell_two_laws_apart(social):
    snapshot, dynamics = social
    law = walk_laws.enwalk(*walk_laws.weights_and_affinities(dynamics, (1, 1, 1, 1), False))
    assert walk_laws.p_value(enwalk.walk(snapshot, method="deepwalk", **MANY), law, 20) < 1e-9


@pytest.mark.parametrize("options", [{}, {"method": "deepwalk"}, {"p": 0.5, "q": 2}])
def test_a_seed_gives_the_same_walks_on_any_number_of_threads(social, options):
    def walks(**more):
        return list(enwalk.walk(social[0], walks=500, **options, **more))

    assert walks(seed=3, threads=1) == walks(seed=3, threads=3) != walks(seed=4)
