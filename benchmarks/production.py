"""Kafka into Neo4j, and reading from Neo4j, each beside its baselines. It starts both servers itself."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from neo4j import GraphDatabase

from benchmarks import connectors, freshness, neo4j_reads, streams
from benchmarks.harness import enwalk, heading, measured, row, timed
from enwalk import Enwalk
from enwalk.service.local_servers import LocalKafka, LocalNeo4j

PARTS = ("backlog", "long-backlog", "reads", "steady", "hub")


def empty(driver):
    with driver.session() as session:
        session.run("MATCH ()-[r]->() CALL (r) { DELETE r } IN TRANSACTIONS OF 50000 ROWS").consume()
        session.run("MATCH (n) CALL (n) { DELETE n } IN TRANSACTIONS OF 50000 ROWS").consume()


def consumed(settings):
    """Seconds and peak megabytes of the whole command."""
    run = measured("consume", "--until-idle", **settings)
    return run.seconds, run.peak >> 20


def backlog(driver, settings, scratch, count, rounds, with_dynamics):
    """Each way runs `rounds` times in turn, and its best counts, since the first warms the server up."""
    enwalk("publish", streams.write(scratch / "events.jsonl", count=count), **settings)
    events, plain, ours = list(streams.events(count)), [], []
    if with_dynamics:
        empty(driver)
        slow, _ = timed(connectors.load, driver, events, with_dynamics=True)
    for _ in range(rounds):
        empty(driver)
        plain.append(timed(connectors.load, driver, events, with_dynamics=False)[0])
        empty(driver)
        ours.append(consumed(settings))
    seconds, megabytes = min(ours)
    heading(f"{count:,} events", "events/s", "enwalk against it")
    if with_dynamics:
        row("connector with dynamics", f"{count / slow:,.0f}", f"{slow / seconds:.1f}×")
    row("plain connector", f"{count / min(plain):,.0f}", f"{min(plain) / seconds:.2f}×")
    row(f"enwalk consume --until-idle, peak {megabytes} MB", f"{count / seconds:,.0f}", "")
    print("every run, s: plain", *(f"{s:.1f}" for s in plain), "enwalk", *(f"{s:.1f}" for s, _ in ours))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parts = parser.parse_args().parts
    with (
        TemporaryDirectory() as folder,
        LocalNeo4j(Path(folder, "neo4j")) as neo4j,
        LocalKafka(Path(folder, "kafka")) as kafka,
        GraphDatabase.driver(neo4j.url, auth=("neo4j", neo4j.password), notifications_min_severity="OFF") as driver,
    ):
        scratch = Path(folder)
        settings = {
            "home": scratch / "home",
            "store": neo4j.url,
            "neo4j_password": neo4j.password,
            "kafka": kafka.address,
        }
        if "long-backlog" in parts:
            backlog(driver, settings | {"topic_prefix": "long."}, scratch, 900_000, rounds=1, with_dynamics=False)
        if "backlog" in parts:
            backlog(driver, settings, scratch, 300_000, rounds=2, with_dynamics=True)
        else:
            empty(driver)
            enwalk("ingest", streams.write(scratch / "events.jsonl"), **settings)
        with Enwalk(**settings) as project:
            if "reads" in parts:
                neo4j_reads.measure(driver, project)
            if "steady" in parts:
                freshness.steady(project, settings)
            if "hub" in parts:
                freshness.hub(project)


if __name__ == "__main__":
    main()
