"""Ids as a person types them, and events as a site posts them."""

import json

from tests.support.events import apply, texts, tweet


def test_a_verdict_names_the_ids_that_no_event_has_named(blank, serve, run):
    apply(blank.store, tweet("ann", "1"))
    admin = serve(blank)("admin", "ann")
    for _ in range(2):  # The first verdict does not make an id known.
        answer = admin.post("/api/v1/verdicts", json={"accounts": ["ann", "anm"], "label": "spammer"}).json()
        assert (answer["accounts"], answer["unknown"]) == (["ann", "anm"], ["anm"])
    assert "named amm:" in run("label", "ann", "amm", "--as", "spammer").stderr


def test_an_address_is_tried_as_typed_and_then_in_lower_case(blank, serve, tmp_path):
    apply(blank.store, *(tweet(each, "1") for each in ("ann@x.example", "bob@x.example", "Bob@x.example", "cat")))
    blank.train()
    admin = serve(blank)("admin", "ann")
    typed, meant = ["@Ann@X.example", "Bob@x.example"], ["Bob@x.example", "ann@x.example"]
    assert sorted(blank.score(typed)["account"]) == meant
    answer = admin.post("/api/v1/scores", json={"accounts": [*typed, "Cat"]}).json()
    assert (sorted(each["account"] for each in answer["scores"]), answer["unknown"]) == (meant, ["Cat"])
    assert [each["account"] for each in admin.get("/api/v1/search", params={"q": typed[0]}).json()] == meant[1:]
    assert admin.get("/api/v1/account", params={"id": typed[0]}).status_code == 200

    (tmp_path / "bans.txt").write_text("ANN@x.example\n")
    blank.label(typed[1:], file=tmp_path / "bans.txt", label="spammer")
    assert sorted(blank.export("accounts").filter(label="spammer")["account"]) == meant
    assert blank.erase(typed).matched == 2
    assert sorted(blank.export("accounts")["account"]) == ["bob@x.example", "cat"]

    assert blank.erase(["Dan@X.example"]).erased == 1
    assert apply(blank.store, tweet("dan@x.example", "1"), tweet("Dan@X.example", "1")).dropped == 2


def test_posted_events_lose_their_secrets_and_keep_half_an_emoji(blank, serve):
    wrong = {"type": "follow", "account": "ann", "access_token": "s3cr3t-value"}
    body = json.dumps([tweet("ann", "1", "cut \ud83d"), wrong])
    answer = serve(blank)("ingest").post("/api/v1/events", content=body).json()
    assert (answer["stored"], len(answer["rejected"])) == (1, 1)
    assert texts(blank.store) == {("ann", "1"): "cut \ufffd"}
    assert "s3cr3t" not in blank.export("rejects")["payload"].item()
