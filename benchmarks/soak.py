"""The whole service on Kafka and Neo4j at half its top rate, while each role and each server is killed in turn.

The stream is simulated, over a fixed set of accounts. The top rate is that of batches of 5,000 events, each published
once the last has been stored and scored and its edges are fresh. Exits 1 unless the graph equals a clean ingest, every
alert reached both sinks, models were retrained, no role ended by itself, and the roles' memory stayed flat.
"""

import argparse
import json
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import chain, count, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

import numpy as np
import polars as pl

import enwalk
from benchmarks.harness import command, heading, row
from enwalk.alerting import alerts
from enwalk.service.local_servers import LocalKafka, LocalNeo4j
from enwalk.service.runner import ROLES
from graphstore.graph_reader import GraphReader, split_into_pages
from graphstore.records import watchlist
from graphstore.runtime.retry import retry_unavailable
from ingest.kafka.admin import Brokers
from ingest.kafka.sender import Message, Sender
from tests.support.stand_ins import http_server
from tests.support.topics import Topics

BATCH = 5_000
GROWTH_ALLOWED = 1.15


class Stream:
    """History to learn from, and then events without end: once the simulation is over, its tweets under new ids."""

    def __init__(self, folder, accounts, address):
        truth = enwalk.simulate(folder / "all.jsonl", accounts=accounts, days=360, spammer_share=0.15)
        lines = (folder / "all.jsonl").read_bytes().splitlines()
        history, later = lines[: len(lines) // 4], lines[len(lines) // 4 :]
        history += [
            json.dumps({"type": "label", "account": id, "label": "unknown"}).encode() for id in truth["account"]
        ]
        tweets = [line for line in later if line.startswith(b'{"type":"tweet"')]
        self._coming = chain(later, (line.replace(b'"id":"', b'"id":"%d-' % lap) for lap in count() for line in tweets))
        self.history, self.sent, self._sender = history, [], Sender(Brokers(address))

    def send(self, lines):
        messages = [Message("tweets" if b'"tweet"' in line[:16] else "follows", line) for line in lines]
        retry_unavailable(lambda: self._sender.send(messages), Event())
        self.sent += lines

    def send_next(self, events):
        self.send(list(islice(self._coming, events)))

    def flow(self, rate, seconds):
        began, before = time.monotonic(), len(self.sent)
        while (gone := time.monotonic() - began) < seconds:
            self.send_next(min(BATCH, int(rate * gone) - (len(self.sent) - before)))
            time.sleep(0.2)


class Role:
    def __init__(self, name, folder, settings):
        self.name, self.log, self._settings = name, folder / f"{name}.log", settings
        self.memory, self.deaths = [], 0

    def start(self):
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(
                **command("run", "--only", self.name, **self._settings), stdout=log, stderr=log
            )
        self.memory = []

    def stop(self, kill=False):
        self._process.kill() if kill else self._process.terminate()
        return self._process.wait()

    def watch(self):
        if self._process.poll() is not None:
            self.deaths += 1
            self.start()
        elif found := re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{self._process.pid}/status").read_text()):
            self.memory.append(int(found[1]) / 1024)


def settle(project, roles, delivered=False):
    def waits():
        status = project.status()
        busy = status["lag"] != 0 or status["stale_accounts"] or (delivered and status["undelivered_alerts"])
        return busy or not status["model"] or project.store.read(watchlist.next_entries)

    deadline = time.monotonic() + 600
    while retry_unavailable(waits, Event()):
        for role in roles:
            role.watch()
        if time.monotonic() > deadline:
            sys.exit(f"The service did not catch up: {project.status()}")
        time.sleep(0.2)


def top_rate(project, roles, stream, rounds=6):
    seconds = []
    for _ in range(rounds):
        began = time.monotonic()
        stream.send_next(BATCH)
        settle(project, roles)
        seconds.append(time.monotonic() - began)
    return BATCH / min(seconds)


def havoc(roles, servers, hook, seconds):
    """The roles die in the first third, so that their last lives are long enough to show a leak."""
    victims = [
        *zip(np.linspace(0.06, 0.3, len(roles)), roles, strict=True),
        *zip((0.42, 0.58, 0.72), (*servers, hook), strict=True),
    ]
    began = time.monotonic()
    for share, victim in (*victims, (1, None)):
        while time.monotonic() - began < share * seconds:
            for role in roles:
                role.watch()
            time.sleep(1)
        if victim:
            print(
                f"{time.monotonic() - began:.0f} s: killing {getattr(victim, 'name', type(victim).__name__)}",
                file=sys.stderr,
            )
            victim.stop(kill=True)
            time.sleep(seconds / 120)
            victim.start()


class Webhook:
    def __init__(self):
        self.up, self.taken = True, set()

    def answer(self, request):
        if not self.up:
            return 503, b""
        self.taken.add(request.json["data"]["id"])
        return 200, b""

    def start(self):
        self.up = True

    def stop(self, kill):
        self.up = False


def graph(project):
    accounts = GraphReader(project.store).accounts
    pages = split_into_pages(accounts.ids, 5 * accounts.state["tweets"])
    tweets = pl.concat(project.store.read(lambda tx, ids=ids: tx.tweets_of(ids)) for ids in pages)
    return (
        project.export("accounts"),
        project.export("follows").sort("follower", "followed"),
        tweets.sort("account", "id"),
    )


def soak(folder, accounts, seconds):
    with ExitStack() as stack:
        servers = [stack.enter_context(each) for each in (LocalNeo4j(folder / "neo4j"), LocalKafka(folder / "kafka"))]
        hook, topics = Webhook(), Topics(servers[1].address)
        settings = {"home": folder / "home", "store": servers[0].url, "neo4j_password": servers[0].password}
        settings |= {"kafka": servers[1].address, "webhook_url": stack.enter_context(http_server(hook.answer)).url}
        settings |= {"webhook_secret": "whsec_" + "c29h" * 8, "alerts_per_hour": 10**6, "daily_budget": 2}
        settings |= {"retrain": f"{seconds / 8}s", "retrain_labels": 10**6}
        project, stream = stack.enter_context(enwalk.Enwalk(**settings)), Stream(folder, accounts, servers[1].address)
        topics.prefix = ""
        for name in ("tweets", "follows"):
            topics.create(name, partitions=6)
        stream.send(stream.history)
        project.consume(until_idle=True)
        roles = [Role(name, folder, settings) for name in ROLES]
        for role in roles:
            role.start()
            stack.callback(role.stop, kill=True)
        settle(project, roles)
        rate, before = top_rate(project, roles, stream) / 2, len(stream.sent)
        print(f"Half the top rate is {rate:,.0f} events/s.", file=sys.stderr)
        with ThreadPoolExecutor(1) as publisher:
            flowing = publisher.submit(stream.flow, rate, seconds)
            havoc(roles, servers, hook, seconds)
            flowing.result()
        memory = {role.name: [np.median(part) for part in np.array_split(role.memory, 4)] for role in roles}
        lag = project.status()["lag"]
        settle(project, roles, delivered=True)
        exits = [role.stop() for role in roles]

        logs = "".join(role.log.read_text() for role in roles)
        raised = {alert.id for alert in project.store.read(alerts.ALERTS.all).values() if alert.outward}
        raised |= set(re.findall(r"Alert (\w+): a score", logs))
        unsent = {alert["id"] for alert in map(json.loads, waiting_letters(project))}
        in_kafka = {json.loads(message.value)["id"] for message in Topics.read(topics, "alerts")}
        (folder / "sent.jsonl").write_bytes(b"\n".join(stream.sent))
        with enwalk.Enwalk(folder / "clean") as clean:
            clean.ingest(folder / "sent.jsonl")
            equal = all(ours.equals(theirs) for ours, theirs in zip(graph(project), graph(clean), strict=True))

    trainings = len(re.findall(r"Model \S+ is (?:not )?promoted", logs))
    heading("role", "MiB, by quarters of its last life", "ended by itself")
    for role in roles:
        row(role.name, ", ".join(f"{each:.0f}" for each in memory[role.name]), role.deaths)
    print(f"\n{len(stream.sent) - before:,} events at {rate:,.0f} a second, with a lag of {lag:,} at the end;")
    print(f"{len(raised):,} alerts and {trainings} trainings.\n")
    return {
        "the graph equals a clean ingest": equal,
        "every alert reached both sinks": bool(raised) and raised - unsent <= hook.taken & in_kafka,
        "models were retrained": trainings > 2,
        "no role ended by itself, and all stopped cleanly": not any(
            [*exits, *(role.deaths for role in roles), "Traceback" in logs]
        ),
        "memory is flat": all(parts[3] <= GROWTH_ALLOWED * parts[1] for parts in memory.values()),
    }


def waiting_letters(project):
    """Alerts that a last retraining raised as the roles were being stopped."""
    return project.store.read(lambda tx: [letter for _, letter in tx.records.scan("outbox", limit=10**9).items()])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--accounts", type=int, default=5_000)
    parser.add_argument("--folder", type=Path, help="where to keep the logs and the servers' data")
    given = parser.parse_args()
    with TemporaryDirectory() as scratch:
        (folder := (given.folder or Path(scratch)).absolute()).mkdir(parents=True, exist_ok=True)
        held = soak(folder, given.accounts, given.minutes * 60)
    for claim, holds in held.items():
        print(f"{'yes' if holds else 'NO '}  {claim}")
    sys.exit(not all(held.values()))


if __name__ == "__main__":
    main()
