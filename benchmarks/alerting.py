"""From publishing an event until its account is scored and any alert is written, on a simulated stream."""

import argparse
import json
import time
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import enwalk
from benchmarks.freshness import delays, running
from benchmarks.harness import heading, row
from enwalk.service.local_servers import LocalKafka, LocalNeo4j
from graphstore.records import watchlist

RATES = {"sqlite": 2_000, "neo4j": 500}


def scored_until(store):
    def look(tx):
        now = tx.now()
        return min((entry.time for entry in watchlist.next_entries(tx).values()), default=now) / 1e6

    return store.read(look)


def measure(name, settings, history, later, seconds):
    rate, events = RATES[name], iter(later)
    with enwalk.Enwalk(**settings) as project, ExitStack() as roles:
        project.ingest(history)
        project.train()
        for only in ("consumer,detector",) if name == "sqlite" else ("consumer", "detector"):
            roles.enter_context(running("run", "--only", only, **settings))
        time.sleep(6)
        delays(project.store, settings, islice(events, rate * 5), rate, scored_until, 1)  # while the roles start
        for phase in ("idle", "retraining"):
            if phase == "retraining":
                roles.enter_context(running("run", "--only", "walker", retrain="1s", **settings))
            _, found = delays(project.store, settings, islice(events, rate * seconds), rate, scored_until, 4)
            row(name, f"{rate:,}", phase, *(f"{value:.2f}" for value in np.percentile(found, [50, 99])))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stores", nargs="+", choices=RATES, default=list(RATES))
    parser.add_argument("--seconds", type=int, default=20)
    given = parser.parse_args()
    heading("store", "events/s", "walker", "median, s", "p99, s")
    with TemporaryDirectory() as folder, LocalKafka(Path(folder, "kafka")) as kafka, ExitStack() as servers:
        stream, history = Path(folder, "all.jsonl"), Path(folder, "history.jsonl")
        enwalk.simulate(stream, accounts=5_000, days=120)
        lines = stream.read_text().splitlines()
        history.write_text("\n".join(lines[: len(lines) * 2 // 3]))
        later = [json.loads(line) for line in lines[len(lines) * 2 // 3 :]]
        for name in given.stores:
            settings = {"home": Path(folder, name), "kafka": kafka.address, "topic_prefix": f"{name}."}
            if name == "neo4j":
                neo4j = servers.enter_context(LocalNeo4j(Path(folder, "server")))
                settings |= {"store": neo4j.url, "neo4j_password": neo4j.password}
            measure(name, settings, history, later, given.seconds)


if __name__ == "__main__":
    main()
