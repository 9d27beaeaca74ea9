import json
import re
import shutil
import signal
import socket
from contextlib import ExitStack, suppress

import httpx
import pytest
import schemathesis
from fastapi.routing import iter_route_contexts
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance
from typer.testing import CliRunner

import enwalk
from enwalk.cli import app as commands
from enwalk.web import access, app, auth
from enwalk.web.state import AppState
from tests.support.events import follow, tweet
from tests.support.waiting import until

READERS, EVERYONE = {"viewer", "reviewer", "admin"}, {"viewer", "reviewer", "admin", "ingest"}
ALLOWED = {
    "GET /access": {"admin"},
    "GET /api/v1/tokens": {"admin"},
    "GET /api/v1/openapi.json": EVERYONE,
    "POST /api/v1/scores": EVERYONE,
    "POST /api/v1/events": {"ingest", "admin"},
    "POST /api/v1/verdicts": {"reviewer", "admin"},
    "POST /api/v1/verdicts/0/undo": {"reviewer", "admin"},
    "POST /logout": READERS,
}
"""Any other route is for readers if it only reads, and else for admins."""


def signed_in(client, project, role="reviewer"):
    browser = client()
    page = browser.get("/login", params={"token": access.add(project.store, "sam", role)}, follow_redirects=True)
    return browser, {"x-csrf-token": re.search(r'name="csrf" content="(\w+)"', page.text)[1]}


def test_every_route_refuses_a_missing_wrong_revoked_or_too_weak_credential(project, client):
    routes = [
        (method, re.sub(r"\{\w+\}", "0", route.path))
        for route in iter_route_contexts(app.create(AppState(project.store, project.settings)).routes)
        for method in getattr(route, "methods", None) or ()
        if route.path != "/login"
    ]
    assert len(routes) > 25
    holders = {role: client(role, f"a-{role}") for role in EVERYONE}
    strangers = [client(), client("admin", "revoked"), client(), client()]
    access.revoke(project.store, "revoked")
    strangers[2].headers["authorization"] = "Bearer enwalk_wrong"
    strangers[3].cookies[f"enwalk_{strangers[3].base_url.port}"] = "wrong"
    for method, path in routes:
        for stranger in strangers:
            answer = stranger.request(method, path, json={})
            assert answer.status_code == 401 or answer.headers["location"].startswith("/login"), path
        allowed = ALLOWED.get(f"{method} {path}", READERS if method == "GET" else {"admin"})
        codes = {role: holder.request(method, path, json={}).status_code for role, holder in holders.items()}
        assert {role for role, code in codes.items() if code != 403} == allowed, path
        assert max(codes.values()) < 500


def test_a_session_needs_its_csrf_token_and_its_own_origin_and_ends_with_its_token(project, client):
    browser, csrf = signed_in(client, project)

    def judge(**headers):
        return browser.post(
            "/api/v1/verdicts", json={"accounts": ["a"], "label": "spammer"}, headers=headers
        ).status_code

    assert [judge(), judge(**{"x-csrf-token": "0"}), judge(**csrf, origin="http://other.test")] == [403] * 3
    assert judge(**csrf, origin=str(browser.base_url)) == 200
    cookies = dict(browser.cookies)
    assert browser.post("/logout", headers=csrf).status_code == 204
    browser.cookies.update(cookies)
    assert judge(**csrf) == 401

    access.revoke(project.store, "sam")
    browser, csrf = signed_in(client, project)
    access.revoke(project.store, "sam")
    assert judge(**csrf) == 401


def test_signing_in_returns_to_the_page_that_was_wanted_and_to_no_other_site(project, client):
    browser, secret = client(), access.add(project.store, "sam", "viewer")
    wanted = httpx.URL(browser.get("/account?id=a%26b").headers["location"]).params["next"]
    for given_, taken in {wanted: "/account?id=a%26b", "//other.test": "/", "/\\other.test": "/", "/\t/x": "/"}.items():
        answer = browser.post("/login", data={"token": secret, "next": given_})
        assert answer.headers["location"] == taken
    assert "HttpOnly" in answer.headers["set-cookie"]
    assert browser.post("/login", data={"token": "wrong"}).status_code == 401
    stored = b"".join(path.read_bytes() for path in project.settings.home.glob("enwalk.db*"))
    assert not any(each.encode() in stored for each in (secret, *browser.cookies.values()))


def test_only_known_host_names_are_answered_and_every_answer_forbids_foreign_content(serve):
    with enwalk.Enwalk(web_port=0, monitor_port=0, web_names="Console.test:80") as project:
        viewer = serve(project)("viewer")
        assert viewer.base_url.host == "127.0.0.1"
        for host, code in {"localhost:1": 200, "[::1]": 200, "console.test": 200, "other.test": 400, "[": 400}.items():
            answer = viewer.get("/", headers={"host": host})
            assert answer.status_code == code
            assert answer.headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")


def test_too_much_gets_413_and_stores_nothing(project, admin, client):
    before, line = project.status()["tweets"], json.dumps(tweet("a", "1")).encode() + b"\n"
    large = line + b" " * auth.MAX_BODY_BYTES
    for body in (large, iter([large]), line * 10_001):
        assert admin.post("/api/v1/events", content=body).status_code == 413
    assert client().post("/login", data={"token": "x" * 5_000}).status_code == 413
    assert project.status()["tweets"] == before


