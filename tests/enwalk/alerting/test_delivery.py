import json
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from threading import Event
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

import enwalk
from enwalk.alerting import alerts, delivery, outbox
from enwalk.alerting.alerts import Alert
from enwalk.alerting.delivery import DeliveryWorker
from enwalk.alerting.sinks.webhooks import SlackSink, WebhookSink
from enwalk.review import verdicts
from graphstore.columns import UNDATED
from tests.support.events import apply, label, tweet
from tests.support.stand_ins import http_server

SECRET = "whsec_" + "c2VjcmV0" * 4


def alert(account):
    return Alert(f"id-{account}", account, None, 0.9, "probability", "vigilant", 3, ["why"], "m", 0, True, UNDATED)


def test_the_breaker_holds_a_flood_back_without_dropping_it(store, receiver):
    store.write(lambda tx: outbox.enqueue(tx, [alert(str(n)) for n in range(5)], ["slack"]))
    worker = DeliveryWorker(store, SlackSink(receiver.url), per_hour=3)
    assert [worker.step(Event()) for _ in range(5)] == [True] * 3 + [False] * 2
    assert (len(receiver.taken), store.read(outbox.OUTBOX.count)) == (3, 2)
    worker.per_hour = 10
    assert [worker.step(Event()) for _ in range(3)] == [True, True, False]


def test_a_sink_is_left_alone_for_as_long_as_it_asks(sqlite):
    sqlite.write(lambda tx: outbox.enqueue(tx, [alert("ann")], ["slack"]))
    waits = []
    with http_server(lambda _: (429, {}, {"retry-after": "30"})) as slack:
        assert not DeliveryWorker(sqlite, SlackSink(slack.url), per_hour=9).step(SimpleNamespace(wait=waits.append))
    assert (waits, sqlite.read(outbox.OUTBOX.count)) == ([30], 1)


def test_the_longest_id_and_reasons_fit_in_a_slack_block(receiver):
    SlackSink(receiver.url).send(replace(alert("&" * 2_048), reasons=["<" * 300] * 5))
    assert len(json.loads(receiver.taken[0][0])["blocks"][0]["text"]["text"]) <= 3_000


def test_an_id_stays_text_in_slack(receiver):
    SlackSink(receiver.url).send(alert("<!channel>"))
    text = json.loads(receiver.taken[0][0])["blocks"][0]["text"]
    assert (text["type"], "&lt;!channel&gt;" in text["text"]) == ("plain_text", True)


def enqueue(store, *accounts):
    """Each account has a tweet and an alert, and they are due in this order."""
    raised = [replace(alert(account), time=10**15 + place) for place, account in enumerate(accounts)]
    apply(store, *(tweet(account, "1") for account in accounts))
    store.write(lambda tx: (alerts.save(tx, raised), outbox.enqueue(tx, raised, ["webhook"])))


@pytest.fixture
def deliver(monkeypatch):
    """Runs a worker, or a new one to an address, for some seconds, on a clock that moves only when the worker waits or has nothing to do."""
    clock = SimpleNamespace(now=1.9e9)
    monkeypatch.setattr(delivery, "time", SimpleNamespace(time=lambda: clock.now, time_ns=lambda: int(clock.now * 1e9)))

    def wait(seconds):
        clock.now += seconds

    def deliver(store, to, seconds=60):
        worker = to if isinstance(to, DeliveryWorker) else DeliveryWorker(store, WebhookSink(to, SECRET), per_hour=500)
        end = clock.now + seconds
        while clock.now < end and store.read(outbox.OUTBOX.count):
            began = clock.now
            if not worker.step(SimpleNamespace(wait=wait)) and clock.now == began:
                wait(seconds / 50)

    return deliver


def account_of(request):
    return request.json["data"]["account"]


def refusing(status):
    return lambda request: (status if account_of(request).startswith("bad") else 204, b"")


def counts(store):
    return store.read(lambda tx: (outbox.OUTBOX.count(tx), outbox.DEAD_LETTERS.count(tx)))


def test_refused_alerts_block_no_others_and_can_be_sent_again(store, deliver):
    enqueue(store, *(f"bad{n}" for n in range(60)), "good")
    with http_server(refusing(422)) as webhook:
        deliver(store, webhook.url)
    assert account_of(webhook.requests[60]) == "good"
    assert counts(store) == (0, 60)

    assert outbox.resend(store) == 60
    with http_server(lambda _: (204, b"")) as webhook:
        deliver(store, webhook.url)
    assert [request.headers["webhook-id"] for request in webhook.requests] == [f"id-bad{n}" for n in range(60)]
    assert counts(store) == (0, 0)


