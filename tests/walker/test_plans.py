import networkx as nx
import numpy as np
import pytest

import enwalk
from walker.plans import WalkPlan


@pytest.mark.parametrize(
    "options", [{"p": 0}, {"q": float("nan")}, {"walks": 0}, {"length": 0}, {"weights": (1, -1, 1, 1)}, {"method": "x"}]
)
def test_a_parameter_out_of_range_is_named(options):
    with pytest.raises(enwalk.EnwalkError, match=f"^{next(iter(options))} must be"):
        enwalk.walk(nx.path_graph(3), **options)


def test_limited_walks_never_take_more_steps_than_there_are():
    for steps in np.random.default_rng(0).uniform(30, 1_000, 200):
        plan = WalkPlan().limited_to(steps)
        assert 0.7 * min(steps, 800) < plan.walks * plan.length <= steps
