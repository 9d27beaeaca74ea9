"""A Bluesky suspect's profile is fetched before it is accused, from a stand-in for the AppView."""

import pytest

from enwalk.alerting.live_scorer import LiveScorer
from enwalk.alerting.policy import AlertPolicy
from graphstore import reducer
from graphstore.records import watchlist
from ingest.live import bluesky
from tests.support.events import accounts, batch
from tests.support.stand_ins import http_server


@pytest.fixture
def newcomers(project, world, monkeypatch):
    """The rest of the stream, in which the accounts that join have DIDs, and no profiles."""
    monkeypatch.setattr(bluesky, "_SECONDS_BETWEEN_REQUESTS", 0)
    known = {"", *accounts(project.store)}

    def renamed(event):
        return event | {
            end: f"did:plc:{event[end]}" for end in ("account", "target") if event.get(end, "") not in known
        }

    events = [renamed(event) for event in world[1] if event["type"] != "profile"]
    return lambda live=True: project.store.write(lambda tx: reducer.apply(tx, batch(events), live=live))


def watch(project, url):
    scorer = LiveScorer(
        project.store, project.models, AlertPolicy(review_budget=250), profiles=bluesky.ProfileFetcher(url)
    )
    raised = [alert for done in iter(scorer.step, None) for alert in done.alerts]
    assert project.store.read(watchlist.next_entries) == {}
    return [alert for alert in raised if alert.account.startswith("did:")]


def profiles(request):
    """The first account is unknown, as a deleted one is."""
    assert request.path == "/xrpc/app.bsky.actor.getProfiles"
    views = [
        {
            "did": did,
            "handle": "h.test",
            "followersCount": 1,
            "followsCount": 900,
            "createdAt": "0001-01-01T00:00:00.000Z",
        }
        | {"labels": [{"src": did, "uri": did, "val": "spam", "cts": "2024-01-01T00:00:00Z"}]}
        for did in request.query["actors"]
    ]
    return (400, {"error": "InvalidRequest"}) if len(views) > 25 else (200, {"profiles": views[1:]})


@pytest.mark.parametrize("live", [True, False], ids=["live", "catch-up"])
def test_only_suspects_are_fetched_once_each_and_are_judged_with_their_counts(project, newcomers, live):
    newcomers(live)
    with http_server(profiles) as server:
        raised = watch(project, server.url)
    asked = [did for request in server.requests for did in request.query["actors"]]
    unknown = {request.query["actors"][0] for request in server.requests}
    stored = {name: row for name, row in accounts(project.store).items() if name.startswith("did:")}
    assert {alert.account for alert in raised} <= set(asked) < stored.keys()
    assert len(asked) == len(set(asked))
    assert {alert.handle for alert in raised if alert.account not in unknown} == {"h.test"}
    assert {(stored[did]["following"], stored[did]["label"]) for did in set(asked) - unknown} == {(900, None)}
    assert any(alert.outward for alert in raised) == live


@pytest.mark.parametrize("answer", [None, (200, b"<html>")], ids=["down", "garbled"])
def test_an_outage_loses_no_alert_and_is_waited_for_once(project, newcomers, answer):
    newcomers()
    with http_server(lambda _: answer) as server:
        raised = {alert.account for alert in watch(project, server.url)}
    (request,) = server.requests
    assert set(request.query["actors"]) <= raised