@pytest.mark.parametrize("status", [403, 404, 500, 502])
def test_an_error_that_may_be_the_sinks_own_sets_an_alert_aside_only_once_others_get_through(sqlite, deliver, status):
    enqueue(sqlite, "bad")
    with http_server(refusing(status)) as webhook:
        worker = DeliveryWorker(sqlite, WebhookSink(webhook.url, SECRET), per_hour=500)
        deliver(sqlite, worker, seconds=7_200)
        assert counts(sqlite) == (1, 0)
        tries = len(webhook.requests)
        enqueue(sqlite, "good")
        deliver(sqlite, worker, seconds=7_200)
    assert (account_of(webhook.requests[tries]), counts(sqlite)) == ("good", (0, 1))


@pytest.mark.parametrize("status", [500, 503])
def test_an_outage_of_any_length_sets_nothing_aside(sqlite, deliver, status):
    enqueue(sqlite, "good", "bad1", "bad2")
    with http_server(refusing(status)) as webhook:
        deliver(sqlite, webhook.url, seconds=3_600)
    assert counts(sqlite) == (2, 0)
    assert len(webhook.requests) < 2 * 70  # each about once a minute at most


def test_an_alert_is_not_sent_once_its_account_is_on_the_allowlist(sqlite, deliver):
    enqueue(sqlite, "allowed", "other")
    with http_server(lambda _: (204, b"")) as webhook:
        deliver(sqlite, DeliveryWorker(sqlite, WebhookSink(webhook.url, SECRET), 500, frozenset(["allowed"])))
    assert list(map(account_of, webhook.requests)) == ["other"]


def test_a_webhook_that_is_gone_is_called_no_more_until_it_moves_or_is_enabled(store, deliver):
    enqueue(store, "a", "b")
    with http_server(lambda _: (410 if len(gone.requests) == 1 else 204, b"")) as gone:
        deliver(store, gone.url)
        enqueue(store, "c")
        deliver(store, gone.url)
        assert (len(gone.requests), counts(store)) == (1, (0, 3))
        enqueue(store, "d")
        deliver(store, f"{gone.url}/moved")
        outbox.resend(store)
        deliver(store, gone.url)
    assert list(map(account_of, gone.requests)) == ["a", "d", "a", "c", "b"]


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_obeyed_in_seconds_or_as_a_date(sqlite, status, as_date):
    enqueue(sqlite, "ann")
    waits, date = [], format_datetime(datetime.now(UTC) + timedelta(seconds=1_800), usegmt=True)
    with http_server(lambda _: (status, {}, {"retry-after": date if as_date else "1800"})) as webhook:
        DeliveryWorker(sqlite, WebhookSink(webhook.url, SECRET), per_hour=9).step(SimpleNamespace(wait=waits.append))
    assert waits == pytest.approx([1_800], abs=60)


def test_an_alert_is_not_sent_once_its_account_is_cleared_unless_that_is_undone(store, deliver):
    enqueue(store, "cleared", "confirmed", "fed")
    verdict = verdicts.judge(store, "genuine", ["cleared"], "ann")
    verdicts.judge(store, "spammer", ["confirmed"], "ann")
    apply(store, label("fed", "genuine"))
    with http_server(lambda _: (204, b"")) as webhook:
        deliver(store, webhook.url)
        assert (list(map(account_of, webhook.requests)), counts(store)) == (["confirmed"], (0, 0))
        verdicts.undo(store, verdict.id, "ann")
        deliver(store, webhook.url)
    assert list(map(account_of, webhook.requests)) == ["confirmed", "cleared"]


def test_dead_letters_are_counted_and_can_be_resent_discarded_or_erased(run, deliver):
    with enwalk.Enwalk() as project, http_server(refusing(400)) as webhook:
        enqueue(project.store, "bad-erased-7391", "bad2", "cleared-7391")
        project.label(["cleared-7391"], label="genuine")
        deliver(project.store, webhook.url)
        project.erase(["bad-erased-7391", "cleared-7391"])
        assert not any(b"-7391" in path.read_bytes() for path in project.settings.home.iterdir())
        assert json.loads(run("status", "--json").stdout)["dead_letter_alerts"] == 1
        assert "1 alert" in run("resend").stdout
        assert counts(project.store) == (1, 0)
        deliver(project.store, webhook.url)
        assert (project.resend(discard=True), counts(project.store)) == (1, (0, 0))
