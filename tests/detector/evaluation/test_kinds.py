import numpy as np

import enwalk
from detector.evaluation import kinds
from tests.support.events import event, follow, tweet, write_lines


def test_the_kinds_by_hand(tmp_path):
    events = [
        *(follow(fan, "star") for fan in ("flood", "ann", "watch")),
        follow("ann", "watch"),
        event("profile", "star", handle="TheStar"),
        tweet("flood", "1", "buy now @thestar #big", day=1),
        tweet("flood", "2", "buy now #BIG #small", day=4),
        tweet("watch", "3", "buy now @star", day=1),
        tweet("watch", "4", "hello @ann", day=11),
    ]
    with enwalk.Enwalk() as project:
        project.ingest(write_lines(tmp_path / "e.jsonl", events))
        snapshot = project.snapshot()
        ids = snapshot.accounts.ids.to_numpy()
        found = kinds.describe_kinds(snapshot, np.isin(ids, ["flood", "watch"]), ids == "ann")
    assert [(k.name, k.accounts, k.window_days, k.fraudulence, k.celebrity_mentions_per_tweet) for k in found] == [
        ("follow-flood", 1, 3, 1, 1.5),
        ("vigilant", 1, 10, 0.5, 0.5),
        ("genuine", 1, None, None, None),
    ]
