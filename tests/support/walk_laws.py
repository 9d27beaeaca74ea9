"""States each method's distribution of steps the slow and obvious way, and tests walks against it.

A law is a function of the previous node t and the current node v, which returns a weight for each next node.
"""

from collections import Counter, defaultdict

from scipy.stats import chi2


def deepwalk(w):
    return lambda t, v: dict(w[v])


def node2vec(w, p, q):
    return lambda t, v: {
        x: w[v][x] * (1 if t is None else 1 / p if x == t else 1 if x in w[t] else 1 / q) for x in w[v]
    }


def enwalk(w, affinity):
    def law(t, v):
        weights = {x: ((0 if t is None else affinity[t, v]) + affinity[v, x]) * w[v][x] for x in w[v]}
        return weights if any(weights.values()) else dict(w[v])

    return law


def weights_and_affinities(edges, weights, directed):
    """Return each edge's weight w and affinity S, given each follow's dynamics."""
    w, affinity = defaultdict(Counter), {}
    for (a, b), values in edges.items():
        w[a][b] += 1
        w[b][a] += not directed
        affinity[a, b] = affinity[b, a] = sum(weight * value for weight, value in zip(weights, values, strict=True))
    return {node: +steps for node, steps in w.items()}, affinity


def p_value(walks, law, length):
    """Return the p-value of a chi-square test of the steps that follow every pair of previous and current node.

    A step of probability 0, or a walk that stops before a dead end, fails outright.
    """
    steps = defaultdict(Counter)
    for walk in walks:
        assert len(walk) == length or not law(None, walk[-1])
        for t, v, x in zip([None, *walk], walk, walk[1:], strict=False):
            steps[t, v][x] += 1
    statistic = freedom = 0
    for (t, v), seen in steps.items():
        weights = {x: weight for x, weight in law(t, v).items() if weight > 0}
        assert seen.keys() <= weights.keys()
        expected = {x: seen.total() * weight / sum(weights.values()) for x, weight in weights.items()}
        rare = [x for x in expected if expected[x] < 5]
        assert sum(seen[x] for x in rare) <= 15 + 2 * sum(expected[x] for x in rare)
        statistic += sum((seen[x] - expected[x]) ** 2 / expected[x] for x in expected if x not in rare)
        freedom += max(0, len(expected) - max(1, len(rare)))
    assert freedom > 5
    return chi2.sf(statistic, freedom)
