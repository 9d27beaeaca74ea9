"""Each reader's speed per byte against our own events, and its peak memory at two sizes, on generated files.

Given a folder of samples whose README.md has a table of their posts, authors and follows, it checks those counts instead.
"""

import argparse
import json
import random
import re
import subprocess
import sys
import time
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from benchmarks.harness import enwalk, heading, row
from enwalk import Enwalk
from graphstore.runtime.errors import EnwalkError
from ingest.content.checks import Lists
from ingest.events import check_events
from ingest.formats.options import ReadOptions
from ingest.inputs import Inputs
from tests.support import platforms as p
from tests.support.events import everything

OPTIONS = {
    "mapped JSON": {"columns": {"id": "post.id", "account": "author.id", "text": "post.body", "time": "at"}},
    "Kwak pairs": {"edges": "followed,follower"},
    "Twitter archive": {"owner": "1"},
}


def line(value):
    return json.dumps(value) + "\n"


def native(account, id, text):
    if int(id) % 2:
        return {"type": "follow", "account": account, "target": id, "time": p.ISO_TIME}
    return {"type": "tweet", "account": account, "id": id, "time": p.ISO_TIME, "text": text}


def v2_page(account, id, text):
    tweets = [p.v2_tweet(f"{account}{n}", f"{id}{n}", text) for n in range(10)]
    return {"data": tweets, "includes": {"users": [p.v2_user(tweet["author_id"]) for tweet in tweets]}}


# What comes first, each record given an account, an id and a text, and what comes last.
WRITERS = {
    "events": ("", lambda *post: line(native(*post)), ""),
    "events in one array": ("[", lambda *post: json.dumps(native(*post)) + ",", json.dumps(native("1", "3", "")) + "]"),
    "mapped JSON": (
        "",
        lambda a, i, t: line({"at": p.ISO_TIME, "author": {"id": a}, "post": {"id": i, "body": t}}),
        "",
    ),
    "CSV": ("id,account,time,text\n", lambda a, i, t: f"{i},{a},{p.ISO_TIME},{t}\n", ""),
    "Twitter 1.1": ("", lambda *post: line(p.v1_tweet(*post)), ""),
    "Twitter 2": ("", lambda *post: line(v2_page(*post)), ""),
    "Twitter archive": (
        "window.YTD.tweets.part0 = [\n",
        lambda a, i, t: json.dumps(p.archive_tweet(i, t), indent=2) + ",\n",
        json.dumps(p.archive_tweet("1", "")) + "]",
    ),
    "twitter7": ("total number:1\n", lambda a, i, t: p.twitter7(f"user{a}", t), ""),
    "Kwak pairs": ("", lambda a, i, t: f"{a}\t{int(i) % 60_000_000}\n", ""),
    "TwiBot-20": (
        "[",
        lambda a, i, t: json.dumps(p.twibot_user(a, [t] * 100, [i], [i])) + ",",
        json.dumps(p.twibot_user("1", None)) + "]",
    ),
    "Cresci": (
        "created_at,id,text,source,user_id,in_reply_to_status_id,retweeted_status_id,timestamp\n",
        lambda a, i, t: f'"{p.TWITTER_TIME}","{i}","{t}","web","{a}","0",NULL,"2024-05-31 16:30:00"\n',
        "",
    ),
    "Jetstream 1": ("", lambda a, i, t: line(p.commit(f"did:plc:{a}", "app.bsky.feed.post", i, {"text": t})), ""),
    "Jetstream 2": ("", lambda a, i, t: line(p.commit(f"did:plc:{a}", "app.bsky.feed.post", i, {"text": t}, 2)), ""),
    "atproto labels": ("", lambda a, i, t: line({"labels": [p.atproto_label(f"did:plc:{a}", "spam")] * 10}), ""),
    "Mastodon": ("", lambda a, i, t: line(p.status(f"u{a}@far.example", i, f"<p>{t}</p>")), ""),
}


def posts():
    chance = random.Random(0)
    words = ["".join(chance.choices("bcdfghjklmnpqrtvwz", k=6)) for _ in range(5_000)]
    for number in count(10**17):
        yield str(chance.randrange(10**7, 6 * 10**7)), str(number), " ".join(chance.choices(words, k=14))


