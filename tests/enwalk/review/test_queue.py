import random

from enwalk.alerting import alerts
from enwalk.alerting.alerts import Alert
from enwalk.review import queue, verdicts
from graphstore.columns import UNDATED
from tests.support.events import apply, label, tweet


def alert(account, score, kind="vigilant", outward=True, label_time=UNDATED):
    return Alert(account, account, None, score, "probability", kind, 1, ["why"], "m", 0, outward, label_time)


def listed(store, view="waiting", kind=None, campaign=None, limit=7):
    found, after = [], ""
    while after is not None:
        page = store.read(lambda tx: queue.page(tx, view, kind, campaign, after, limit))  # noqa: B023
        found, after = found + page.items, page.next
    return found


def test_every_view_of_the_queue_pages_through_what_a_scan_of_all_alerts_gives(store):
    chance, names = random.Random(0), [f"é😀 {n}" for n in range(40)]
    apply(store, *(tweet(name, "1") for name in names))
    for _ in range(2):
        kinds = "vigilant", "follow-flood"
        raised = [alert(name, chance.randrange(11) / 10, chance.choice(kinds), chance.random() < 0.5) for name in names]
        store.write(lambda tx: alerts.save(tx, raised))  # noqa: B023
    verdicts.judge(store, "spammer", names[:5], "ann")
    verdicts.undo(store, verdicts.judge(store, "genuine", names[5:9], "ann").id, "ann")
    apply(store, *(label(name, "genuine", 1) for name in names[9:14]))
    assert {item.account for item in listed(store)} == {*names[5:9], *names[14:]}

    alerts.update_all_statuses(store)
    every = [(each, each.status) for each in store.read(lambda tx: alerts.find(tx, alerts.ALERTS.all(tx)))]
    views = {"waiting": ("open", "queued"), "all": alerts.STATUSES, "spammer": ["spammer"], "genuine": ["genuine"]}
    for view, statuses in views.items():
        for kind in (None, "vigilant"):
            found = listed(store, view, kind)
            expected = [(a.account, status) for a, status in every if status in statuses and kind in (None, a.kind)]
            assert sorted((item.account, item.status) for item in found) == sorted(expected)
            assert [item.score for item in found] == sorted((item.score for item in found), reverse=True)
    assert store.read(queue.count_waiting) == 30
