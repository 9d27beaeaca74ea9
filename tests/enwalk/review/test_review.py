import random
from dataclasses import replace
from threading import Event

import numpy as np
import polars as pl
import pytest

import enwalk
from enwalk.alerting import alerts, history
from enwalk.alerting.alerts import Alert
from enwalk.alerting.policy import AlertPolicy
from enwalk.operations.detection import search_campaigns
from enwalk.review import campaigns, evidence, overview, passages, queue, spot_checks, verdicts
from enwalk.review.accounts import search
from enwalk.review.active_model import ActiveModel
from enwalk.web.formatting import defanged
from graphstore.columns import DAY, UNDATED
from ingest.content.blocklists import Blocklist
from tests.support.events import LISTS, accounts, apply, batch, edges, event, follow, ingest, label, texts, tweet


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


def test_an_account_is_found_by_its_id_or_by_its_handle_however_it_is_typed(store):
    apply(store, *(event("profile", id, handle=handle) for id, handle in [("1", "Ann"), ("2", "@bob"), ("bob", None)]))
    for text, ids in {
        "1": ["1"],
        " 1 ": ["1"],
        "Ann": ["1"],
        "@aNN ": ["1"],
        "bob": ["bob", "2"],
        "an": [],
        "%": [],
    }.items():
        assert [match.account for match in search(store, text)] == ids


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


def test_the_evidence_holds_the_newest_tweets_the_activity_and_each_neighbour_with_its_stored_dynamics(store):
    events = [tweet("a", f"{n:02}", "hello @x", day=n // 10) for n in range(25)] + [tweet("a", "undated")]
    events += [follow("a", "b", 1), follow("b", "a"), follow("a", "c", 5), follow("d", "a"), tweet("b", "1", "@x", 1)]
    ingest(store, *events, event("delete", "a", id="24"))
    found = evidence.gather(store, None, LISTS, "a")
    assert [each.id for each in found.recent_tweets] == [f"{n:02}" for n in range(24, 4, -1)]
    assert found.recent_tweets[0].passages is None
    assert [(d.day.day, d.tweets, d.follows) for d in found.activity] == [(1, 10, 0), (2, 10, 1), (3, 5, 0), (6, 0, 1)]
    assert {each.account: each.relation for each in found.neighbours} == {
        "b": "mutual",
        "c": "follows",
        "d": "follower",
    }
    best = found.neighbours[0]
    assert (best.account, [best.ct, best.sr, best.fr, best.me]) == ("b", edges(store)["a", "b"])


def test_just_the_words_and_links_that_earned_a_mark_are_marked():
    lists = replace(LISTS, blocklist=Blocklist.parse(["bad.test"]))
    texts = ["well  BUY\nnow, or http://bad.test/x http://ok.test ", "buy it now", "", "so nsfw"]
    cut = passages.split(batch([tweet("a", str(n), text) for n, text in enumerate(texts)], lists).tweets, lists)
    assert ["".join(passage.text for passage in each) for each in cut] == texts
    assert [[(passage.text, *passage.marks) for passage in each if passage.marks] for each in cut] == [
        [("BUY\nnow,", "promotional"), ("http://bad.test/x", "blocklisted")],
        [],
        [],
        [("nsfw", "adult")],
    ]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("see HTTPS://a.b.test/x?y=1.", "see HxxPS://a[.]b[.]test/x?y=1."),
        ("www.пример.рф, or ...bad.test", "www[.]пример[.]рф, or ...bad[.]test"),
        ("at 192.0.2.1 for 3.50. Fine.", "at 192[.]0[.]2[.]1 for 3.50. Fine."),
    ],
)
def test_links_are_defanged(text, shown):
    assert defanged(text) == shown


