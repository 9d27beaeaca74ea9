import json
from threading import Event
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from enwalk.review import outbox
from enwalk.review.alerts import Alert, Policy
from enwalk.review.outbox import Courier
from enwalk.review.sinks import SlackSink
from enwalk.review.watcher import Watcher
from graphstore import reducer
from tests.events import batch, follow, tweet
from tests.stand_ins import http_server


def watch(project, events, live=True, **policy):
    """Store the events, and return the alerts that they raise."""
    project.store.write(lambda tx: reducer.apply(tx, batch(events), live=live))
    watcher = Watcher(project.store, project.models, Policy(**policy), ["webhook"])
    return [alert for done in iter(watcher.step, None) for alert in done.alerts]


def test_spammers_that_joined_after_training_get_one_alert_each(project, world):
    _, later, spammers = world
    before = project.export("accounts")
    raised = [alert for start in range(0, len(later), 5000) for alert in watch(project, later[start : start + 5000])]
    raised = [alert for alert in raised if alert.outward]
    accused = [alert.account for alert in raised]
    assert (
        len(accused)
        == len(set(accused))
        == project.status()["undelivered_alerts"]
        == len(project.alerts().filter(status="open"))
    )
    assert len(set(accused) & spammers) > 0.75 * len(accused)
    assert len(set(accused) & spammers - set(before["account"])) >= 5
    assert not set(accused) & set(before.filter(label="spammer")["account"])
    assert all(alert.reasons and alert.model == project.models.current() for alert in raised)

    project.label([accused[0]], label="spammer")
    assert accused[0] not in project.alerts()["account"]
    assert project.alerts(reviewed=True).filter(account=accused[0])["status"].item() == "spammer"


@pytest.mark.parametrize("why", [{"shadow": True}, {"live": False}, {"target_precision": 1.01}], ids=str)
def test_in_shadow_in_a_catch_up_or_with_no_threshold_only_a_budgeted_queue_fills(project, world, why):
    for half in (world[1][:9000], world[1][9000:]):
        watch(project, half, review_budget=7, **why)
    assert project.alerts()["status"].to_list() == ["queued"] * 7
    assert project.status()["undelivered_alerts"] == 0


def test_an_allowed_account_never_alerts(project, world):
    assert not {alert.account for alert in watch(project, world[1], allowed=frozenset(world[2]))} & world[2]


def test_a_cleared_account_alerts_again_only_if_it_changes_sharply(project, world):
    lenient = {"daily_budget": 10_000}
    raised = watch(project, world[1], **lenient)
    account = max(raised, key=lambda alert: alert.score).account
    project.label([account], label="genuine")
    assert watch(project, [], **lenient) == []
    assert watch(project, [tweet(account, f"x{n}", f"buy now {n}", day=60) for n in range(3)], **lenient) == []
    flood = [follow(account, other, day=60) for other in project.export("accounts")["account"] if other != account]
    assert account in [alert.account for alert in watch(project, flood, **lenient)]


def test_a_campaign_with_new_habits_is_caught_after_the_next_retraining(project):
    ring = [f"ring{n}" for n in range(40)]
    events = [follow(ring[n], ring[(n + step) % 40], day=35 + step) for n in range(40) for step in (1, 2, 3)]
    events += [
        tweet(who, str(n), f"lovely weather {who} {n} #a #b #c #d", day=35 + n / 4) for who in ring for n in range(12)
    ]

    def caught(events):
        return {alert.account for alert in watch(project, events) if alert.outward} & set(ring[20:])

    assert caught(events) == set()
    project.label(ring[:20], label="spammer")
    assert project.train(threads=1).version.objection is None
    assert len(caught([])) >= 8


def alert(account):
    return Alert(f"id-{account}", account, None, 0.9, "probability", "vigilant", 3, ["why"], "m", 0, True, 0)


def test_the_breaker_holds_a_flood_back_without_dropping_it(store, receiver):
    store.write(lambda tx: outbox.enqueue(tx, [alert(str(n)) for n in range(5)], ["slack"]))
    courier = Courier(store, SlackSink(receiver.url), per_hour=3)
    assert [courier.step(Event()) for _ in range(5)] == [True] * 3 + [False] * 2
    assert (len(receiver.taken), store.read(outbox.waiting)) == (3, 2)
    courier.per_hour = 10
    assert [courier.step(Event()) for _ in range(3)] == [True, True, False]


def test_a_sink_is_left_alone_for_as_long_as_it_asks(sqlite):
    sqlite.write(lambda tx: outbox.enqueue(tx, [alert("ann")], ["slack"]))
    waits = []
    with http_server(lambda _: (429, {}, {"retry-after": "30"})) as slack:
        assert not Courier(sqlite, SlackSink(slack.url), per_hour=9).step(SimpleNamespace(wait=waits.append))
    assert (waits, sqlite.read(outbox.waiting)) == ([30], 1)


def test_the_longest_id_and_reasons_fit_in_a_slack_block(receiver):
    SlackSink(receiver.url).send(replace(alert("&" * 2_048), reasons=["<" * 300] * 5))
    assert len(json.loads(receiver.taken[0][0])["blocks"][0]["text"]["text"]) <= 3_000


def test_an_id_stays_text_in_slack(receiver):
    SlackSink(receiver.url).send(alert("<!channel>"))
    text = json.loads(receiver.taken[0][0])["blocks"][0]["text"]
    assert (text["type"], "&lt;!channel&gt;" in text["text"]) == ("plain_text", True)
