"""What reaches the queue and the sinks when a model comes into use, or when no detector has been running."""

import json
import signal

import polars as pl
import pytest

import enwalk
from detector.registry.last_training import LAST_TRAINING, LastTraining
from enwalk.alerting.alerts import SPOT_CHECKS, Alert
from enwalk.alerting.live_scorer import LiveScorer
from enwalk.alerting.policy import AlertPolicy
from enwalk.review import verdicts
from enwalk.service.schedule import Schedule
from graphstore import reducer
from graphstore.records import watchlist
from tests.enwalk.service.test_runner import SECRET, logged
from tests.support.events import apply, batch, label, tweet
from tests.support.waiting import until


def outward(project):
    scorer = LiveScorer(project.store, project.models, AlertPolicy.from_settings(project.settings), ["webhook"])
    return [alert.account for done in iter(scorer.step, None) for alert in done.alerts if alert.outward]


def test_a_training_before_the_first_run_fills_the_queue_and_counts_as_a_run(world):
    with enwalk.Enwalk(review_budget=30, retrain_budget=2) as project:
        project.ingest(world[0].parent / "early.jsonl")
        project.train()
        best = project.score().filter(pl.col("label").is_null())
        assert project.alerts()["account", "status"].rows() == [(each, "queued") for each in best["account"][:30]]
        assert not project.store.read(
            lambda tx: Schedule("1d", 200).is_due(LAST_TRAINING.get(tx), LastTraining.now(tx))
        )
        project.train()
        project.store.write(watchlist.enable)
        assert outward(project) == []


def test_a_first_model_sends_only_a_few_suspects_although_the_history_came_live(world):
    history = [json.loads(line) for line in (world[0].parent / "early.jsonl").read_text().splitlines()]
    with enwalk.Enwalk(retrain_budget=2, daily_budget=7) as project:
        project.store.write(watchlist.enable)
        for start in range(0, len(history), 10_000):
            apply(project.store, *history[start : start + 10_000])
        assert project.train().threshold is not None
        assert len(outward(project)) == 7


def test_a_later_model_sends_only_a_few_suspects_outward_and_only_those_that_have_joined_since(project, world):
    known = set(project.export("accounts")["account"])
    project.store.write(lambda tx: reducer.apply(tx, batch(world[1]), live=False))
    assert outward(project) == []
    # On one thread and with no time limit, whether the model is promoted does not depend on the machine's load.
    assert project.train(seed=1, threads=1).version.objection is None
    sent = outward(project)
    assert len(sent) == 25
    assert known.isdisjoint(sent)


@pytest.mark.parametrize("cause", ["backlog", "rollback"])
@pytest.mark.slow
def test_a_detector_queues_what_it_has_not_seen_and_neither_retrains_nor_sends(
    project, world, start, receiver, monkeypatch, cause
):
    monkeypatch.setenv("ENWALK_WEBHOOK_URL", receiver.url)
    monkeypatch.setenv("ENWALK_WEBHOOK_SECRET", SECRET)
    monkeypatch.setenv("ENWALK_REVIEW_BUDGET", "400")
    project.store.write(lambda tx: tx.records.put("store", {"watched": ""}))  # the last detector is long gone
    if cause == "backlog":
        project.store.write(lambda tx: reducer.apply(tx, batch(world[1]), live=False))
    else:
        project.train()
        project.models.roll_back()
    assert project.store.read(watchlist.next_entries) == {}
    before, versions = set(project.alerts()["account"]), len(project.models.catalog().versions)

    service = start("run", "--only", "walker,detector")
    until(lambda: project.store.read(watchlist.scanned_with) == project.models.current())
    service.send_signal(signal.SIGTERM)
    logged(service, "Stopped")
    queued = project.alerts()
    assert set(queued["status"]) == {"queued"}
    assert (receiver.taken, len(project.models.catalog().versions)) == ([], versions)
    if cause == "backlog":
        assert len(set(queued["account"]) & world[2] - before) > 100


def test_with_no_detector_the_list_holds_each_account_once_and_loses_none(store):
    store.write(watchlist.enable)
    for round in range(12):
        apply(store, *(tweet(f"u{n}", str(round)) for n in range(round % 3, 90, 3)))
    entries = store.read(watchlist.next_entries)
    assert sorted(account for each in entries.values() for account in each.accounts) == sorted(
        f"u{n}" for n in range(90)
    )
    assert all(each.live for each in entries.values())

    apply(store, tweet("u7", "while it was being scored"))
    store.write(lambda tx: watchlist.remove(tx, entries))
    assert [each.accounts for each in store.read(watchlist.next_entries).values()] == [["u7"]]


def test_live_events_that_came_while_no_detector_ran_still_raise_their_alerts(project, world):
    project.store.write(lambda tx: tx.records.put("store", {"watched": ""}))
    for start in range(0, len(world[1]), 2_000):
        apply(project.store, *world[1][start : start + 2_000])
    assert len(set(outward(project)) & world[2]) > 50


def test_verdicts_are_no_random_sample_but_feeds_and_spot_checks_are(project):
    judged, checked, fed = project.score().filter(pl.col("label").is_null())["account"][-3:]
    project.store.write(
        lambda tx: SPOT_CHECKS.put(tx, {checked: Alert("", checked, None, 0, "", "", 0, [], "", 0, False, 0)})
    )
    verdicts.judge(project.store, "genuine", [judged, checked], "ann")
    apply(project.store, label(fed, "genuine"))
    assert verdicts.suspects_judged(project.store) == {judged}
