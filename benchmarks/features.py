"""Seconds and peak memory of each feature through each interface, on simulated networks of several sizes."""

import json
import re
from collections import defaultdict, deque
from itertools import islice
from pathlib import Path

import numpy as np

import enwalk
from benchmarks.console import serving
from benchmarks.harness import heading, in_a_process, measured, row, timed
from enwalk.service.local_servers import LocalKafka, LocalNeo4j
from enwalk.studies.simulation import fill_console
from enwalk.web import access

DAYS = 5
EMBEDDING = "10s"
"""The training's budget for it. Otherwise it would be most of this benchmark, and `peers` measures it."""


def by_command(folder, accounts):
    events, out = folder / "events.jsonl", ("--out", folder / "out.csv")

    def run(*arguments):
        done = measured(*arguments, home=folder / "command", retrain_budget=EMBEDDING)
        return done.seconds, done.peak

    yield "start-up (--help)", run("--help")
    yield "simulate", run("simulate", "--accounts", accounts, "--days", DAYS, "--out", events)
    yield "ingest", run("ingest", events)
    yield "status", run("status")
    yield "export follows", run("export", "follows", *out)
    yield "walk", run("walk", "--out", folder / "walks.txt")
    yield "embed, one walk each", run("embed", "--walks", 1, "--out", folder / "vectors.npz")
    yield "train", run("train")
    yield "score all", run("score", *out)
    account = out[1].read_text().splitlines()[1].partition(",")[0]
    yield "explain one", run("explain", account)
    yield "campaigns", run("campaigns")
    yield "label one", run("label", account, "--as", "spammer")
    yield "erase one", run("erase", account)


def by_python(folder):
    """In one process, so the first use of each library pays for its import."""

    def run(work, *arguments, **options):
        Path("/proc/self/clear_refs").write_text("5")
        seconds, _ = timed(work, *arguments, **options)
        return seconds, peak_of("self")

    with enwalk.Enwalk(folder / "python", retrain_budget=EMBEDDING) as project:
        found = {
            "ingest": run(project.ingest, folder / "events.jsonl"),
            "status": run(project.status),
            "export follows": run(project.export, "follows"),
            "walk, as arrays": run(lambda: deque(enwalk.walk_arrays(project), 0)),
            "embed, one walk each": run(enwalk.embed, project, walks=1),
            "train": run(project.train),
            "score all": run(project.score),
        }
        account = project.export("accounts")["account"][0]
        found |= {"explain one": run(project.explain, account), "campaigns": run(project.campaigns)}
        found["label one"] = run(project.label, [account], label="genuine")
        fill_console(project.store, project.settings)
        (folder / "python/token").write_text(access.add(project.store, "benchmark", "admin"))
        return list(found.items())


def by_http(folder):
    """The median of 20 requests, and the server's peak so far."""
    with enwalk.Enwalk(folder / "python") as project:
        ids = iter(project.export("accounts")["account"].sample(200, with_replacement=True, seed=0))
    with (folder / "events.jsonl").open() as file:
        events = [json.loads(line) for line in islice(file, 1_000)]
    asks = {
        "queue page": lambda client: client.get("/"),
        "account page": lambda client: client.get("/account", params={"id": next(ids)}),
        "score one": lambda client: client.post("/api/v1/scores", json={"accounts": [next(ids)]}),
        "verdict": lambda client: client.post("/api/v1/verdicts", json={"accounts": [next(ids)], "label": "genuine"}),
        "post 1,000 events": lambda client: client.post("/api/v1/events", json=events),
    }
    with serving(folder / "python") as client:
        for name, ask in asks.items():
            seconds = [timed(lambda: ask(client).raise_for_status())[0] for _ in range(20)]  # noqa: B023
            yield name, (np.median(seconds), peak_of(client.server))


def by_kafka(folder, kafka):
    settings = {"kafka": kafka.address, "topic_prefix": f"{folder.name}.", "retrain_budget": EMBEDDING}

    def run(*arguments, **more):
        done = measured(*arguments, **settings, **more)
        return done.seconds, done.peak

    yield "publish", run("publish", folder / "events.jsonl", home=folder / "kafka")
    yield "consume into SQLite", run("consume", "--until-idle", home=folder / "kafka")
    with LocalNeo4j(folder / "server") as neo4j:
        there = {"home": folder / "neo4j", "store": neo4j.url, "neo4j_password": neo4j.password}
        yield "consume into Neo4j", run("consume", "--until-idle", **there)
        yield "export follows from Neo4j", run("export", "follows", "--out", folder / "out.csv", **there)


def peak_of(process):
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[1])


def measure(scratch, sizes):
    table = defaultdict(list)
    measured("demo")  # compiles the kernels, if this is the first run
    for accounts in sizes:
        (folder := scratch / str(accounts)).mkdir()
        for interface, found in (
            ("command", lambda: by_command(folder, accounts)),  # noqa: B023
            ("Python", lambda: in_a_process(by_python, folder)),
            ("HTTP", lambda: by_http(folder)),
        ):
            for feature, cost in found():
                table[interface, feature].append(cost)
    with LocalKafka(scratch / "kafka") as kafka:
        for accounts in sizes:
            for feature, cost in by_kafka(scratch / str(accounts), kafka):
                table["Kafka", feature].append(cost)
    heading("interface", "seconds (peak MiB)", *(f"{accounts:,} accounts" for accounts in sizes), "last step")
    for names, costs in table.items():
        growth = f"{costs[-1][0] / costs[-2][0]:.1f}×" if len(costs) > 1 else ""
        row(*names, *(f"{seconds:.3g} ({peak >> 20:,})" for seconds, peak in costs), growth)