def test_events_may_be_posted_in_three_forms_and_a_wrong_one_is_kept_with_its_place(project, admin):
    def post(body):
        return admin.post("/api/v1/events", content=body).json()

    good, wrong = follow("new", "other", 1), {"type": "follow", "account": "new"}
    told = {"stored": 1, "dropped": 0, "rejected": [{"position": 2, "reason": "target is missing"}]}
    assert post(json.dumps([good, wrong], indent=1)) == post(f"{json.dumps(good)}\r\n{json.dumps(wrong)}\n\n") == told
    assert post(json.dumps(good, indent=1)) == told | {"rejected": []}
    assert post("[{")["detail"].startswith("Nothing was stored")
    assert set(project.export("rejects")["source", "position"].rows()) == {("api", 2)}

    scores = admin.post("/api/v1/scores", json={"accounts": ["new", "nobody"]}).json()
    assert (scores["unknown"], scores["scores"][0]["score"]) == (["nobody"], project.score(["new"])["score"].item())


def test_posted_events_are_scored_live_and_lead_to_alerts_campaigns_and_an_export(world, serve, tmp_path):
    shutil.copytree(world[0], tmp_path / "home")
    with enwalk.Enwalk(web_port=0, monitor_port=0) as project:
        admin = serve(project, "detector")("admin", "ann")
        assert admin.post("/api/v1/events", json=world[1][:10_000]).json()["stored"] == 10_000
        items = until(lambda: admin.get("/api/v1/queue?status=open&limit=3").json()["items"])
        assert items[0]["account"] in world[2]
        admin.post("/api/v1/verdicts", json={"accounts": [items[0]["account"], "=1+1"], "label": "spammer"})
        rows = [line.split(",") for line in admin.get("/api/v1/spammers.csv").text.splitlines()]
        assert [(row[0], row[3]) for row in rows] == [("account", "by"), (items[0]["account"], "ann"), ("'=1+1", "ann")]
        until(lambda: admin.get("/api/v1/campaigns").json() and "spot check" in admin.get("/").text, 300)


def test_schemathesis_finds_no_server_error(admin):
    schema = schemathesis.openapi.from_dict(admin.get("/api/v1/openapi.json").json())
    schema.config.generation.update(modes=list(schemathesis.GenerationMode))
    operations = [each.ok() for each in schema.get_all_operations()]
    assert len(operations) > 15
    for operation in operations:
        for mode in schemathesis.GenerationMode:
            takes_input = operation.body or operation.query or operation.path_parameters
            examples = 3 if operation.path.endswith("erasures") else 10

            @settings(
                max_examples=examples,
                deadline=None,
                derandomize=True,
                phases=[Phase.generate],
                suppress_health_check=list(HealthCheck),
            )
            @given(operation.as_strategy(generation_mode=mode))
            def answers(case):
                checks = [not_a_server_error, response_schema_conformance]
                case.call_and_validate(
                    str(admin.base_url), headers={"authorization": admin.headers["authorization"]}, checks=checks
                )

            if takes_input or mode.is_positive:
                answers()


def test_every_page_shows_on_an_empty_store_and_with_no_model(blank, serve):
    admin = serve(blank)("admin", "ann")
    for events in ([], [tweet("a", "1"), follow("a", "b"), tweet("a", "2", day=-700_000), tweet("a", "3", day=1)]):
        assert admin.post("/api/v1/events", json=events).json()["stored"] == len(events)
        for path in ("/", "/?status=all&kind=", "/campaigns", "/verdicts", "/overview", "/access", "/search?q=z"):
            assert admin.get(path).status_code == 200
    assert [admin.get(f"/account?id={id}").status_code for id in ("a", "b", "c", "")] == [200, 200, 404, 422]
    assert admin.post("/api/v1/scores", json={"accounts": ["a"]}).status_code == 409


def test_the_first_start_prints_a_link_and_a_taken_port_is_an_error_only_if_it_was_asked_for(start):
    with enwalk.Enwalk(monitor_port=0) as project, ExitStack() as stack:
        with suppress(OSError):
            stack.enter_context(socket.create_server(("127.0.0.1", 8470)))
        service = start("run", "--only", "web")
        link = next(line for line in service.stdout if line.startswith("http")).strip()
        with httpx.Client(follow_redirects=True) as browser:
            assert "There is no model yet" in browser.get(link).text
        assert access.add_first(project.store) is None
        with (
            enwalk.Enwalk(web_port=httpx.URL(link).port, monitor_port=0) as second,
            pytest.raises(enwalk.EnwalkError, match="cannot listen"),
        ):
            second.run(["web"])
        service.send_signal(signal.SIGTERM)
        assert (link.partition("=")[2] in service.stderr.read(), service.wait()) == (False, 0)


def test_the_commands_share_the_consoles_tokens_campaigns_and_erasure(project, admin, client):
    def enwalk_(*arguments):
        return CliRunner().invoke(commands, arguments, catch_exceptions=False).stdout

    bob = {"authorization": f"Bearer {enwalk_('tokens', 'add', 'bob', '--role', 'Viewer').strip()}"}
    assert client().get("/api/v1/queue", headers=bob).status_code == 200
    assert "bob" in enwalk_("tokens")
    enwalk_("tokens", "revoke", "bob")
    assert client().get("/api/v1/queue", headers=bob).status_code == 401

    found = json.loads(enwalk_("campaigns", "--json"))[0]
    assert admin.get(f"/api/v1/campaigns/{found['id']}").json() == found
    account = found["members"][0]["account"]
    enwalk_("label", account, "--as", "spammer")
    assert admin.get("/api/v1/verdicts").json()["verdicts"][0]["accounts"] == [account]
    assert account in enwalk_("spammers")
    assert enwalk_("erase", account, "nobody") == "Erased 2 accounts, of which the graph held 1.\n"
    assert admin.get("/api/v1/account", params={"id": account}).status_code == 404
    assert account not in admin.get("/verdicts").text + admin.get(f"/campaigns/{found['id']}").text
