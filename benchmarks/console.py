"""The console's answer times on a large simulated store, and how well campaigns are recovered.

python -m benchmarks.console requests [--home FOLDER] [--accounts 100000] [--stores sqlite,neo4j]
python -m benchmarks.console campaigns [--seeds 101,102,103,104,105]

A home that an earlier run prepared is used as it is, and so is the Neo4j server's data in it.
"""

import argparse
import json
import random
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import polars as pl

import enwalk
from benchmarks.harness import command, heading, row, timed
from enwalk.alerting import alerts
from enwalk.operations.scoring import search_campaigns
from enwalk.review import campaigns, spot_checks
from enwalk.service import local_servers
from enwalk.studies.simulation import fill_console
from enwalk.web import access
from graphstore.columns import UNDATED
from graphstore.records.lease import Lease

HUB = "hub"


def prepare(home, accounts):
    """With a hub that follows half of the accounts and is followed by half, and, as the worst case for the queue, an alert on every account."""
    ids = enwalk.simulate(home / "events.jsonl", accounts=accounts, days=45)["account"].to_list()
    when = "2020-02-01T00:00:00Z"
    hub = [{"type": "follow", "account": fan, "target": HUB, "time": when} for fan in ids[::2]]
    hub += [{"type": "follow", "account": HUB, "target": other, "time": when} for other in ids[: accounts // 2]]
    hub += [
        {"type": "tweet", "account": HUB, "id": f"hub-{n}", "time": when, "text": f"buy now, and more words {n} " * 4}
        for n in range(accounts // 10)
    ]
    (home / "hub.jsonl").write_text("".join(json.dumps(event) + "\n" for event in hub))
    with enwalk.Enwalk(home, retrain_budget=10) as project:
        project.ingest(home / "events.jsonl", home / "hub.jsonl")
        name = project.train().version.name
        fill_console(project.store, project.settings)
        unflagged = project.score().join(project.alerts(reviewed=True), on="account", how="anti")
        for part in unflagged.drop("label", "reasons").iter_slices(5_000):
            raised = [
                alerts.Alert("", **each, reasons=["a reason"], model=name, time=0, outward=False, label_time=UNDATED)
                for each in part.to_dicts()
            ]
            project.store.write(lambda tx: alerts.save(tx, raised))  # noqa: B023
        (home / "token").write_text(access.add(project.store, "benchmark", "viewer"))


@contextmanager
def serving(home, **settings):
    """The web role in a process of its own, once it has done the chores of its start."""
    with (
        subprocess.Popen(**command("run", "--only", "web", home=home, **settings), stderr=subprocess.PIPE) as process,
        enwalk.Enwalk(home, **settings) as project,
    ):
        try:
            next(line for line in process.stderr if b"The console is at" in line)
            name, filing = project.models.current(), Lease("Updating the alerts' statuses", 0)
            time.sleep(3)
            while project.store.write(
                lambda tx: spot_checks.is_due(tx) or campaigns.is_search_due(tx, name) or not filing.acquire(tx)
            ):
                time.sleep(1)
            headers = {"authorization": f"Bearer {(home / 'token').read_text()}"}
            with httpx.Client(
                base_url=project.store.read(access.CONSOLE_ADDRESS.get), headers=headers, timeout=120
            ) as client:
                client.server = process.pid
                yield client
        finally:
            process.terminate()


def requests(home, accounts, stores, count):
    if not (home / "token").exists():
        prepare(home, accounts)
    with enwalk.Enwalk(home) as project:
        ids = project.export("accounts")["account"].to_list()
    chance = random.Random(0)
    asks = {
        "queue page": lambda client: client.get("/", params={"after": f"{chance.randrange(10**9):09}"}),
        "first queue page": lambda client: client.get("/"),
        "account page": lambda client: client.get("/account", params={"id": chance.choice(ids)}),
        "hub's page": lambda client: client.get("/account", params={"id": HUB}),
        "score": lambda client: client.post("/api/v1/scores", json={"accounts": [chance.choice(ids)]}),
        "hub's score": lambda client: client.post("/api/v1/scores", json={"accounts": [HUB]}),
    }
    heading(f"{len(ids):,} accounts, median / p95 in ms", *asks)
    for store in stores:
        with ExitStack() as stack:
            settings = {}
            if store == "neo4j":
                server = stack.enter_context(local_servers.LocalNeo4j(home / "neo4j"))
                settings = {"store": server.url, "neo4j_password": server.password}
                if not (home / "copied").exists():
                    with enwalk.Enwalk(home, neo4j_password=server.password) as project:
                        project.copy(server.url)
                    (home / "copied").touch()
            client = stack.enter_context(serving(home, **settings))
            row(store, *(percentiles(ask, client, count) for ask in asks.values()))


def percentiles(ask, client, count):
    """After a tenth as many requests to warm up."""
    seconds = [timed(lambda: ask(client).raise_for_status())[0] for _ in range(count + count // 10)]
    return "{:.0f} / {:.0f}".format(*1000 * np.percentile(seconds[-count:], [50, 95]))


def pairs(table, *groups):
    sizes = table.drop_nulls(groups).group_by(groups).len()["len"].cast(pl.Int64)
    return (sizes * (sizes - 1) // 2).sum()


def recovery(scratch, seeds):
    """Recall is over every pair of a true campaign, detected or not. A pair of harmless accounts counts as wrong."""
    heading("seed", "true campaigns", "found", "pairwise precision", "pairwise recall")
    for seed in seeds:
        truth = enwalk.simulate(scratch / "events.jsonl", seed=seed).select("account", true="campaign")
        with enwalk.Enwalk(scratch / str(seed)) as project:
            project.ingest(scratch / "events.jsonl")
            project.train()
            found = campaigns.table(search_campaigns(project.store, project.settings)).join(truth, on="account")
        right = pairs(found, "campaign", "true")
        counts = truth["true"].drop_nulls().n_unique(), found["campaign"].n_unique()
        row(seed, *counts, f"{right / max(1, pairs(found, 'campaign')):.3f}", f"{right / pairs(truth, 'true'):.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=("requests", "campaigns"))
    parser.add_argument("--home", type=Path)
    parser.add_argument("--accounts", type=int, default=100_000)
    parser.add_argument("--requests", type=int, default=200, help="of each sort")
    parser.add_argument("--stores", default="sqlite,neo4j")
    parser.add_argument("--seeds", default="101,102,103,104,105", help="the method was tuned on 1, 2 and 3")
    given = parser.parse_args()
    with TemporaryDirectory() as scratch:
        if given.what == "campaigns":
            recovery(Path(scratch), map(int, given.seeds.split(",")))
        else:
            (home := (given.home or Path(scratch)).absolute()).mkdir(parents=True, exist_ok=True)
            requests(home, given.accounts, given.stores.split(","), given.requests)
