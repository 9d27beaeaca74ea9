"""The content checks on several kinds of text, loading a large blocklist, and marking a store again after it changes."""

import argparse
import json
import random
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import heading, row, timed
from enwalk import Enwalk
from enwalk.operations import lists
from ingest.content.checks import Lists, check_content
from ingest.events import FIELDS
from ingest.files import jsonl
from ingest.loader import load

ENGLISH = "the quick brown fox jumps over a lazy dog Hello World, buy it today! @bob #tag".split()  # noqa: SIM905
WORDS = {
    "English": ENGLISH,
    "with emoji and accents": [*ENGLISH, "😀", "it’s", "café"],
    "Russian": "Съешь же ещё этих мягких французских булок, да выпей чаю iPhone #тег".split(),  # noqa: SIM905
    "with look-alike letters": [*ENGLISH, "frее", "ѕеx", "clіck"],
}


def tweets(words, count, links=False):
    chance = random.Random(0)
    for n in range(count):
        link = f" https://site{chance.randrange(count)}.example/{n}" if links and n % 4 == 0 else ""
        text = " ".join(chance.choices(words, k=14)) + link
        yield json.dumps({"type": "tweet", "account": str(n % (count // 10)), "id": str(n), "text": text}).encode()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tweets", type=int, default=200_000)
    parser.add_argument("--domains", type=int, default=500_000)
    given = parser.parse_args()

    heading("simulated text", "content checks, tweets/s")
    for name, words in WORDS.items():
        events = jsonl.read(list(tweets(words, given.tweets)), None).events
        events = events.match_to_schema(FIELDS, missing_columns="insert", extra_columns="ignore")
        row(name, f"{given.tweets / timed(check_content, events, Lists())[0]:,.0f}")

    print()
    heading("change", "read and put in force, s", "mark again, s", "tweets changed")
    with TemporaryDirectory() as folder, Enwalk(folder) as project:
        store, hosts, words = project.store, Path(folder, "hosts"), Path(folder, "words")
        posts = jsonl.read(list(tweets(ENGLISH, given.tweets, links=True)), None)
        load(store, [posts], lists.in_force(store, project.settings))
        hosts.write_text("".join(f"0.0.0.0 site{100 * n}.example\n" for n in range(given.domains)))
        words.write_text("quick brown\n")
        changes = {f"{given.domains:,} domains": {"blocklists": [hosts]}, "a word list": {"promotional_words": words}}
        for name, change in changes.items():
            reading, _ = timed(lists.in_force, store, project.settings.model_copy(update=change))
            marking, changed = timed(lists.remark, store)
            row(name, f"{reading:.1f}", f"{marking:.1f}", f"{changed:,} of {given.tweets:,}")


if __name__ == "__main__":
    main()
