"""Encodings, stray quotation marks, JSON that needs a repair, and the secrets that a reject must not keep."""

import csv
import io
import json

import pytest

from graphstore.runtime.errors import UsageError
from ingest.events import check
from ingest.files import json_repair, scrubbing, sources
from ingest.files.lines import text_lines
from ingest.formats import request_body
from tests.support import platforms as p
from tests.support.events import LISTS, follow, texts, tweet
from tests.support.platforms import json_lines

SAVED = [
    ("cp1252", "Déjà vu à Noël"),
    ("cp1252", "Grüße aus München – nur 5 €"),
    ("cp1250", "Dzień dobry, jak się masz? Świetna książka"),
    ("cp1251", "Привет, как дела?"),
    ("cp932", "今日はいい天気ですね"),
    *((encoding, "città 😀") for encoding in ("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-8-sig")),
]


def over_http(body):
    return check(request_body.read(dict(request_body.messages(body))), LISTS)


@pytest.mark.parametrize(("encoding", "text"), SAVED)
def test_text_is_read_in_the_encoding_that_it_was_saved_in(checked_file, save, encoding, text):
    event = json.dumps(tweet("a", "1", text), ensure_ascii=False).encode(encoding)
    for found in (
        checked_file(f"id;account;text\r\n1;a;{text}".encode(encoding)),
        checked_file(event),
        over_http(event),
    ):
        assert found.tweets["text"].to_list() == [text]
    assert list(text_lines(save("words", f"# our words\n{text}\n".encode(encoding))))[1] == text


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
@pytest.mark.parametrize("chunk", range(200, 212))
def test_the_first_accent_may_come_late_and_at_the_end_of_a_chunk(checked_file, monkeypatch, encoding, chunk):
    monkeypatch.setattr(sources, "_CHUNK_BYTES", chunk)
    posts = [*["plain"] * 37, *["été très chaud"] * 20]
    found = checked_file(("id,account,text\n" + "".join(f"1,a,{text}\n" for text in posts)).encode(encoding))
    assert found.tweets["text"].to_list() == posts


def test_a_damaged_line_does_not_change_how_the_rest_is_read(checked_file):
    found = checked_file("id,account,text\n1,a,café\n2,a,caf".encode() + b"\xc3\n")
    assert (found.tweets["text"].to_list(), [each.reason for each in found.rejects]) == (["café"], ["not UTF-8 text"])


def test_a_guessed_encoding_is_named(project, save):
    summary = project.ingest(save("file", "id,account,text\n1,a,crème brûlée\n".encode("cp1252")))
    assert "read as Windows-1252" in summary.notes[0]


def test_rows_are_told_from_prose_by_whether_their_ids_are_numbers(project, tmp_path):
    (tmp_path / "stray.csv").write_text('account,id,text\nann92,1,"An opening mark\nbob,2,hi\ncy,3,the end"\ndee,4,x\n')
    (tmp_path / "sound.csv").write_text('id,account,text\n1,ann,"Giveaway!\n1,000,000 coins free"\n2,bob,x\n')
    project.ingest(tmp_path / "stray.csv", tmp_path / "sound.csv")
    assert texts(project.store) == {
        ("dee", "4"): "x",
        ("ann", "1"): "Giveaway!\n1,000,000 coins free",
        ("bob", "2"): "x",
    }

    assert len(project.export("rejects")) == 1
    project.erase(["cy"])
    assert project.export("rejects").is_empty()


@pytest.mark.parametrize("separator", "\t,;")
def test_a_stray_quotation_mark_merges_no_rows(project, save, separator):
    posts = ['"An opening mark', "second", 'a closing one"', "fourth"]
    rows = [("id", "account", "email", "text"), *((str(n), f"a{n}", "hidden", text) for n, text in enumerate(posts))]
    file = save("file", "".join(separator.join(row) + "\n" for row in rows))
    (reject,) = project.ingest(file).first_rejects
    assert ("quotation mark" in reject.reason, "--unquoted" in reject.reason, b"hidden" in reject.payload) == (
        True,
        True,
        False,
    )
    assert (project.replay().stored, list(texts(project.store).values())) == (0, ["fourth"])
    project.ingest(file, unquoted=True)
    assert sorted(texts(project.store).values()) == sorted(posts)


@pytest.mark.parametrize("separator", "\t,")
def test_a_quoted_post_of_several_lines_stays_whole(checked_file, separator):
    text = "Dear all,\nred, green, and blue\n1, 2, 3, go\n\n\tindented"
    csv.writer(saved := io.StringIO(), delimiter=separator).writerows([("id", "account", "text"), (1, "a", text)])
    assert checked_file(saved.getvalue()).tweets["text"].to_list() == [text]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cut \ud83d", "cut \ufffd"),
        ("\ude00 x \ud83d😀", "\ufffd x \ufffd😀"),
        ("\\ud83d NaN \ud83d", "\\ud83d NaN \ufffd"),
    ],
)
def test_half_an_emoji_becomes_the_replacement_character(checked_file, text, expected):
    ours = [tweet("a", "1", text, time=float("nan")), tweet("a", "2", "whole")]
    frames = [
        {"event": "update", "payload": json.dumps(p.status("a", n, it))} for n, it in (("1", text), ("2", "whole"))
    ]
    mapped = {"columns": {name: name for name in ("id", "account", "text")}}
    for found in (
        *(checked_file(write(ours)) for write in (json.dumps, lambda values: json_lines(*values))),
        *(over_http(body.encode()) for body in (json.dumps(ours), json_lines(*ours))),
        checked_file(json_lines(*ours), **mapped),
        checked_file(json_lines({"data": [p.v2_tweet("1", "1", text), p.v2_tweet("1", "2", "whole")]})),
        checked_file(json_lines(*frames)),
    ):
        assert (found.tweets["text"].to_list(), found.rejects) == ([expected, "whole"], [])


def test_an_id_is_not_repaired_and_its_array_is_still_read():
    found = over_http(json.dumps([follow("a\ud83d", "b"), follow("a", "b")]).encode())
    assert (len(found.follows), [reject.position for reject in found.rejects]) == (1, [1])


def test_sound_json_needs_no_repair():
    sound = json.dumps({"text": '😀 \\ud83d "NaN"'}).encode()
    assert json_repair.repaired(sound) == sound


def test_an_array_that_is_not_json_is_refused_whole():
    with pytest.raises(UsageError, match="Nothing was stored"):
        over_http(b'[{"type": "follow"')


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
    sound = json.dumps(wrong)
    lines = [sound, repr(wrong | {"credentials": None}), *(sound[:end] for end in range(40, len(sound), 3))]
    save("in/events", json_lines(*[follow("a", "b")] * 30) + "\n".join(lines))
    save("in/table", "account,followers,accessToken,password\na,1,,\nb,x,s3cret1,s3cret2\nc,1,2,s3cret1,s3cret2\n")
    assert project.ingest("in").rejected == len(lines) + 2
    kept = [*project.export("rejects")["payload"], over_http(sound.encode()).rejects[0].payload.decode()]
    with_link = json.dumps(follow("a", None, url="https://api.test/feed?access_token=s3cret"))
    kept.append(over_http(with_link.encode()).rejects[0].payload.decode())
    assert [payload for payload in kept if "s3c" in payload or "1234" in payload] == []


def test_a_post_about_passwords_is_kept_for_its_replay():
    message = json.dumps({"key": "k1", "author": "ann", "text": "Your password: click here"}).encode()
    assert scrubbing.scrubbed(message, {"key", "text"}) == message
