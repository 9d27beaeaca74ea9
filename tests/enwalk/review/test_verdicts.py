import polars as pl

from enwalk.alerting import alerts
from enwalk.review import verdicts
from tests.enwalk.review.test_queue import alert, listed
from tests.support.events import accounts, apply, label, tweet


def test_undo_restores_the_label_and_the_alert_exactly_and_the_trail_says_who_did_what(store):
    apply(store, tweet("a", "1"), label("a", "genuine", 1, "feed"))
    first = verdicts.judge(store, "genuine", ["a"], "ann")
    since = round(first.time.timestamp() * 1e6)
    store.write(lambda tx: alerts.save(tx, [alert("a", 0.9, label_time=since)]))
    second = verdicts.judge(store, "spammer", ["a", "a"], "bob")
    assert (accounts(store)["a"]["label"], listed(store)) == ("spammer", [])
    assert pl.concat(verdicts.confirmed_spammers(store)).rows() == [("a", None, second.time, "bob")]

    assert verdicts.undo(store, second.id, "cy") == verdicts.undo(store, second.id, "dee")
    assert (accounts(store)["a"]["label"], [item.status for item in listed(store)]) == ("genuine", ["open"])
    trail = store.read(lambda tx: list(verdicts.VERDICTS.all(tx).values()))
    assert [(v.by, v.label, v.accounts, v.undone_by) for v in trail] == [
        ("bob", "spammer", ["a"], "cy"),
        ("ann", "genuine", ["a"], None),
    ]
    assert pl.concat(verdicts.confirmed_spammers(store)).is_empty()


def test_the_label_command_withdraws_a_verdict_from_the_console_and_a_ban_list_confirms_nobody(sqlite):
    apply(sqlite, label("a", "spammer", 1, "feed"))
    verdicts.judge(sqlite, "genuine", ["a"], "ann")
    verdicts.label_accounts(sqlite, "unknown", ["a"], None)
    assert accounts(sqlite)["a"]["label"] == "spammer"
    assert pl.concat(verdicts.confirmed_spammers(sqlite)).is_empty()
