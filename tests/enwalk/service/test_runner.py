import json
import re
import signal
from threading import Timer

import httpx
import pytest
from standardwebhooks import Webhook

from detector.registry.last_training import ask_for_training
from tests.support.events import apply, write_lines
from tests.support.waiting import until

SECRET = "whsec_" + "c2VjcmV0" * 4


def logged(process, words):
    """Reads the service's log up to the first message with these words."""
    watchdog = Timer(120, process.kill)
    watchdog.start()
    try:
        for line in process.stderr:
            if words in (message := json.loads(line)["message"]):
                return message
    finally:
        watchdog.cancel()
    raise AssertionError(f"the service ended with {process.wait()} before it said {words}")


@pytest.mark.slow
def test_kills_and_a_webhook_that_is_down_lose_no_alert_and_no_model(project, world, start, run, receiver, monkeypatch):
    monkeypatch.setenv("ENWALK_WEBHOOK_URL", receiver.url)
    monkeypatch.setenv("ENWALK_WEBHOOK_SECRET", SECRET)
    first, receiver.up = project.models.current(), False
    project.store.write(ask_for_training)
    service = start("run")
    logged(service, "Retraining")
    for at in range(0, len(world[1]), 5000):
        apply(project.store, *world[1][at : at + 5000])
    until(lambda: receiver.refused)
    service.kill()
    assert project.score([world[1][0]["account"]])["score"].item() >= 0

    receiver.up = True
    service = start("run")
    until(lambda: receiver.taken)
    service.kill()

    service = start("run")
    address = re.search(r"http://[\d.:]+\d", logged(service, "Running as"))[0]
    until(lambda: project.store.read(lambda tx: bool(tx.records.scan("schedule", limit=1))))
    until(
        lambda: (
            not project.store.read(
                lambda tx: bool(tx.records.scan("to score", limit=1)) or bool(tx.records.scan("outbox", limit=1))
            )
        )
    )
    assert [httpx.get(address + path).status_code for path in ("/healthz", "/readyz", "/x")] == [200, 200, 404]
    assert "enwalk_model_age_seconds" in httpx.get(f"{address}/metrics").text
    service.send_signal(signal.SIGTERM)
    assert (logged(service, "Stopped"), service.wait()) == ("Stopped.", 0)

    delivered = {Webhook(SECRET).verify(body, headers)["data"]["id"] for body, headers in receiver.taken}
    alerts = json.loads(run("alerts", "--json").stdout)
    assert len(delivered) > 10
    assert {alert["id"] for alert in alerts if alert["status"] == "open"} <= delivered
    assert receiver.refused[0][1]["webhook-id"] in delivered
    assert first in [version.name for version in project.models.catalog().versions]
    assert alerts[0]["id"] in run("explain", alerts[0]["account"]).stdout


def test_separate_roles_on_kafka_and_neo4j_train_and_alert(world, start, run, topics, on_neo4j, tmp_path):
    run("publish", world[0].parent / "early.jsonl")
    run("consume", "--until-idle")
    roles = [start("run", "--only", role) for role in ("consumer", "walker", "detector")]
    logged(roles[2], "alerts from a score")
    run("publish", write_lines(tmp_path / "later.jsonl", world[1][:8000]))
    until(lambda: "alerts" in topics.names() and len(topics.read("alerts")) > 10)
    for role in roles:
        role.send_signal(signal.SIGTERM)
    assert [role.wait(timeout=60) for role in roles] == [0, 0, 0]
    accused = [json.loads(message.value)["account"] for message in topics.read("alerts")]
    assert len(set(accused) & world[2]) > 0.7 * len(accused)
