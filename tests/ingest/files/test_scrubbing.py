"""The private data that a reject must not keep."""

import json

from ingest.events import check_events
from ingest.files import scrubbing
from ingest.formats import request_body
from tests.support import platforms as p
from tests.support.events import LISTS, follow
from tests.support.platforms import json_lines


def over_http(body):
    return check_events(request_body.read(dict(request_body.split_body(body))), LISTS)


SECRETS = {
    "access_token": "s3cret1",
    "Password": "s3cret2 with spaces",
    "apiKey": "s3cret3",
    "credentials": {"user": {"value": "s3cret4"}, "more": ["s3cret5"]},
    "headers": {"Authorization": "Basic s3cret6", "Cookie": "a=s3cret7"},
    "request": "GET /feed?client_secret=s3cret8&page=2",
    "log": "sent Bearer s3cret9 to postgres://app:s3cretA@db/x with eyJhbGci.s3cretB.c2ln",
    "pwd": 123456789,
}


def test_no_reject_keeps_a_credential(project, save):
    wrong = follow("a", None) | SECRETS
    valid = json.dumps(wrong)
    lines = [valid, repr(wrong | {"credentials": None}), *(valid[:end] for end in range(40, len(valid), 3))]
    save("in/events", json_lines(*[follow("a", "b")] * 30) + "\n".join(lines))
    save("in/table", "account,followers,accessToken,password\na,1,,\nb,x,s3cret1,s3cret2\nc,1,2,s3cret1,s3cret2\n")
    assert project.ingest("in").rejected == len(lines) + 2
    stored = [*project.export("rejects")["payload"], over_http(valid.encode()).rejects[0].payload.decode()]
    with_link = json.dumps(follow("a", None, url="https://api.test/feed?access_token=s3cret"))
    stored.append(over_http(with_link.encode()).rejects[0].payload.decode())
    assert [payload for payload in stored if "s3c" in payload or "1234" in payload] == []


def test_a_post_about_passwords_is_kept_for_its_replay():
    message = json.dumps({"key": "k1", "author": "ann", "text": "Your password: click here"}).encode()
    assert scrubbing.scrub_message(message, {"key", "text"}) == message


def test_no_reject_holds_a_private_address(project, save):
    secrets = {"email": "ann@mail.test", "phoneNumber": "5551234567", "ip": "192.0.2.7", "seen_at": "2001:db8::7"}
    view = {**secrets, "ips": [{"ip": "192.0.2.7"}], "account": p.mastodon_account("ann")}
    hook = {"event": "account.created", "created_at": p.ISO_TIME, "object": view}
    cut = json.dumps(hook)[: json.dumps(hook).index("mail.test") + 6]
    wrong = [hook | {"created_at": "soon"}, hook | {"object": view | {"id": []}}]
    save("in/hooks", json_lines(hook, *wrong) + cut + "\n" + json.dumps(hook)[:-9])
    save("in/ours", json_lines(follow("a", "b"), follow("a", "a") | secrets))
    save("in/account.js", p.archive_file("account", [{"account": {"accountId": "1"}}, {"account": secrets}]))
    cells = ",".join(secrets.values())
    save(
        "in/users",
        f'account,followers,{",".join(secrets)}\na,1,{cells}\nb,x,{cells}\nc,d,1,{cells}\n"e,1,{cells}\nf,{cells}\n',
    )
    assert project.ingest("in").rejected == 10
    stored = project.export("rejects").write_csv()
    assert [secret for secret in (*secrets.values(), "ann@m") if secret in stored] == []
    assert project.replay().stored == 0


def test_what_a_replay_would_store_is_not_scrubbed():
    message = json.dumps({"acct": "a@b.test", "text": "192.0.2.7", "at": "Fri May 31 14:30:00 +1000 2024"}).encode()
    assert scrubbing.scrub_message(message, {"acct", "text"}) == message
