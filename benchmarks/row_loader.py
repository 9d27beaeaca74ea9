"""The loader to beat: a row at a time into SQLite, in one transaction per 1,000 events, with current dynamics.

It is written to be fair: it keeps account state in memory, and recomputes an edge once a transaction, not once an event.
"""

import json
import re
import sqlite3
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import islice

from ingest.content.checks import Lists

SCHEMA = """
PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -131072;
CREATE TABLE accounts (id TEXT PRIMARY KEY, followers, following, tweets, fraud, days, names);
CREATE TABLE tweets (account, id, time, text, PRIMARY KEY (account, id));
CREATE TABLE follows (follower, followed, time, ct, sr, fr, me, PRIMARY KEY (follower, followed)) WITHOUT ROWID;
CREATE INDEX followers ON follows (followed);
"""
NAME = re.compile(r"[@#]\w+")


@dataclass
class Account:
    followers: int = 0
    following: int = 0
    tweets: int = 0
    fraud: int = 0
    days: set = field(default_factory=set)
    names: set = field(default_factory=set)


def dynamics(a, b):
    def overlap(x, y):
        both = len(x & y)
        return both / max(1, len(x) + len(y) - both)

    success = abs(max(1, a.followers / max(1, a.following)) - max(1, b.followers / max(1, b.following)))
    fraud = abs(a.fraud / max(1, a.tweets) - b.fraud / max(1, b.tweets))
    return (
        round(overlap(a.days, b.days), 3),
        round(max(0, 1 - success), 3),
        round(1 - fraud, 3),
        round(overlap(a.names, b.names), 3),
    )


def load(events_path, db_path):
    db, accounts = sqlite3.connect(db_path), defaultdict(Account)
    db.executescript(SCHEMA)
    listed = re.compile(rf"\b(?:{'|'.join(map(re.escape, Lists().promotional + Lists().adult))})\b")
    with events_path.open() as file:
        while lines := list(islice(file, 1_000)):
            with db:
                touched = set()
                for event in map(json.loads, lines):
                    touched.update(_store(db, accounts, listed, event))
                _refresh(db, accounts, touched)
    return db


def _store(db, accounts, listed, event):
    name, account = event["account"], accounts[event["account"]]
    if event["type"] == "follow":
        row = name, event["target"], event["time"]
        if db.execute("INSERT OR IGNORE INTO follows (follower, followed, time) VALUES (?, ?, ?)", row).rowcount:
            account.following += 1
            accounts[event["target"]].followers += 1
        return name, event["target"]
    if db.execute(
        "INSERT OR IGNORE INTO tweets VALUES (?, ?, ?, ?)", (name, event["id"], event["time"], event["text"])
    ).rowcount:
        account.tweets += 1
        account.fraud += bool(listed.search(event["text"].lower()))
        account.days.add(event["time"][:10])
        account.names.update(NAME.findall(event["text"].casefold()))
    return (name,)


def _refresh(db, accounts, touched):
    edges = {}
    for name in touched:
        a = accounts[name]
        row = name, a.followers, a.following, a.tweets, a.fraud, " ".join(a.days), " ".join(a.names)
        db.execute("INSERT OR REPLACE INTO accounts VALUES (?, ?, ?, ?, ?, ?, ?)", row)
        at = "SELECT follower, followed, ct, sr, fr, me FROM follows WHERE follower = ?1 OR followed = ?1"
        edges.update((edge[:2], edge[2:]) for edge in db.execute(at, (name,)))
    for (a, b), stored in edges.items():
        if (values := dynamics(accounts[a], accounts[b])) != stored:
            db.execute(
                "UPDATE follows SET ct = ?, sr = ?, fr = ?, me = ? WHERE follower = ? AND followed = ?", (*values, a, b)
            )
