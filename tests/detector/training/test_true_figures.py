"""What training reports, and the threshold that it sets, must hold for the scores that users get."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import average_precision_score

from detector.features.graph_view import GraphView
from detector.training import pipeline, truncation
from detector.training.duplicates import duplicate_groups
from graphstore.accounts.state import GENUINE, SPAMMER
from graphstore.snapshot import Snapshot
from graphstore.sqlite import SqliteStore
from tests.support.events import apply, event, follow, tweet
from walker.plans import WalkPlan

PEOPLE = 3_000


def people():
    """Accounts with five posts each. Every fifth is a spammer, who posts more links and over more days."""
    rng = np.random.default_rng(0)
    for number in range(PEOPLE):
        spammer, day = number % 5 == 0, rng.uniform(0, 30)
        for post in range(5):
            link = " http://a.example" * (rng.random() < (0.75 if spammer else 0.15))
            yield tweet(f"u{number:04}", str(post), f"word{rng.integers(10**6)}{link}", day)
            day += rng.exponential(1.5 if spammer else 0.2)


def wave(reworded):
    """A thousand accounts that start within hours, and some profiles that never do anything."""
    for number in range(1_000):
        for post in range(1 + number % 3):
            text = f"@u{number} you won {number * reworded} http://b.example http://c.example"
            yield tweet(f"wave{number:04}", str(post), text, 20 + number / 5_000 + post / 1_000)
    yield from (event("profile", f"empty{number:02}", followers=0, following=0) for number in range(60))


def trained(store, spammers=(), genuine=(), flagged=()):
    """A model of the labels of every other person and of these accounts, and its scores for the other people."""
    snapshot = Snapshot.read(store)
    table = pl.DataFrame({"id": snapshot.accounts.ids}).with_columns(n=pl.col("id").str.extract(r"^u(\d+)").cast(int))
    table = table.with_columns(spammer=pl.col("n") % 5 == 0, given=(pl.col("n") % 2 == 0).fill_null(False))
    labels = np.where(table["given"], np.where(table["spammer"].fill_null(False), SPAMMER, GENUINE), 0)
    labels[table["id"].is_in(spammers).to_numpy()], labels[table["id"].is_in(genuine).to_numpy()] = SPAMMER, GENUINE
    model, _ = pipeline.train(snapshot, labels, WalkPlan(walks=1, threads=1), flagged=flagged)
    return model, table.with_columns(score=model.predict(model.graph_view(snapshot)).scores)


def withheld(table):
    return table.drop_nulls("n").filter(~pl.col("given"))


def alerts(model, table):
    """The withheld people who reach the threshold: the genuine ones, and the spammers."""
    reaching = withheld(table).filter(pl.col("score") >= model.learned.held_out.threshold_for_precision(0.9))
    return (~reaching["spammer"]).sum(), reaching["spammer"].sum()


@pytest.fixture(scope="module")
def before(tmp_path_factory):
    with SqliteStore(tmp_path_factory.mktemp("people") / "people.db") as store:
        apply(store, *people())
        yield store, *trained(store)


def test_the_reported_figure_is_that_of_the_scores_where_spammers_live_longer(before):
    _, model, table = before
    given, others = table.filter("given"), withheld(table)
    assert model.report.auprc == pytest.approx(average_precision_score(given["spammer"], given["score"]), abs=1e-4)
    assert model.report.auprc == pytest.approx(average_precision_score(others["spammer"], others["score"]), abs=0.03)
    assert model.report.auprc > 0.9


def test_a_first_post_is_no_sign_of_a_spammer(before, sqlite):
    apply(sqlite, tweet("new", "1", "good morning", 31))
    model = before[1]
    assert model.predict(model.graph_view(Snapshot.read(sqlite))).scores.item() < 0.2


@pytest.mark.parametrize("reworded", [False, True])
def test_verdicts_on_a_wave_count_once_and_do_not_turn_the_detector_on_others(before, sqlite, reworded):
    apply(sqlite, *people(), *wave(reworded))
    confirmed = [f"wave{number:04}" for number in range(100)]
    model, table = trained(sqlite, spammers=confirmed + [f"empty{number:02}" for number in range(20)])
    (false, true), (false_before, true_before) = alerts(model, table), alerts(*before[1:])
    assert false <= 1.5 * false_before
    assert true >= 0.9 * true_before > 100
    assert model.report.prevalence == pytest.approx(0.2, abs=0.03)
    assert len(set(model.learned.folds[model.graph_rows(pl.Series(confirmed))])) == 1
    assert table.filter(pl.col("id").str.starts_with("empty"))["score"].max() == model.report.prevalence
    assert table.filter(pl.col("id") >= "wave0100")["score"].mean() > 0.7


def test_accounts_that_only_have_a_profile_do_not_thin_out_the_share_of_spammers(sqlite):
    apply(
        sqlite, *people(), *(event("profile", f"lurker{n}", followers=n % 70, following=n // 70) for n in range(9_000))
    )
    assert trained(sqlite)[0].report.prevalence == pytest.approx(0.2, abs=0.03)


def test_one_wave_alone_can_be_learned_but_verifies_no_model(sqlite):
    apply(sqlite, *people(), *wave(False))
    snapshot = Snapshot.read(sqlite)
    ids = snapshot.accounts.ids
    labels = np.select([ids.str.starts_with("wave00"), ids.str.starts_with("u0")], [SPAMMER, GENUINE])
    model, _ = pipeline.train(snapshot, labels, WalkPlan(walks=1, threads=1))
    assert (model.report.beats_chance, model.report.verified) == (True, False)


def test_verdicts_on_the_highest_scores_move_neither_the_share_of_spammers_nor_the_threshold_far(before):
    store, first, table = before
    top = withheld(table).top_k(280, by="score")
    spammers, genuine = (top.filter(spammer=side)["id"].to_list() for side in (True, False))
    model, _ = trained(store, spammers, genuine, flagged=spammers + genuine)
    assert model.report.prevalence == pytest.approx(0.2, abs=0.03)
    assert model.report.auprc == pytest.approx(first.report.auprc, abs=0.02)
    lines = [each.learned.held_out.threshold_for_precision(0.9) for each in (model, first)]
    assert lines[0] == pytest.approx(lines[1], abs=0.12)


def test_copies_and_bursts_are_grouped_but_the_first_day_of_a_stream_is_not(sqlite):
    events = [tweet(f"day one {n}", "1", f"hello {n}", 0) for n in range(200)]
    events += [tweet(f"later {n}", "1", f"hi {n}", 1 + n / 10) for n in range(100)]
    events += [tweet(f"copy {n}", "1", f"same words @u{n}", n) for n in range(5)]
    events += [tweet(f"burst {n}", "1", f"look {n} http://s{n}.example", 5 + n / 100) for n in range(25)]
    events += [follow(f"fake {n}", star) for n in range(3) for star in ("star a", "star b")] + [follow("fan", "star a")]
    apply(sqlite, *events)
    snapshot = Snapshot.read(sqlite)
    groups = pl.DataFrame({"id": snapshot.accounts.ids, "group": duplicate_groups(snapshot)}).group_by("group").all()
    found = {frozenset(ids) for ids in groups["id"].to_list() if len(ids) > 1}
    assert found == {
        frozenset(f"{name} {n}" for n in range(size)) for name, size in (("copy", 5), ("burst", 25), ("fake", 3))
    }


def test_an_account_is_cut_to_what_a_store_with_only_its_first_events_would_hold(sqlite, reference):
    rng, timelines = np.random.default_rng(0), []
    for number in range(60):
        days = np.sort(rng.uniform(0, 9, rng.integers(1, 12)))
        own = [
            follow(f"u{number:02}", f"x{n}", day)
            if rng.random() < 0.4
            else tweet(f"u{number:02}", str(n), f"a #{n}", day)
            for n, day in enumerate(days)
        ]
        timelines.append(own)
    apply(sqlite, *(each for own in timelines for each in own))
    snapshot = Snapshot.read(sqlite)
    cut = truncation.as_when_scored(GraphView.from_snapshot(snapshot).take(np.arange(60)), snapshot, rng)
    counts = cut.accounts.state["tweets"] + cut.accounts.state["out_degree"]
    apply(reference, *(each for own, count in zip(timelines, counts, strict=True) for each in own[:count]))
    slow = Snapshot.read(reference).accounts.take(np.arange(60))
    assert 60 < counts.sum() < 0.7 * sum(map(len, timelines))
    for name in ("tweets", "out_degree", "hashtags", "first_tweet", "last_tweet", "first_follow"):
        assert cut.accounts.state[name].tolist() == slow.state[name].tolist()
    assert cut.age.tolist() == GraphView.from_snapshot(Snapshot.read(reference)).take(np.arange(60)).age.tolist()
    assert cut.accounts.days.entries.tolist() == slow.days.entries.tolist()


@pytest.mark.parametrize("cut", [truncation.as_grown, truncation.as_newcomers])
def test_the_point_at_which_a_history_ends_gets_no_more_weight_than_those_before_it(sqlite, cut):
    sizes = np.tile([2, 4, 6, 8], 1_000)
    apply(sqlite, *(tweet(f"u{n:04}", str(k), day=k) for n, size in enumerate(sizes) for k in range(size)))
    snapshot = Snapshot.read(sqlite)
    young, weight = cut(
        GraphView.from_snapshot(snapshot).take(np.arange(len(sizes))), snapshot, np.random.default_rng(0)
    )
    at_four = young.accounts.state["tweets"] == 4
    assert weight[at_four & (sizes == 4)].sum() == pytest.approx(weight[at_four & (sizes == 8)].sum(), rel=0.25)
