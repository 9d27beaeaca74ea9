"""Events for tests, and the short way into and out of a store."""

import json
import random
from datetime import UTC, datetime, timedelta

import polars as pl

from enwalk.operations import export
from graphstore.batch import Reject
from graphstore.records.totals import totals
from graphstore.refresher import Refresher
from ingest.content.checks import Lists
from ingest.events import check_events
from ingest.files import jsonl
from ingest.loader import store_batches

LISTS = Lists()


def at(day):
    return None if day is None else (datetime(2020, 1, 1, tzinfo=UTC) + timedelta(days=day)).isoformat()


def event(kind, account, day=None, **fields):
    fields = {"type": kind, "account": account, "time": at(day), **fields}
    return {name: value for name, value in fields.items() if value is not None}


def follow(account, target, day=None, **fields):
    return event("follow", account, day, target=target, **fields)


def unfollow(account, target=None, day=None, **fields):
    return event("unfollow", account, day, target=target, **fields)


def tweet(account, id, text="hello", day=None, **fields):
    return event("tweet", account, day, id=id, text=text, **fields)


def label(account, said, day=None, source=None):
    return event("label", account, day, label=said, source=source)


def batch(events, lists=LISTS):
    lines = [each if isinstance(each, bytes) else json.dumps(each).encode() for each in events]
    return check_events(jsonl.read(lines, lambda row, reason: Reject("test", row, reason, lines[row])), lists)


def apply(store, *events, lists=LISTS):
    return store_batches(store, [batch(events, lists)])


def ingest(store, *events, lists=LISTS):
    summary = apply(store, *events, lists=lists)
    Refresher(store).refresh_all()
    return summary


def write_lines(path, events):
    path.write_text("".join(json.dumps(each) + "\n" for each in events))
    return path


def accounts(store):
    return {row["account"]: row for row in pl.concat(export.accounts(store)).iter_rows(named=True)}


def edges(store):
    return {(a, b): values for a, b, *values in pl.concat(export.follows(store)).iter_rows()}


def follows(store):
    return list(edges(store))


def texts(store):
    ids = pl.Series(list(accounts(store)), dtype=pl.String)
    return {(a, id): text for a, id, text in store.read(lambda tx: tx.tweets_of(ids))["account", "id", "text"].rows()}


def everything(store):
    """All that must not depend on the order of arrival."""

    def kept(tx):
        return {kind: tx.records.scan(kind, limit=10**9) for kind in ("follow key", "deleted", "erased", "sweep")}

    rows = [row for page in store.account_pages() for row in page["id", "state", "handle", "sources"].rows()]
    ids = pl.Series([row[0] for row in rows], dtype=pl.String)
    pairs = store.read(lambda tx: tx.relationships_of(ids)).drop("dynamics").sort("follower", "followed").rows()
    counts = {name: count for name, count in store.read(totals).items() if name not in ("rejected", "writes")}
    return sorted(rows), pairs, edges(store), texts(store), store.read(kept), counts


def partial_profile(chance, account, day):
    """A profile that gives about half of its fields."""
    fields = {
        "handle": chance.choice(["h", "H", "é"]),
        "followers": chance.randrange(4),
        "following": chance.randrange(4),
        "created": at(-chance.randrange(1, 4)),
    }
    return event("profile", account, day, **{name: value for name, value in fields.items() if chance.random() < 0.5})


def tangle(seed, size=150, people=9):
    """A stream among few accounts and few times, so that every rule meets every other."""
    chance = random.Random(seed)
    names = ["007", "NA", "é'\"", "😀", "a b", *(f"u{number}" for number in range(people - 5))]

    def one():
        account, target = chance.sample(names, 2)
        day, key, id = chance.choice([None, 1, 2, 2.5, 3, 4]), f"k{chance.randrange(3)}", str(chance.randrange(5))
        text = " ".join(
            chance.sample(["buy now", "hello", "@ann", "@Bob", "#tag", "#TAG", "http://x.test/1", "world"], 2)
        )
        choices = [
            (20, follow(account, target, day)),
            (10, follow(account, target, day, key=key)),
            (8, unfollow(account, target, day)),
            (2, unfollow(account, target, day, key=key)),
            (4, unfollow(account, None, day, key=key)),
            (30, tweet(account, id, text, day)),
            (12, partial_profile(chance, account, day)),
            (
                8,
                label(
                    account, chance.choice(["spammer", "genuine", "unknown"]), day, chance.choice(["a", "moderator"])
                ),
            ),
            (3, event("delete", account, id=id)),
            (0.5, event("delete", None, id=id)),
            (0.7, event("erase", account)),
        ]
        return chance.choices([each for _, each in choices], [weight for weight, _ in choices])[0]

    return [one() for _ in range(size)]
