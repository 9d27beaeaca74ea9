import json

import pytest

from graphstore.batch import Reject
from graphstore.records.reject_accounts import accounts_named


def reject(payload, header=None, **options):
    payload = payload if isinstance(payload, str) else json.dumps(payload)
    return Reject("file", 1, "wrong", payload.encode(), header, json.dumps(options) if options else None)


@pytest.mark.parametrize(
    "wrong",
    [
        reject({"type": "follow", "account": "1"}),
        reject({"type": "follow", "account": 1}),
        reject({"type": "follow", "account": "2", "target": 1, "time": "never"}),
        reject('{"type": "tweet", "account": "1", "text": "cut sho'),
        reject('{"type": "tweet", "account":1'),
        reject({"id": 7, "text": "hi", "user": {"id": 1}}),
        reject({"data": {"id": "7", "author_id": "1"}}),
        reject({"id": 1, "screen_name": "ann"}),
        reject({"who": {"number": 1}}, columns={"account": "who.number"}),
        reject({"users": []}, followers_of="1"),
        reject("2,1,never", "follower,followed,time"),
        reject('7;"1";"a;b"', "ID;Account;Text"),
        reject("1.0,maybe", "account,label"),
        reject("x\t1", "a\tb", columns={"account": "B"}),
        reject("x,1", "", columns={"account": "2"}),
        reject("1,ann,many", "id,screen_name,followers_count"),
    ],
    ids=lambda wrong: wrong.payload.decode(),
)
def test_a_short_id_is_found_in_a_field_that_names_accounts(wrong):
    assert "1" in accounts_named(wrong)


@pytest.mark.parametrize(
    "wrong",
    [
        reject({"type": "tweet", "account": "2", "id": "1", "text": "1", "time": "1 May"}),
        reject({"type": "profile", "account": "2", "followers": 1, "following": "1", "created": "never"}),
        reject({"type": "label", "account": "2", "label": 1, "source": "1"}),
        reject({"type": "follow", "account": "11", "key": "1", "version": 1}),
        reject('{"type": "tweet", "account": "2", "id": 1, "text": "I have 1 do'),
        reject({"id": 1, "retweet_count": 1, "user": {"id": 2, "followers_count": 1}}),
        reject("1,2,never,1", "id,account,time,text"),
        reject("1,2,never,1,1", "id,account,time,text"),
        reject("2,1", "account,label"),
        reject("line 1 is no event"),
    ],
    ids=lambda wrong: wrong.payload.decode(),
)
def test_a_small_number_elsewhere_names_nobody(wrong):
    assert "1" not in accounts_named(wrong)


@pytest.mark.parametrize(
    ("account", "wrong"),
    [
        ("secret-77", reject("secret-77 follows someone")),
        ("secret-77", reject({"type": "follow", "acount": "secret-77"})),
        ("secret-77", reject({"type": "tweet", "text": "by secret-77"})),
        ("secret-77", reject({"secret-77": {"label": "spam"}})),
        ("secret-77", reject("7,never,secret-77", "id,account,time,text")),
        ("secret-77", reject("[" * 5_000 + '"secret-77"')),
        ("a b", reject('{"account": "a\\u0020b", "text": "\\ud83d')),
        ("123456789", reject("123456789 x")),
        ("did:plc:abc", reject({"uri": "at://did:plc:abc/app.bsky.feed.post/1"})),
        ("ann@home.example", reject({"acct": "Ann", "url": "https://Home.example/@Ann"})),
        ("ann@home.example", reject({"event": "update", "payload": '{"account": {"acct": "Ann@home.example"}}'})),
        ("someone", reject("T\tnever\nU\thttp://twitter.com/SomeOne\nW\thello")),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_distinctive_id_is_found_wherever_it_stands(account, wrong):
    assert account in accounts_named(wrong)


def test_another_accounts_post_is_its_own():
    assert "secret-77" not in accounts_named(reject({"type": "tweet", "account": "2", "text": "hi secret-77"}))