def test_the_page_gives_the_score_and_reasons_of_explain_and_lookalikes_from_the_same_campaign(project):
    judge = ActiveModel.create(project.store, "m", project.models.load())
    campaign = max(project.store.read(campaigns.list_all), key=lambda each: len(each.members) - each.unjudged)
    account = campaign.members[-1].account
    found, explained = evidence.gather(project.store, judge, LISTS, account), project.explain(account)
    assert (found.scored.score, found.scored.reasons) == (explained["score"], explained["reasons"])
    similar = {each.account for each in found.similar_spammers}
    assert account not in similar
    assert len(similar & {member.account for member in campaign.members if member.label == "spammer"}) >= 3


def test_campaigns_are_recovered_and_keep_their_ids(project, tmp_path):
    truth = enwalk.simulate(tmp_path / "again.jsonl", accounts=1500, days=60, spammer_share=0.25)
    before = {each.id for each in project.store.read(campaigns.list_all)}
    project.label([project.store.read(campaigns.list_all)[0].members[0].account], label="genuine")
    found = search_campaigns(project.store, project.settings)
    assert len(before & {each.id for each in found}) >= len(before) - 1

    def pairs(table):
        return set(
            table.join(table, on="campaign")
            .filter(pl.col("account") < pl.col("account_right"))["account", "account_right"]
            .rows()
        )

    ours, true = pairs(campaigns.table(found)), pairs(truth)
    assert len(ours & true) > max(0.9 * len(ours), 0.7 * len(true))
    largest = max(found, key=lambda each: len(each.members))
    members = {member.account for member in largest.members}
    posted = [(account, text.lower()) for (account, _), text in texts(project.store).items() if account in members]
    ties = {tie.sort: tie for tie in largest.ties}
    for tie in (ties["site"], ties["hashtag"]):
        assert len({account for account, text in posted if tie.value in text}) == tie.accounts > len(members) / 4
    assert {tie.value for each in found for tie in each.ties if tie.sort == "text"} <= set(
        texts(project.store).values()
    )
    alerted = members & set(project.alerts(reviewed=True)["account"])
    assert {item.account for item in listed(project.store, "all", campaign=largest.id, limit=2)} == alerted != set()


def test_spot_checks_are_mixed_into_the_queue_and_their_verdicts_estimate_recall(project):
    store, judge = project.store, ActiveModel.create(project.store, "m", project.models.load())
    for _ in range(2):
        spot_checks.draw(store, judge, 4, Event())
    items = listed(store, limit=50)
    assert [place for place, item in enumerate(items) if item.status == "spot check"] == [9, 19, 29, 39]
    checks = [item.account for item in items if item.status == "spot check"]
    free = project.export("accounts").filter(pl.col("label").is_null()).join(project.alerts(), on="account", how="anti")
    assert set(checks) <= set(free["account"])

    verdicts.judge(store, "spammer", [checks[0], *(item.account for item in items[:9])], "ann")
    verdicts.judge(store, "genuine", [*checks[1:], items[10].account], "ann")
    threshold = AlertPolicy().threshold(judge.model)
    found = store.read(lambda tx: overview.overview(tx, project.status(), judge.model, threshold))
    assert found.recall.estimate == pytest.approx(9 / (9 + len(free) / 4))
    # Wilson's interval for 1 of 4 is 0.0456 to 0.6994.
    assert (found.recall.low, found.recall.high) == pytest.approx(
        [9 / (9 + len(free) * p) for p in (0.6994, 0.0456)], 0.01
    )
    assert found.sent_precision == overview.Precision(9, 1, 0.9)
    assert found.flagged[-1].sent + found.flagged[-1].queued == found.waiting + 10
    assert found.chosen.precision >= 0.9 > found.choices[-1].precision


def test_the_history_keeps_the_last_noteworthy_score_of_each_day(sqlite):
    for time, score in [(1, 0.5), (2, 0.6), (DAY, 0.01), (2 * DAY, 0.7)]:
        sqlite.write(lambda tx: history.record(tx, pl.Series(["a"]), np.array([score]), 0.1, time))  # noqa: B023
    assert sqlite.read(lambda tx: history.SCORES.one(tx, "a")) == [(2, 0.6), (2 * DAY, 0.7)]
