import json

from enwalk import Enwalk
from tests.support import platforms as p
from tests.support.events import everything, follows, texts


def line(each):
    return json.dumps(each).encode()


def test_a_published_export_is_stored_as_if_it_were_ingested(topics, tmp_path):
    tweet = p.v1_tweet("1", "2", "Hi", entities=p.v1_entities(["https://a.test/"], ["bob"]))
    (tmp_path / "in").mkdir()
    (tmp_path / "in/v1").write_text(p.json_lines(tweet, {"ids": [3]}, p.v1_tweet("1", "3", "https://t.co/picture")))
    (tmp_path / "in/users").write_text("account,followers,label\n1,5,spammer\n")
    with Enwalk() as streamed, Enwalk(tmp_path / "direct") as direct:
        assert streamed.publish(tmp_path / "in", followers_of=1) == 7
        streamed.consume(until_idle=True)
        direct.ingest(tmp_path / "in", followers_of=1)
        assert everything(streamed.store) == everything(direct.store)


def test_topics_carry_platforms_formats_and_a_users_own_json(topics, tmp_path):
    mixed, own = topics.prefix + "tweets", topics.prefix + "activity"
    topics.create("tweets"), topics.create("activity")
    avro, framed = b"\0\0\0\0\x07\x06ann\x06bob", b"\0\0\0\0\x07" + line({"by": {"id": "cy"}, "to": "ann"})
    topics.send("tweets", line(p.commit("did:a", "app.bsky.feed.post", "k", {"text": "Sky"})), avro)
    topics.send("tweets", line([p.status("ann", "1", "Toot")]))
    topics.send("activity", line({"by": {"id": "ann"}, "to": "bob", "email": "ann@mail.test"}), framed)

    with Enwalk(field_maps={own: {"follower": "by.name", "followed": "to"}}) as project:
        project.consume(until_idle=True)
        assert sorted(texts(project.store).values()) == ["Sky", "Toot"]
    letters = topics.read("rejects")
    reasons = {dict(letter.headers)["reason"] for letter in letters}
    assert reasons == {b"account is missing", b"not JSON: Avro and Protobuf are not read; convert them to JSON"}
    assert not any(b"mail.test" in letter.value for letter in letters)

    (tmp_path / "home/enwalk.toml").write_text(
        f'topic_formats = "{mixed}=jetstream"\n[field_maps."{own}"]\nfollower = "by.id"\nfollowed = "to"\n'
    )
    with Enwalk() as project:
        assert (project.replay().stored, follows(project.store)) == (2, [("ann", "bob"), ("cy", "ann")])


def test_a_table_is_mended_before_it_is_published_and_messages_are_repaired(topics, tmp_path, caplog):
    rows = [
        "tweet_id,user_id,created_at,text,label,lang",
        "1,1001.0,01/02/2024,Déjà vu,bot,fr",
        "2,NULL,,x,,",
        "4,1001,01/13/2024,y,,",
    ]
    (tmp_path / "posts.csv").write_bytes("\n".join(rows).encode("cp1252"))
    with Enwalk() as project:
        project.publish(tmp_path / "posts.csv")
        cut = {"type": "tweet", "account": "ann", "id": "3", "text": "cut \ud83d"}
        topics.send("tweets", line([cut, {"type": "follow", "account": "ann", "password": "hunter2"}]))
        assert project.consume(until_idle=True).rejected == 2
        assert texts(project.store) == {("1001", "1"): "Déjà vu", ("1001", "4"): "y", ("ann", "3"): "cut \ufffd"}
        poster = project.export("accounts").row(0, named=True)
        assert (poster["label"], str(poster["first_tweet"].date())) == ("spammer", "2024-01-02")
    assert not any(b"hunter2" in letter.value for letter in topics.read("rejects"))
    assert "ignored the column lang" in caplog.text
    assert 'line 3: account is missing: "NULL"' in caplog.text
