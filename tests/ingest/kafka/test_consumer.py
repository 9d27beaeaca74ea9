import json
import time
from itertools import count

import pytest
from kafka import KafkaProducer, TopicPartition

import enwalk
from graphstore.records.totals import totals
from ingest.kafka import offsets
from ingest.kafka.offsets import Offset
from tests.support.events import event, everything, follow, follows, ingest, tangle, tweet, write_lines


def line(each):
    return json.dumps(each).encode()


def consume(**options):
    with enwalk.Enwalk() as project:
        return project.consume(until_idle=True, **options)


def status():
    with enwalk.Enwalk() as project:
        return project.status()


@pytest.mark.parametrize("where", ["sqlite", "on_neo4j"])
def test_publishing_and_consuming_stores_what_an_ingest_does(run, topics, tmp_path, reference, request, where):
    request.getfixturevalue(where)
    events = tangle(3, size=400, people=20)
    (tmp_path / "t.csv").write_text("Follower;Followed\n007;x\n")
    run("publish", write_lines(tmp_path / "e.jsonl", events), "t.csv")
    assert json.loads(run("status", "--json").stdout)["lag"] == 401
    assert "Stored" in run("consume", "--until-idle").stdout

    ingest(reference, *events, follow("007", "x"))
    with enwalk.Enwalk() as project:
        assert everything(project.store) == everything(reference)
        group = topics.prefix + offsets.default_group(project.store)
    assert (status()["lag"], status()["stale_accounts"], consume().stored) == (0, 0, 0)
    assert sum(at.offset for at in topics.admin.list_group_offsets(group)[group].values()) == 401
    assert all(message.key.decode() == json.loads(message.value)["account"] for message in topics.read("follows"))


def test_bad_messages_go_to_the_dead_letter_topic_and_the_stream_moves_on(topics, monkeypatch):
    monkeypatch.setenv("ENWALK_TOPICS", f"{topics.prefix}theirs")
    topics.create("theirs", **{"max.message.bytes": str(2**23)})
    topics.send("theirs", b"\xff\x00", None, line(tweet("ann", "1", "x" * 2**21)), line(follow("ann", "bob")))
    summary = consume()
    assert (summary.stored, summary.rejected, status()["rejected"]) == (1, 3, 3)
    assert topics.names() == {"theirs", "rejects"}
    letters = {dict(letter.headers)["reason"]: letter for letter in topics.read("rejects")}
    assert letters.keys() == {b"not UTF-8 text", b"the message is null", b"the line is over 1 MiB"}
    assert letters[b"not UTF-8 text"].value == b"\xff\x00"
    assert dict(letters[b"the line is over 1 MiB"].headers)["cut"] == b"true"


def test_a_dry_run_changes_nothing(topics):
    topics.create("follows")
    topics.send("follows", line(follow("ann", "bob")), b"broken")
    summary = consume(dry_run=True)
    assert (summary.stored, summary.rejected) == (1, 1)
    assert (status()["accounts"], status()["rejected"], status()["lag"], topics.names()) == (0, 0, 2, {"follows"})


def test_every_kind_of_compression_is_read(topics):
    topics.create("follows")
    for kind in (kinds := ["gzip", "lz4", "snappy", "zstd"]):
        producer = KafkaProducer(bootstrap_servers=topics.address, compression_type=kind)
        producer.send(f"{topics.prefix}follows", line(follow("ann", kind, padding="x" * 999))).get()
        producer.close()
    consume()
    with enwalk.Enwalk() as project:
        assert follows(project.store) == [("ann", kind) for kind in kinds]


def test_an_aborted_transaction_is_not_stored_and_is_no_lag(topics):
    topics.create("follows")
    producer = KafkaProducer(bootstrap_servers=topics.address, transactional_id=topics.prefix)
    producer.init_transactions()
    for target, finish in (("kept", producer.commit_transaction), ("undone", producer.abort_transaction)):
        producer.begin_transaction()
        producer.send(f"{topics.prefix}follows", line(follow("ann", target))).get()
        finish()
    producer.close()
    consume()
    with enwalk.Enwalk() as project:
        assert follows(project.store) == [("ann", "kept")]


@pytest.mark.parametrize("loss", ["left Kafka", "made again"])
def test_a_gap_stops_the_consumer_until_it_is_accepted(topics, loss):
    name = f"{topics.prefix}follows"
    topics.create("follows")
    topics.send("follows", line(follow("ann", "first")))
    consume()
    topics.send("follows", line(follow("ann", "lost")))
    if loss == "left Kafka":
        topics.admin.delete_records({TopicPartition(name, 0): 2})
    else:
        topics.admin.delete_topics([name])
        topics.create("follows")
    topics.send("follows", line(follow("ann", "second")))
    with pytest.raises(enwalk.EnwalkError, match=f"{loss}.*--accept-gap"):
        consume()
    assert consume(accept_gap=True).stored == 1
    assert (consume().stored, status()["follows"]) == (0, 2)


def test_offsets_move_only_from_those_expected(store):
    a, b = TopicPartition("t", 0), TopicPartition("t", 1)
    assert store.write(lambda tx: offsets.move(tx, {a: (None, Offset("id", 5))}))
    assert not store.write(lambda tx: offsets.move(tx, {a: (None, Offset("id", 9)), b: (None, Offset("id", 1))}))
    assert store.read(lambda tx: offsets.read_offsets(tx, [a, b])) == {a: Offset("id", 5)}


def test_a_batch_whose_commit_fails_is_read_again_and_no_later_one_overtakes_it(topics, monkeypatch):
    topics.create("follows", partitions=2)
    topics.send("follows", *(line(follow("ann", f"{number:02}")) for number in range(40)))
    move, calls = offsets.move, count()
    monkeypatch.setattr(offsets, "move", lambda tx, moves: next(calls) not in (1, 4) and move(tx, moves))
    with enwalk.Enwalk() as project:
        project.store.batch_events = 5
        assert project.consume(until_idle=True).stored == 40
        assert follows(project.store) == [("ann", f"{number:02}") for number in range(40)]
    assert next(calls) > 8


def test_a_publish_that_cannot_deliver_everything_fails_after_delivering_the_rest(run, topics, tmp_path):
    topics.create("tweets", **{"max.message.bytes": "2000"})
    write_lines(tmp_path / "e.jsonl", [tweet("ann", "1"), tweet("ann", "2", "x" * 3000), tweet("ann", "3")])
    assert "e.jsonl, line 2" in run("publish", "e.jsonl", code=1).stderr
    assert {json.loads(message.value)["id"] for message in topics.read("tweets")} == {"1", "3"}


def test_rejects_are_replayed_once_they_are_sound(tmp_path, monkeypatch):
    (tmp_path / "t.csv").write_text("follower,followed,time\nann,cy,2020-06-01\n")
    write_lines(tmp_path / "e.jsonl", [follow("ann", "bob", day=99), event("like", "ann"), follow("a", "b")])
    with enwalk.Enwalk() as project:
        with monkeypatch.context() as back_then, pytest.raises(enwalk.EnwalkError, match="future"):
            back_then.setattr(time, "time_ns", lambda: 1_577_836_800 * 10**9)
            project.ingest(tmp_path / "e.jsonl", tmp_path / "t.csv")
        assert project.store.read(totals)["rejected"] == 3
        assert (project.replay().stored, project.status()["rejected"]) == (2, 1)
        assert follows(project.store) == [("a", "b"), ("ann", "bob"), ("ann", "cy")]
        assert (project.replay(discard=True).rejected, project.status()["rejected"]) == (1, 0)
