import math

import numpy as np
import pytest
from scipy.special import expit

from detector.features import behaviour
from detector.features.circles import Circles
from detector.features.family import FeatureInputs, TrainingGraph
from detector.features.graph_view import GraphView
from graphstore.snapshot import Snapshot
from tests.support.events import follow, ingest, tweet, unfollow


def batch_of(snapshot):
    return GraphView.from_snapshot(snapshot).take(np.arange(len(snapshot.accounts)))


def graph_of(store, *events):
    ingest(store, *events)
    return batch_of(Snapshot.read(store))


def test_the_whole_graphs_relations_are_those_of_each_account(simulated):
    pairs = zip(GraphView.from_snapshot(simulated[0]).relations(), batch_of(simulated[0]).relations, strict=True)
    assert [np.array_equal(a.nonzero(), b.nonzero()) for a, b in pairs] == [True] * 3


def test_an_initiated_follow_is_one_that_returns_none(simulated):
    snapshot, _ = simulated
    graph = batch_of(snapshot)
    when = dict(zip(zip(snapshot.follower, snapshot.followed, strict=True), snapshot.time, strict=True))
    slow = {(a, b) for (a, b), time in when.items() if time <= when.get((b, a), time)}
    assert set(zip(graph.owners[graph.initiated], graph.edges["other"][graph.initiated], strict=True)) == slow


def test_rates_count_what_was_done_out_of_the_opportunities_to_do_it(sqlite):
    events = [follow("a", f"x{n}", day=1) for n in range(10)] + [follow("x0", "a", day=2), follow("y", "a", day=0)]
    events += [unfollow("a", f"x{n}", day=3) for n in range(1, 7)] + [follow("a", "y", day=1)]
    found = behaviour.smoothed_rates(graph_of(sqlite, *events))
    assert expit(found["unfollow_rate"][0]) == pytest.approx((6 + 0.6) / (9 + 3))
    assert expit(found["acceptance_rate"][0]) == pytest.approx((1 + 1.2) / (10 + 3))
    assert expit(found["follow_back_rate"][0]) == pytest.approx((1 + 1.2) / (1 + 3))
    assert math.isnan(found["fraud_rate"][0])


def test_a_circle_describes_its_other_members_and_never_the_account_itself(sqlite):
    def posts(who, text):
        return [tweet(who, str(n), f"{text} {who} {n}", day=n) for n in range(9)]

    events = [*posts("a", "hello #ring"), *posts("b", "buy now #ring"), *posts("c", "buy now #alone")]
    graph = graph_of(sqlite, *events, *(tweet(f"d{n}", "1", f"hello {n}", day=0) for n in range(9)))
    circles = Circles.fit(TrainingGraph(GraphView.from_snapshot(Snapshot.read(sqlite)), None, None, threads=1))
    columns = {each.name: each.values for each in circles.compute(FeatureInputs.from_batch(graph, len(graph)))}
    quiet_member, loud_member, loner = columns["circle/fraud_rate"][:3]
    assert loud_member < loner == 0 < quiet_member
