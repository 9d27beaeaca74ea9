import math
import warnings

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import expit, log_expit

from detector.learners import BoostedTrees, Kernel, Linear


@pytest.fixture
def rings():
    x = np.random.default_rng(0).normal(size=(300, 3)).astype(np.float32)
    return x, np.linalg.norm(x[:, :2], axis=1) > 1.2


def test_with_every_example_a_landmark_the_kernel_is_plain_kernel_ridge(rings):
    x, y = rings
    z = (x - x.mean(axis=0)) / x.std(axis=0) * math.sqrt(0.5 / 3)
    similarity = np.exp(-((z[:, None] - z) ** 2).sum(axis=2))
    slow = similarity @ np.linalg.solve(similarity + np.eye(len(x)), y - y.mean()) + y.mean()
    assert Kernel.fit(x, y, np.ones(len(x)), 3, 1.0, 0).margin(x) / 8 + 0.5 == pytest.approx(slow, abs=0.02)


@pytest.mark.parametrize("seed", range(4))
def test_the_kernel_solves_its_equations_also_where_most_examples_are_alike(seed):
    rng = np.random.default_rng(seed)
    posts = rng.geometric(0.3, 20_000)
    repeats = rng.binomial(posts - 1, 0.5) / posts + rng.normal(0, 0.02, len(posts))
    x = np.column_stack([np.log(posts), repeats, *(rng.random((10, len(posts))) < 0.002)]).astype(np.float32)
    y = rng.random(len(x)) < 0.3 + 0.4 * repeats
    kernel = Kernel.fit(x, y, np.ones(len(x)), x.shape[1], 0.3, seed)
    z = np.clip((x - kernel.centre) * kernel.scale, -kernel.limit, kernel.limit)
    near, among = (np.exp(-cdist(each, kernel.landmarks, "sqeuclidean")) for each in (z, kernel.landmarks))
    slopes = np.linalg.solve(near.T @ near + 0.3 * among + 0.01 * np.eye(len(among)), (y - y.mean()) @ near)
    assert kernel.margin(x) / 8 + 0.5 == pytest.approx(near @ slopes + y.mean(), abs=0.002)


def test_the_kernels_reasons_add_up_to_its_margin_and_name_the_informative_features(rings):
    x, y = rings
    kernel = Kernel.fit(x, y, np.ones(len(x)), 3, 1.0, 0)
    parts = kernel.contributions(x)
    assert parts.sum(axis=1) == pytest.approx(kernel.margin(x) - kernel.margin(kernel.centre[None]), abs=0.1)
    assert np.abs(parts[:, 2]).mean() < np.abs(parts[:, 0]).mean() / 4


def test_the_linear_learner_minimises_the_penalised_log_loss(rings):
    x, rng = rings[0] * [1, 10, 0.1] + 5, np.random.default_rng(1)
    z, weight = (x - x.mean(axis=0)) / x.std(axis=0), rng.random(len(x))
    y = rng.random(len(x)) < expit(z @ [1, -2, 0] - 1)

    def loss(beta):
        return 3 / 2 * beta[:3] @ beta[:3] - weight @ log_expit(np.where(y, 1, -1) * (z @ beta[:3] + beta[3]))

    best = minimize(loss, np.zeros(4)).x
    assert Linear.fit(x, y, weight, penalty=3).margin(x) == pytest.approx(z @ best[:3] + best[3], abs=0.02)


@pytest.mark.parametrize("case", ["one class", "no weight", "no rows", "constant", "missing", "separable", "copies"])
def test_the_linear_learner_fits_degenerate_examples_quietly(rings, case):
    x, y, weight = *rings, np.ones(300)
    x, y, weight = {
        "one class": (x, y | True, weight),
        "no weight": (x, y, 0 * weight),
        "no rows": (x[:0], y[:0], weight[:0]),
        "constant": (0 * x, np.arange(300) % 2 == 0, weight),
        "missing": (np.nan * x, y, weight),
        "separable": (x, x[:, 0] > 0, weight),
        "copies": (np.tile(x, (200, 30)), np.tile(x[:, 0] + y > 0, 200), np.tile(weight, 200)),
    }[case]
    with warnings.catch_warnings(action="error"):
        linear = Linear.fit(x, y, weight, penalty=3)
    assert np.isfinite(linear.margin(np.ones((1, x.shape[1])))).all()


def test_a_margin_does_not_depend_on_the_other_rows_of_its_batch():
    x = np.asfortranarray(np.random.default_rng(0).normal(size=(700, 150)), np.float32)
    examples = x, x[:, :9].sum(axis=1) > 0, np.ones(len(x))
    for learner in Linear.fit(*examples, 3), Kernel.fit(*examples, 100, 1.0, 0), BoostedTrees.fit(*examples, 0):
        alone = [learner.margin(row[None]).item() for row in x[:40]]
        assert alone == pytest.approx(learner.margin(x)[:40], abs=1e-11)
