"""How soon an event is stored and its account's edges are fresh: on a steady stream, and beside a growing hub."""

import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import islice
from threading import Event

import numpy as np
from kafka import KafkaProducer, TopicPartition

from benchmarks import streams
from benchmarks.harness import command, heading, row, timed
from graphstore.columns import as_ids
from graphstore.refresher import Refresher, RefreshLimits
from ingest.content.checks import Lists
from ingest.events import check_events
from ingest.files import jsonl
from ingest.kafka import offsets
from ingest.kafka.admin import Brokers, KafkaAdmin
from ingest.loader import store_batches


@contextmanager
def sampled(look, every):
    """A list that fills with (time, what was seen)."""
    samples, done = [], Event()

    def watch():
        while not done.wait(every):
            seen = look()
            samples.append((time.time(), seen))

    with ThreadPoolExecutor(1) as pool:
        watching = pool.submit(watch)
        try:
            yield samples
        finally:
            done.set()
        watching.result()


def fresh_until(store):
    """The time before which every stored event's account has fresh edges, hubs aside."""

    def look(tx):
        now = tx.now()
        oldest = tx.accounts(tx.stale_accounts(now, 0, RefreshLimits().hub_degree, 1)["id"])["stale_since"].min()
        return (oldest or now) / 1e6

    return store.read(look)


def paced(producer, events, rate, prefix=""):
    """Sends the events at that rate. Returns when each was due, and its future."""
    began, sent = time.time(), []
    for number, event in enumerate(events):
        time.sleep(max(0, began + number / rate - time.time()) if number % 10 == 0 else 0)
        topic = prefix + ("tweets" if event["type"] == "tweet" else "follows")
        sent.append((time.time(), producer.send(topic, json.dumps(event).encode(), event["account"].encode())))
    producer.flush()
    return sent


def delays(store, settings, events, rate, done_until, patience):
    """Publishes the events at that rate. Seconds from sending each until it is stored, and until `done_until` passes it."""
    prefix = settings.get("topic_prefix", "")
    with KafkaAdmin(Brokers(settings["kafka"])) as cluster:
        partitions = list(cluster.partitions([f"{prefix}tweets", f"{prefix}follows"]))
    with (
        closing(KafkaProducer(bootstrap_servers=settings["kafka"], linger_ms=10)) as producer,
        sampled(lambda: store.read(lambda tx: offsets.read_offsets(tx, partitions)), 0.05) as reached,
        sampled(lambda: done_until(store), 0.1) as done,
    ):
        sent = paced(producer, events, rate, prefix)
        time.sleep(patience)
    when, done_when = np.array([at for at, _ in reached] + [np.inf]), np.array([at for at, _ in done] + [np.inf])
    progress = {part: np.array([seen[part].next if part in seen else 0 for _, seen in reached]) for part in partitions}
    places = ((TopicPartition(future.value.topic, future.value.partition), future.value.offset) for _, future in sent)
    stored = np.array([when[progress[part].searchsorted(offset, "right")] for part, offset in places])
    finished = done_when[np.maximum.accumulate([until for _, until in done]).searchsorted(stored)]
    return np.array([stored, finished]) - [at for at, _ in sent]


@contextmanager
def running(*arguments, **settings):
    with KafkaAdmin(Brokers(settings["kafka"])) as cluster:
        cluster.create([settings.get("topic_prefix", "") + name for name in ("tweets", "follows")])
    process = subprocess.Popen(**command(*arguments, **settings), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        yield
    finally:
        process.terminate()
        process.wait()


def steady(project, settings, rate=1_000, seconds=60):
    events = iter(list(streams.events(rate * (seconds + 15), days=8, seed=1, first_day=40)))
    with running("consume", **settings):
        delays(project.store, settings, islice(events, rate * 15), rate, fresh_until, 0)  # while the consumer starts
        found = delays(project.store, settings, events, rate, fresh_until, 20)
    heading(f"at {rate:,} events/s, seconds until", "median", "p99")
    for name, times in zip(("stored", "edges fresh, hubs aside"), found, strict=True):
        row(name, *(f"{value:.2f}" for value in np.percentile(times, [50, 99])))


def hub(project, followers=200_000, per_batch=4_000):
    """Each batch also has 200 ordinary events, and one comes every second."""
    store, stop, ordinary = project.store, Event(), streams.events(days=8, seed=2, first_day=48)

    def write(events):
        lines = [json.dumps(event).encode() for event in (*events, *islice(ordinary, 200))]
        seconds, _ = timed(store_batches, store, [check_events(jsonl.read(lines, None), Lists())])
        time.sleep(max(0, 1 - seconds))
        return seconds

    def report(name, times, fresh):
        medians = (f"{np.median(part):.2f}" for part in np.array_split(times, 4))
        row(name, ", ".join(medians), f"{max(times):.2f}", f"{max(at - until for at, until in fresh):.1f}")

    heading("hub", "median s per batch, by quarter", "slowest batch, s", "others' oldest stale mark, s")
    with ThreadPoolExecutor(1) as pool, Refresher(store) as refresher:
        refreshing = pool.submit(refresher.run, stop, lambda: False)
        try:
            with sampled(lambda: fresh_until(store), 0.25) as fresh:
                fans = ({"type": "follow", "account": f"fan{n}", "target": "star"} for n in range(followers))
                times = [write(islice(fans, per_batch)) for _ in range(followers // per_batch)]
            report(f"gaining {followers:,} followers", times, fresh)
            with sampled(lambda: fresh_until(store), 0.25) as fresh:
                times = [write([{"type": "tweet", "account": "star", "id": "1", "text": "buy now"}])]
                while store.read(lambda tx: tx.accounts(as_ids("star")))["stale_since"].item():
                    times.append(write([]))
            report(f"refreshed, in {len(times)} batches", times, fresh)
            with sampled(lambda: fresh_until(store), 0.25) as fresh:
                times = [write([{"type": "erase", "account": "star"}])]
                while store.read(lambda tx: bool(tx.records.scan("sweep", limit=1))):
                    times.append(write([]))
            report(f"erased, in {len(times)} batches", times, fresh)
        finally:
            stop.set()
        refreshing.result()
