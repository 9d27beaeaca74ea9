"""JSON that needs a repair, in files and in the bodies of requests."""

import json

import msgspec
import pytest

from graphstore.runtime.errors import UsageError
from ingest.events import check_events
from ingest.files import json_repair
from ingest.formats import request_body
from tests.support import platforms as p
from tests.support.events import LISTS, follow, tweet
from tests.support.platforms import json_lines


def over_http(body):
    return check_events(request_body.read(dict(request_body.split_body(body))), LISTS)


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
    valid = json.dumps({"text": '😀 \\ud83d "NaN"'}).encode()
    assert json_repair.repair(valid) == valid


def test_an_array_that_is_not_json_is_refused_whole():
    with pytest.raises(UsageError, match="Nothing was stored"):
        over_http(b'[{"type": "follow"')


@pytest.mark.parametrize(
    ("message", "expected"),
    [(b"[1]", [1]), (b"[NaN]", [None]), (b"[1", None), (b'["\xff"]', None), (b"[" * 100_000, None)],
    ids=["valid", "repaired", "cut", "not text", "deep"],
)
def test_a_message_that_cannot_be_decoded_gives_none(message, expected):
    assert json_repair.decode_or_none(msgspec.json.decode, message) == expected
