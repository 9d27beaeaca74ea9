import random
import signal
import socket
import time

import pytest

import enwalk
from graphstore.records.totals import totals
from tests.support.events import everything, ingest, tangle, write_lines
from tests.support.waiting import until


def test_kills_a_second_consumer_and_restarts_in_mid_stream_change_nothing(
    start, run, topics, on_neo4j, neo4j_server, kafka_server, reference, tmp_path, monkeypatch
):
    monkeypatch.setenv("ENWALK_BATCH_EVENTS", "100")
    rng, events = random.Random(0), tangle(1, size=9_000, people=600)
    parts = iter([write_lines(tmp_path / f"{n}.jsonl", [*events[n::6], {"type": f"broken {n}"}]) for n in range(6)])

    def in_mid_stream():
        """Publish more, and return at a random point while it is being stored."""
        before = on_neo4j.read(totals)["writes"]
        with enwalk.Enwalk() as project:
            project.publish(next(parts))
        until(lambda: on_neo4j.read(totals)["writes"] > before + 1)
        time.sleep(rng.uniform(0, 0.3))

    for _ in range(2):
        victim = start("consume")
        in_mid_stream()
        victim.kill()
    first = start("consume")
    in_mid_stream()
    second = start("consume")
    in_mid_stream()
    neo4j_server.stop(kill=True)
    neo4j_server.start()
    in_mid_stream()
    second.send_signal(signal.SIGTERM)
    kafka_server.stop(kill=True)
    kafka_server.start()
    in_mid_stream()
    run("consume", "--until-idle")
    first.send_signal(signal.SIGTERM)
    for consumer in (first, second):
        stderr = consumer.communicate(timeout=120)[1]
        assert (stderr.count("Traceback"), consumer.returncode) == (0, 0), stderr
    ingest(on_neo4j)

    ingest(reference, *events)
    assert everything(on_neo4j) == everything(reference)
    assert on_neo4j.read(totals)["rejected"] == len({letter.value for letter in topics.read("rejects")}) == 6


@pytest.mark.slow
def test_a_consumer_that_is_stopped_while_it_waits_for_kafka_ends_cleanly(start, monkeypatch):
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))
        monkeypatch.setenv("ENWALK_KAFKA", f"127.0.0.1:{closed_port.getsockname()[1]}")
        consumer = start("consume")
        next(line for line in consumer.stderr if "Trying again" in line)
        consumer.send_signal(signal.SIGTERM)
        assert consumer.wait(timeout=60) == 0


def test_two_consumers_and_a_file_ingest_on_the_same_accounts_lose_no_update(
    start, run, topics, on_neo4j, reference, tmp_path, monkeypatch
):
    monkeypatch.setenv("ENWALK_BATCH_EVENTS", "100")
    events = [each for each in tangle(2, size=6_000, people=60) if each["type"] != "erase"]
    run("publish", write_lines(tmp_path / "kafka.jsonl", events[::2]))
    file = write_lines(tmp_path / "file.jsonl", events[1::2])
    for writer in [start("consume", "--until-idle"), start("consume", "--until-idle"), start("ingest", file)]:
        assert writer.wait(timeout=240) == 0, writer.communicate()
    ingest(reference, *events)
    assert everything(on_neo4j) == everything(reference)
