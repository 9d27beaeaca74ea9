from datetime import UTC, datetime, timedelta

import pytest

from graphstore.batch import Mark
from ingest.content.blocklists import Blocklist
from ingest.content.checks import Lists
from tests.support.events import batch, event, follow, tweet

SOON = datetime.now(UTC) + timedelta(days=2)


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (b'{"type": "follow", "acc', "not JSON"),
        (b"[1]", "not an event"),
        (b'{"type": "erase", "account": "\xff"}', "not UTF-8"),
        (b'{"type": "erase", "account": "\\ud800x"}', "not JSON"),
        (b'{"x": ' + b"[" * 100_000 + b"]" * 100_000 + b"}", "nested too deeply"),
        (tweet("ann", "1", "x" * 2**20), "over 1 MiB"),
        ({"account": "ann"}, "type is missing"),
        (event("like", "ann"), 'type "like" is not one of'),
        (follow("", "bob"), "account is missing"),
        (follow("ann", None), "target is missing"),
        (follow("ann", "ann"), "cannot follow itself"),
        (follow("ann", 1.5), "not an event"),
        (follow("ann", "é" * 1025), "target is over 2,048 bytes"),
        (follow("ann", "a\0b"), "NUL"),
        (event("unfollow", "ann"), "target and key"),
        (event("tweet", "ann"), "id is missing"),
        (event("label", "ann", label="troll"), 'label "troll"'),
        (event("profile", "ann", followers=-1), 'followers "-1"'),
        (event("profile", "ann", followers=2**70), "not a count"),
        (event("erase", "ann", time="yesterday"), "not a time"),
        (event("erase", "ann", time=SOON.isoformat()), "in the future"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_event_is_rejected_alone_with_its_reason(bad, reason):
    found = batch([follow("a", "b"), bad, follow("c", "d")])
    assert len(found) == 2
    assert [(reject.position, reason in reject.reason) for reject in found.rejects] == [(1, True)]


def test_a_number_is_read_as_its_digits():
    assert batch([follow(2**70 + 1, "007")]).follows.row(0)[:2] == ("1180591620717411303425", "007")


@pytest.mark.parametrize(
    ("text", "marks"),
    [
        ("CLICK   here!", Mark.PROMOTIONAL),
        ("Ｂｕｙ ｎów", Mark.PROMOTIONAL),
        ("#porn", Mark.ADULT),
        ("I live in Essex", 0),
        ("hello @sex http://x.test/porn", 0),
        ("RT @ann: hello", Mark.REPOST),
        ("see https://WWW.Shop.Bad.test/x.", Mark.BLOCKLISTED),
        ("see http://notbad.test/ or http://host.test/pages", 0),
        ("see (http://host.test/page?x=1)", Mark.BLOCKLISTED),
    ],
)
def test_content_checks(text, marks):
    lists = Lists(blocklist=Blocklist.parse(["# comment", "0.0.0.0 bad.test # why", "https://host.test/page"]))
    assert batch([tweet("ann", "1", text)], lists).tweets["marks"].item() == marks


def test_a_word_list_can_be_replaced():
    posts = [tweet("ann", str(n), text) for n, text in enumerate(["buy now", "Kauf jetzt", "今すぐ購入して"])]
    marks = batch(posts, Lists(promotional=("kauf jetzt", "購入"), adult=())).tweets["marks"]
    assert marks.to_list() == [0, Mark.PROMOTIONAL, Mark.PROMOTIONAL]


def test_names_and_links_come_from_the_text_only_where_absent():
    text = "@ann, mail me@x.test it&#39;s #tag http://x.test/#no"
    found = batch([tweet("a", "1", text), tweet("a", "2", text, mentions=[5, "@bob"], hashtags=[], urls=[])]).tweets
    assert found["names", "urls"].rows() == [("@ann #tag", "http://x.test/#no"), ("@5 @bob", None)]


def test_repost_stays_a_boolean():
    found = batch([tweet("a", "1", "hello", repost=True), tweet("a", "2", "RT @b: hello", repost=False)])
    assert found.tweets["marks"].to_list() == [Mark.REPOST, 0]
