import math

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import expit

from detector.ensemble import blending
from detector.ensemble.learners import Kernel
from detector.features import behaviour
from detector.features.circles import Circles
from detector.features.graph_view import GraphView
from graphstore.snapshot import Snapshot
from tests.support.events import follow, ingest, tweet, unfollow


def subjects_of(snapshot):
    return GraphView.of(snapshot).take(np.arange(len(snapshot.accounts)))


def graph_of(store, *events):
    ingest(store, *events)
    return subjects_of(Snapshot.read(store))


def test_everyones_relations_are_those_of_each_subject(simulated):
    pairs = zip(GraphView.of(simulated[0]).relations(), subjects_of(simulated[0]).relations, strict=True)
    assert [np.array_equal(a.nonzero(), b.nonzero()) for a, b in pairs] == [True] * 3


def test_an_approach_is_a_follow_that_returns_none(simulated):
    snapshot, _ = simulated
    graph = subjects_of(snapshot)
    when = dict(zip(zip(snapshot.follower, snapshot.followed, strict=True), snapshot.time, strict=True))
    slow = {(a, b) for (a, b), time in when.items() if time <= when.get((b, a), time)}
    assert set(zip(graph.rows[graph.approaches], graph.ties["other"][graph.approaches], strict=True)) == slow


def test_habits_count_what_was_done_out_of_the_chances_to_do_it(sqlite):
    events = [follow("a", f"x{n}", day=1) for n in range(10)] + [follow("x0", "a", day=2), follow("y", "a", day=0)]
    events += [unfollow("a", f"x{n}", day=3) for n in range(1, 7)] + [follow("a", "y", day=1)]
    found = behaviour.habits(graph_of(sqlite, *events))
    assert expit(found["drops"][0]) == pytest.approx((6 + 0.6) / (9 + 3))
    assert expit(found["accepted"][0]) == pytest.approx((1 + 1.2) / (10 + 3))
    assert expit(found["obliges"][0]) == pytest.approx((1 + 1.2) / (1 + 3))
    assert math.isnan(found["advertises"][0])


def test_a_circle_speaks_of_its_other_members_and_never_of_the_account_itself(sqlite):
    def posts(who, text):
        return [tweet(who, str(n), f"{text} {who} {n}", day=n) for n in range(9)]

    events = [*posts("a", "hello #ring"), *posts("b", "buy now #ring"), *posts("c", "buy now #alone")]
    graph = graph_of(sqlite, *events, *(tweet(f"d{n}", "1", f"hello {n}", day=0) for n in range(9)))
    quiet_member, loud_member, loner = Circles.of(GraphView.of(Snapshot.read(sqlite))).describe(graph)[
        "circle/advertises"
    ][:3]
    assert loud_member < loner == 0 < quiet_member


@pytest.fixture
def rings():
    x = np.random.default_rng(0).normal(size=(300, 3)).astype(np.float32)
    return x, np.linalg.norm(x[:, :2], axis=1) > 1.2


def test_with_every_example_a_landmark_the_kernel_is_plain_kernel_ridge(rings):
    x, y = rings
    z = (x - x.mean(axis=0)) / x.std(axis=0) * math.sqrt(0.5 / 3)
    closeness = np.exp(-((z[:, None] - z) ** 2).sum(axis=2))
    slow = closeness @ np.linalg.solve(closeness + np.eye(len(x)), y - y.mean()) + y.mean()
    assert Kernel.fit(x, y, np.ones(len(x)), 3, 1.0, 0).margin(x) / 8 + 0.5 == pytest.approx(slow, abs=0.02)


@pytest.mark.parametrize("seed", range(4))
def test_the_kernel_solves_its_equations_also_where_most_examples_are_alike(seed):
    chance = np.random.default_rng(seed)
    posts = chance.geometric(0.3, 20_000)
    repeats = chance.binomial(posts - 1, 0.5) / posts + chance.normal(0, 0.02, len(posts))
    x = np.column_stack([np.log(posts), repeats, *(chance.random((10, len(posts))) < 0.002)]).astype(np.float32)
    y = chance.random(len(x)) < 0.3 + 0.4 * repeats
    kernel = Kernel.fit(x, y, np.ones(len(x)), x.shape[1], 0.3, seed)
    z = np.clip((x - kernel.centre) * kernel.scale, -kernel.reach, kernel.reach)
    near, among = (np.exp(-cdist(each, kernel.landmarks, "sqeuclidean")) for each in (z, kernel.landmarks))
    slopes = np.linalg.solve(near.T @ near + 0.3 * among + 0.01 * np.eye(len(among)), (y - y.mean()) @ near)
    assert kernel.margin(x) / 8 + 0.5 == pytest.approx(near @ slopes + y.mean(), abs=0.002)


def test_the_kernels_reasons_add_up_to_its_margin_and_name_the_telling_features(rings):
    x, y = rings
    kernel = Kernel.fit(x, y, np.ones(len(x)), 3, 1.0, 0)
    parts = kernel.contributions(x)
    assert parts.sum(axis=1) == pytest.approx(kernel.margin(x) - kernel.margin(kernel.centre[None]), abs=0.1)
    assert np.abs(parts[:, 2]).mean() < np.abs(parts[:, 0]).mean() / 4


def test_an_expert_that_knows_nothing_or_misleads_gets_no_share():
    chance = np.random.default_rng(0)
    y = chance.random(5_000) < 0.5
    true = chance.normal(4 * y - 2, 2)  # the exact log odds
    shares, intercept = blending.shares(np.column_stack([true, chance.normal(0, 3, len(y)), -true]), y, np.ones(len(y)))
    assert [shares[0] - shares[2], shares[1], intercept] == pytest.approx([1, 0, 0], abs=0.1)
    assert shares.min() >= 0