def write(path, name, megabytes):
    """Two megabytes of different records, over and over."""
    if name == "Parquet":
        table = pl.DataFrame(islice(posts(), 16_000), ["account", "id", "text"], orient="row")
        many = pl.concat([table.lazy().with_columns(time=pl.lit(p.ISO_TIME))] * (megabytes // 2))
        return many.sink_parquet(path, compression="uncompressed", row_group_size=16_000)
    first, record, last = WRITERS[name]
    body, every = bytearray(), posts()
    while len(body) < 2_000_000:
        body += record(*next(every)).encode()
    with path.open("wb") as file:
        file.writelines([first.encode(), *[body] * (megabytes // 2), last.encode()])


def measure(name, path):
    """In a process of its own: processor seconds for reading and for checking, and the peak of memory."""
    lists, checking, began = Lists(), 0.0, time.process_time()
    for _, part in Inputs([path], ReadOptions(**OPTIONS.get(name, {}))).read():
        before = time.process_time()
        assert not check_events(part, lists).rejects
        checking += time.process_time() - before
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    print(json.dumps([time.process_time() - began - checking, checking, int(peak) / 1024]))


def speeds(megabytes, names):
    heading("format", "read, MB/s", "against events", "read and checked, MB/s", "against events", *(f"peak at {size} MB, MiB" for size in (megabytes, megabytes * 10)))  # fmt: skip
    base = None
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "file")
        for name in dict.fromkeys(["events", *names]):
            peaks = []
            for size in (megabytes, megabytes * 10):
                write(path, name, size)
                command = [sys.executable, "-m", "benchmarks.formats", "--measure", name, str(path)]
                reading, checking, peak = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
                peaks.append(f"{peak:.0f}")
            rates = [path.stat().st_size / 1e6 / seconds for seconds in (reading, reading + checking)]
            base = base or rates
            cells = [
                cell for rate, ours in zip(rates, base, strict=True) for cell in (f"{rate:.0f}", f"{rate / ours:.2f}×")
            ]
            row(name, *cells, *peaks)


def twitter7_into_a_store(tweets):
    """Different tweets, by a tenth as many accounts. A month of twitter7 is some tens of millions."""
    heading("twitter7 into SQLite, tweets", "MB", "seconds", "tweets/s")
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "tweets.txt")
        with path.open("w") as file:
            file.writelines(p.twitter7(f"u{int(a) % (tweets // 10)}", text) for a, _, text in islice(posts(), tweets))
        seconds = enwalk("ingest", path, home=Path(scratch, "home"))
        row(f"{tweets:,}", path.stat().st_size // 10**6, f"{seconds:.1f}", f"{tweets / seconds:,.0f}")


def ingested(project, path):
    """With whichever option the refusal asks for."""
    try:
        return project.ingest(path)
    except EnwalkError as refusal:
        asked = {"edges": "followed,follower"} if "--edges" in str(refusal) else {"followers_of": "owner@example.org"}
        return project.ingest(path, **asked)


def samples(folder):
    heading("sample", "read as", "posts, authors, follows", "as stated", "rejected", "the same when read twice")
    sound, section = True, ""
    for text in (folder / "README.md").read_text().splitlines():
        section = text[3:] if text.startswith("## ") else section
        if not (stated := re.match(r"\| `(.+?)` \|.*?\|.*?\| (\d+) \| (\d+) \| (\d+) \|", text)):
            continue
        with TemporaryDirectory() as home, Enwalk(home) as project:
            summary = ingested(project, folder / section / stated[1])
            once, status, tweets = everything(project.store), project.status(), project.export("accounts")["tweets"]
            ingested(project, folder / section / stated[1])
            same = (everything(project.store), project.status()) == (once, status)
        found = status["tweets"], (tweets > 0).sum(), status["follows"]
        right = found == tuple(map(int, stated.groups()[1:]))
        row(f"{section}/{stated[1]}", summary.files[0].format, found, right, summary.rejected, same)
        sound &= right and same
    return sound


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=Path, nargs="?")
    parser.add_argument("--megabytes", type=int, default=40, help="the smaller of the two sizes")
    parser.add_argument("--formats", nargs="+", default=[*WRITERS, "Parquet"], choices=[*WRITERS, "Parquet"])
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.measure:
        measure(*given.measure)
    elif given.samples:
        sys.exit(0 if samples(given.samples) else "Some samples differ.")
    else:
        speeds(given.megabytes, given.formats)
        print()
        twitter7_into_a_store(given.megabytes * 50_000)


if __name__ == "__main__":
    main()
