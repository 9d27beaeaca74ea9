"""Reports in Ozone and in Mastodon, against stand-ins that follow their published APIs."""

from base64 import b64encode

import pytest

from enwalk import settings
from enwalk.alerting import sinks
from enwalk.alerting.alerts import Alert
from graphstore.runtime.errors import EnwalkError, UsageError
from tests.support.stand_ins import http_server

OZONE = {"ozone_password": "s3cret", "ozone_did": "did:plc:labeler"}
MASTODON = {"mastodon_token": "s3cret", "mastodon_reports": True}


def alert(account, id="a1"):
    return Alert(id, account, None, 0.97, "probability", "vigilant", 3, ["why " * 400], "m", 0, True, 0)


def sink(**given):
    (only,) = sinks.configured(settings.load(**given))
    return only


def test_reports_are_off_until_asked_for_and_then_need_their_credentials():
    assert sinks.configured(settings.load(mastodon_url="http://127.0.0.1:9", mastodon_token="t")) == []
    for given in ({"ozone_url": "http://127.0.0.1:9"}, {"mastodon_reports": True}):
        with pytest.raises(UsageError, match="set ENWALK_"):
            sink(**given)


def test_ozone_gets_one_report_although_the_first_answer_is_lost():
    filed = {}

    def emit(request):
        assert request.path == "/xrpc/tools.ozone.moderation.emitEvent"
        if request.headers["authorization"] != f"Basic {b64encode(b'admin:s3cret').decode()}":
            return 401, {"error": "AuthenticationRequired"}
        if request.json["externalId"] in filed:
            return 400, {"error": "DuplicateExternalId"}
        filed[request.json["externalId"]] = request.json
        return (200, {"id": len(filed)}) if len(filed) > 1 else None

    with http_server(emit) as server:
        ozone = sink(ozone_url=server.url, **OZONE)
        with pytest.raises(EnwalkError, match="cannot be reached"):
            ozone.send(alert("did:plc:ann"))
        for each in (alert("did:plc:ann"), alert("not a did", "a2"), alert("did:web:bob.test", "a3")):
            ozone.send(each)
    first, second = filed.values()
    assert first["subject"] == {"$type": "com.atproto.admin.defs#repoRef", "did": "did:plc:ann"}
    assert (first["createdBy"], second["subject"]["did"]) == ("did:plc:labeler", "did:web:bob.test")
    assert first["event"]["$type"] == "tools.ozone.moderation.defs#modEventReport"
    assert first["event"]["reportType"] == "com.atproto.moderation.defs#reasonSpam"


@pytest.mark.parametrize("resolved", [False, True], ids=["open", "resolved meanwhile"])
def test_mastodon_gets_one_report_although_the_first_answer_is_lost(resolved):
    known = {
        "ann": {"id": "1", "acct": "Ann", "url": "https://www.social.test/@Ann"},
        "bob@far.test": {"id": "2", "acct": "bob@far.test", "url": "https://far.test/@bob"},
    }
    filed = []

    def answer(request):
        assert request.headers["authorization"] == "Bearer s3cret"
        if request.path == "/api/v1/accounts/lookup":
            return (
                (200, known[acct])
                if (acct := request.query["acct"][0]) in known
                else (404, {"error": "Record not found"})
            )
        if request.path == "/api/v1/admin/reports":
            shown = filed if ("resolved" in request.query) == resolved else []
            return 200, [each for each in shown if [each["account_id"]] == request.query["target_account_id"]]
        assert (request.method, request.path) == ("POST", "/api/v1/reports")
        filed.append(request.json | {"id": str(len(filed))})
        return (200, filed[-1]) if len(filed) > 1 else None

    with http_server(answer) as server:
        mastodon = sink(mastodon_url=server.url, **MASTODON)
        with pytest.raises(EnwalkError, match="cannot be reached"):
            mastodon.send(alert("ann@www.social.test"))
        for account, id in [
            ("ann@www.social.test", "a1"),
            ("ann@gone.test", "a2"),
            ("bob@far.test", "a3"),
            ("bob@far.test", "a"),
        ]:
            mastodon.send(alert(account, id))
    assert [each["account_id"] for each in filed] == ["1", "2", "2"]
    assert {(each["category"], each["forward"], len(each["comment"])) for each in filed} == {("spam", False, 1000)}


@pytest.mark.parametrize(
    "answer", [(400, {"error": "InvalidRequest"}), (403, {}), (404, b"<html>"), (200, b"<html>"), (503, b"")], ids=str
)
def test_an_alert_is_not_taken_for_delivered_unless_the_platform_has_it(answer):
    with http_server(lambda _: answer) as server:
        for outlet in (sink(ozone_url=server.url, **OZONE), sink(mastodon_url=server.url, **MASTODON)):
            with pytest.raises(EnwalkError) as failure:
                outlet.send(alert("did:plc:ann" if outlet.name == "ozone" else "ann@social.test"))
            assert "s3cret" not in str(failure.value)
