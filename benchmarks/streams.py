"""A simulated stream with hubs: half follows, and half tweets that mention the target, a tenth of them promotional."""

import json
from datetime import UTC, datetime, timedelta

import numpy as np


def events(count=300_000, accounts=50_000, days=40, seed=0, first_day=0):
    """The actor is account ⌊n·u²⌋ and the target ⌊n·u³⌋, each with a uniform u of its own."""
    chance, start = np.random.default_rng(seed), datetime(2020, 1, 1, tzinfo=UTC)
    words = np.array(["".join(chance.choice(list("bcdfghjklmnpqrtvwz"), 6)) for _ in range(5_000)])
    for number in range(count):
        actor, target = int(accounts * chance.random() ** 2), int(accounts * chance.random() ** 3)
        target += target == actor
        time = start + timedelta(days=first_day + days * number / count)
        event = {"account": f"u{actor}", "time": f"{time:%Y-%m-%dT%H:%M:%SZ}"}
        if number % 2:
            yield {"type": "follow", **event, "target": f"u{target}"}
        else:
            text = " ".join(words[chance.integers(len(words), size=13)]) + " buy now" * (chance.random() < 0.1)
            yield {"type": "tweet", **event, "id": f"{seed}-{number}", "text": f"{text} @u{target}"}


def write(path, **shape):
    with path.open("w") as file:
        file.writelines(json.dumps(event) + "\n" for event in events(**shape))
    return path
