import itertools

import networkx
import numpy as np
import pytest
from scipy import sparse

from detector.ensemble import metrics
from detector.evaluation.baselines import mrf, neighbours, pagerank


def matrix(graph):
    return networkx.to_scipy_sparse_array(graph, nodelist=range(len(graph)), dtype=np.float32)


@pytest.mark.parametrize("seed", range(3))
def test_both_pageranks_are_those_of_networkx(seed):
    graph = networkx.gnp_random_graph(40, 0.06, seed, directed=True)
    assert any(degree == 0 for _, degree in graph.out_degree)
    follows, trust = matrix(graph), np.random.default_rng(seed).uniform(-0.3, 1, 40).clip(0)
    plain = networkx.pagerank(graph, tol=1e-13, max_iter=500)
    assert pagerank.pagerank(follows) == pytest.approx(list(plain.values()), abs=1e-9)

    networkx.set_edge_attributes(graph, {edge: trust[edge[1]] for edge in graph.edges}, "weight")
    trusted = networkx.pagerank(graph, personalization=dict(enumerate(trust)), tol=1e-13, max_iter=500)
    assert pagerank.pagerank(follows, trust) == pytest.approx(list(trusted.values()), abs=1e-9)


@pytest.mark.parametrize(
    "followed",
    [lambda node: node - 1, lambda node: 0, lambda node: (node - 1) // 2, lambda node: min(node - 1, 200)],
    ids=["chain", "hub", "tree", "funnel into a chain"],
)
def test_pagerank_converges_on_extreme_shapes(followed):
    graph = networkx.DiGraph((node, followed(node)) for node in range(1, 20_000))
    expected = networkx.pagerank(graph, tol=1e-15, max_iter=1000)
    assert pagerank.pagerank(matrix(graph)) == pytest.approx([expected[node] for node in range(20_000)], rel=1e-5)


def test_trust_is_lower_for_spammers_outside_the_training_labels(project):
    accounts = project.snapshot().accounts
    spammer, train = accounts.state["label"] == 2, np.arange(len(accounts)) % 2 == 0
    trust = pagerank.predict_trust(accounts, spammer, train)
    assert (trust.min() >= 0, trust.max()) == (True, 1)
    assert metrics.roc_auc(spammer[~train], -trust[~train]) > 0.7


def exact_marginals(graph, priors):
    marginals = np.zeros_like(priors)
    for states in itertools.product(range(3), repeat=len(graph)):
        weight = np.prod([priors[node, state] for node, state in enumerate(states)])
        weight *= np.prod([mrf.PROPAGATION[states[followed], states[follower]] for follower, followed in graph.edges])
        marginals[range(len(graph)), states] += weight
    return marginals / marginals.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("seed", range(4))
def test_beliefs_are_exact_on_a_forest_and_near_it_with_a_loop(seed):
    rng, graph = np.random.default_rng(seed), networkx.empty_graph(7, networkx.DiGraph)
    for a, b in networkx.random_labeled_tree(6, seed=seed).edges:
        graph.add_edges_from([[(a, b)], [(b, a)], [(a, b), (b, a)]][rng.integers(3)])
    priors = rng.dirichlet(np.ones(3), 7)
    assert np.exp(mrf.log_beliefs(matrix(graph), priors)) == pytest.approx(exact_marginals(graph, priors), abs=1e-5)

    ring = networkx.cycle_graph(7, networkx.DiGraph)
    assert np.exp(mrf.log_beliefs(matrix(ring), priors)) == pytest.approx(exact_marginals(ring, priors), abs=0.05)


def test_labels_spread_to_neighbours_and_leave_a_loner_at_their_share():
    follows = sparse.csr_array((np.ones(2, np.float32), ([0, 2], [1, 3])), shape=(5, 5))
    spammer, train = np.arange(5) == 0, np.isin(range(5), [0, 2])
    assert neighbours.label_propagation(follows, spammer, train)[[1, 3, 4]] == pytest.approx([1, 0, 0.5])
    near_spammer, near_genuine, loner = mrf.spammer_log_odds(follows, spammer, train)[[1, 3, 4]]
    assert near_spammer > 1 and near_genuine < -1 and loner == pytest.approx(0)
