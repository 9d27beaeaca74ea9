import json
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from threading import Event

import numpy as np
import polars as pl
import pytest

from detector.model import Model, TrainingReport
from detector.registry import files
from detector.registry.last_training import LAST_TRAINING, LastTraining
from enwalk.alerting import alerts, history, outbox
from enwalk.alerting.alerts import Alert
from enwalk.alerting.live_scorer import LiveScorer
from enwalk.alerting.policy import AlertPolicy, admit
from enwalk.operations import erasure
from enwalk.operations.ingestion import has_unfinished_erasure
from enwalk.operations.scoring import search_campaigns
from enwalk.output import leftovers
from enwalk.review import campaigns, spot_checks, times, verdicts
from enwalk.review.active_model import ActiveModel
from graphstore.columns import DAY, UNDATED
from graphstore.records import watchlist
from graphstore.records.tombstones import tombstone
from graphstore.runtime.progress import ignore_stage
from ingest.content import stored_lists
from tests.support.events import apply, event, everything, follow, ingest, label, texts, tweet, write_lines
from tests.support.waiting import until


@pytest.fixture
def project(flagged_project):
    return flagged_project


def traces(home, *secrets):
    files = [path for path in home.rglob("*") if path.is_file()]
    return [(path.name, secret) for path in files for secret in secrets if secret.encode() in path.read_bytes()]


def records(store):
    return repr(store.read(lambda tx: {kind: tx.records.scan(kind, limit=10**9) for kind in tx.records.kinds()}))


def alert(account, time=0, outward=True):
    return Alert(f"a{time}", account, None, 0.9, "probability", "vigilant", 1, [], "m", time, outward, UNDATED)


def test_erasing_leaves_no_trace_in_any_file_and_every_model_goes_on_working(project):
    store, registry, first = project.store, project.models, project.models.current()
    before = registry.load()
    registry.add(before, None)
    spot_checks.draw(store, ActiveModel.create(store, "m", before), 3, Event())
    members = [member.account for member in store.read(campaigns.list_all)[0].members[:4]]
    checked = store.read(spot_checks.waiting)[0].account
    # Neighbours in the order of ids, and enough others that some rows have moved between the file's pages.
    gone = list(
        {*project.alerts()["account"][:30], *members, checked, *before.learned.ids[:3], *before.learned.ids[::9]}
    )
    scorer = LiveScorer(store, registry, AlertPolicy.from_settings(project.settings))
    scorer.model()
    apply(store, tweet(members[0], "own", "a telltale sentence"))
    verdicts.judge(store, "spammer", members, "ann")
    kept = project.score().filter(~pl.col("account").is_in(gone))

    assert project.erase(gone[1:]).matched == len(gone) - 1
    project.erase(gone[:1])
    assert traces(project.settings.home, *gone, "telltale") == []
    rows = before.graph_rows(pl.Series(gone))
    for version in registry.catalog().versions:
        arrays = [np.load(path) for path in (project.settings.home / "models" / version.name).glob("*.npy")]
        by_account = [array for array in arrays if array.ndim == 2 and len(array) == len(before.learned.ids)]
        assert len(by_account) > 2
        assert not any(array[rows[rows >= 0]].any() for array in by_account)
    assert (scorer.model()[1].graph_rows(pl.Series(gone)) == -1).all()
    assert (registry.load(first).graph_rows(kept["account"]) == before.graph_rows(kept["account"])).all()
    after = kept.join(project.score(), on="account")
    assert np.corrcoef(after["score"], after["score_right"])[0, 1] > 0.9
    assert registry.roll_back().startswith(first)


def test_a_training_that_began_before_an_erasure_does_not_bring_the_account_back(project, monkeypatch):
    model, write = project.models.load(), files.write
    early, late = model.learned.ids[5], model.learned.ids[50]
    project.erase([early])

    def write_during_an_erasure(*arguments):
        monkeypatch.setattr(files, "write", write)
        project.erase([late])
        write(*arguments)

    monkeypatch.setattr(files, "write", write_during_an_erasure)
    project.models.add(model, None)
    assert traces(project.settings.home, early, late) == []


def test_two_erasures_at_once_both_reach_the_model(project, monkeypatch):
    first, second = project.models.load().learned.ids[5:7]
    write = files.write

    def write_after_the_other(*arguments):
        monkeypatch.setattr(files, "write", write)
        project.models.redact_accounts({tombstone(second)})
        write(*arguments)

    monkeypatch.setattr(files, "write", write_after_the_other)
    project.models.redact_accounts({tombstone(first)})
    assert traces(project.settings.home / "models", first, second) == []
    assert project.models.current().endswith(".2")


def test_an_erasure_waits_for_one_that_is_still_saving_a_model(project, monkeypatch):
    account, write, others = project.models.load().learned.ids[5], files.write, []

    def write_while_another_begins(*arguments):
        others.append(pool.submit(erasure.finish, project.store, project.settings))
        assert not wait(others, timeout=1).done
        write(*arguments)

    monkeypatch.setattr(files, "write", write_while_another_begins)
    with ThreadPoolExecutor(2) as pool:
        project.erase([account])
    assert [each.result() for each in others] == [None]


def test_an_erase_event_in_a_file_is_finished_by_the_ingest(project, tmp_path):
    account = project.alerts()["account"][0]
    assert project.store.read(lambda tx: history.SCORES.one(tx, account))
    project.ingest(write_lines(tmp_path / "erase.jsonl", [event("erase", account)]))
    assert traces(project.settings.home, account) == []


def test_an_erasure_that_a_crash_cut_short_is_finished_by_the_next_call(project, monkeypatch):
    account = project.models.load().learned.ids[5]

    def crash(path, **_):
        if path.exists():
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("shutil.rmtree", crash)
        project.erase([account])
    assert traces(project.settings.home / "models", account)
    erasure.finish(project.store, project.settings)
    assert traces(project.settings.home, account) == []


def test_an_erase_event_reaches_all_that_is_kept_beside_the_graph_and_spares_other_accounts(blank, serve):
    store, secret = blank.store, 'sé/c"ret'
    store.write(watchlist.enable)
    wrong = [
        event("follow", secret),
        event("tweet", "never stored"),
        event("follow", f"{secret}2"),
        event("follow", "x"),
    ]
    apply(store, follow(secret, "other"), tweet(secret, "1"), *wrong, json.dumps(wrong[0], ensure_ascii=False).encode())

    def flag(tx):
        alerts.save(tx, [alert(secret), alert("other")])
        outbox.enqueue(tx, [alert(secret, 1), alert("other", 2)], ["webhook"])
        admit(tx, {secret: 0.5}, 5, 0)
        history.record(tx, pl.Series([secret]), np.ones(1), 0.1, 0)

    store.write(flag)
    verdicts.judge(store, "genuine", [secret, "other"], "ann")
    erases = [event("erase", secret), event("erase", "never stored")]
    assert serve(blank)("ingest").post("/api/v1/events", json=erases).json()["stored"] == 2
    until(lambda: not store.read(has_unfinished_erasure))

    assert "sé" not in records(store) + repr(everything(store))
    assert [json.loads(each)["account"] for each in blank.export("rejects")["payload"]] == [f"{secret}2", "x"]
    assert (blank.status()["rejected"], blank.status()["undelivered_alerts"]) == (2, 1)
    assert blank.alerts(reviewed=True)["account"].to_list() == ["other"]
    assert store.read(lambda tx: list(verdicts.VERDICTS.all(tx).values()))[0].accounts == ["other"]


def test_nothing_ages_out_unless_asked_and_then_only_what_is_old_and_no_count(blank):
    store, stop = blank.store, Event()
    events = [
        tweet("a", "old", "buy now", 1),
        tweet("a", "new", "hi", 20),
        tweet("a", "undated", "ho"),
        follow("a", "b"),
    ]
    ingest(store, *events, follow("c", "d"), b"broken", label("b", "spammer", 1))
    now = 18_262 * DAY + 25 * DAY  # the 25th day of the events
    store.write(
        lambda tx: alerts.save(tx, [alert("a"), alert("b", outward=False), alert("c", outward=False), alert("d", now)])
    )
    for time in (0, now):
        store.write(lambda tx: history.record(tx, pl.Series(["a"]), np.ones(1), 0.1, time))  # noqa: B023
    before = everything(store), records(store)
    erasure.apply_retention(store, blank.settings, times.now(), stop)
    assert (everything(store), records(store)) == before

    settings = blank.settings.model_copy(
        update={f"keep_{what}_days": 10 for what in ("text", "rejects", "alerts", "scores")}
    )
    erasure.apply_retention(store, settings, now, stop)
    ingest(store, *events)
    assert texts(store) == {("a", "old"): None, ("a", "new"): "hi", ("a", "undated"): "ho"}
    assert everything(store)[:3] == before[0][:3]
    assert sorted(blank.alerts(reviewed=True)["account"]) == ["c", "d"]
    assert store.read(lambda tx: history.SCORES.one(tx, "a")) == [(now, 1)]
    assert blank.status()["rejected"] == 1
    erasure.apply_retention(store, settings, now + 11 * DAY, stop)
    assert (blank.status()["rejected"], len(blank.export("rejects"))) == (0, 0)


SECRET = "Zq9-secret-Id"


@pytest.mark.parametrize("file", ["vectors.npy", "ids.json", "model.json", "0-labels.npy"])
def test_an_erasure_deletes_a_damaged_model_and_the_one_before_takes_its_place(project, admin, tmp_path, file):
    first, model = project.models.current(), project.models.load()
    damaged = project.settings.home / "models" / project.models.add(model, None).name / file
    damaged.write_bytes(damaged.read_bytes()[:-20])
    project.store.write(lambda tx: LAST_TRAINING.put(tx, LastTraining.now(tx)))
    account, other = model.learned.ids[5:7]

    assert admin.post("/api/v1/erasures", json={"accounts": [account]}).json()["matched"] == 1
    assert traces(project.settings.home, account) == []
    assert [version.name for version in project.models.catalog().versions] == [f"{first}.1"]
    assert admin.post("/api/v1/scores", json={"accounts": [other]}).json()["model"] == f"{first}.1"
    assert project.store.read(LAST_TRAINING.get) is None  # So the service trains again.
    assert project.ingest(write_lines(tmp_path / "more.jsonl", [follow("ann", "bob")])).stored == 1


def test_an_erasure_may_leave_no_model(project, run):
    account = project.models.load().learned.ids[5]
    (trees, *_) = project.settings.home.glob("models/*/*-trees.npy")
    trees.write_bytes(b"no array")
    assert "is deleted" in run("erase", account).stderr
    assert traces(project.settings.home, account) == []
    assert "no model yet" in run("score", code=1).stderr
    assert project.status()["model"] is None


def test_an_erasure_reaches_the_model_folders_that_the_store_does_not_name(project):
    folder, model = project.settings.home / "models" / project.models.current(), project.models.load()
    unfinished, draft, another_stores = (
        shutil.copytree(folder, folder.with_name(name))
        for name in ("20200101-000000-aaaa", f"{folder.name}.1.0123abcd", "20200101-000000-bbbb")
    )
    (unfinished / "model.json").unlink()
    project.erase(model.learned.ids[5:6])
    assert traces(project.settings.home, model.learned.ids[5]) == []
    assert not unfinished.exists() and not draft.exists()
    assert files.read(another_stores).report == model.report


KILLED_BACKUP = """
import os, signal, sys, enwalk
os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
enwalk.Enwalk().backup(sys.argv[1])
"""
KILLED_EXPORT = """
import os, pathlib, signal, sys, enwalk
pathlib.Path.replace = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
enwalk.Enwalk().export("accounts", sys.argv[1])
"""


def test_an_erasure_removes_the_drafts_that_killed_commands_left(blank, tmp_path):
    home = blank.settings.home
    ingest(blank.store, follow(SECRET, "other"))
    blank.backup(home / "old" / ".monday.k3_x9abc" / "home")  # The first release's drafts had such names.
    (home / ".env.20240101").write_text("the operator's own")
    for script, place in (
        (KILLED_BACKUP, home / "backups" / "monday"),
        (KILLED_BACKUP, tmp_path / "elsewhere" / "monday"),
        (KILLED_EXPORT, home / "accounts.csv"),
    ):
        assert subprocess.run([sys.executable, "-c", script, place]).returncode == -signal.SIGKILL
    assert traces(tmp_path / "elsewhere", SECRET)
    blank.erase([SECRET])
    assert traces(tmp_path, SECRET) == []
    assert (home / ".env.20240101").exists()


def test_an_erasure_lets_a_running_backup_finish(blank, tmp_path):
    ingest(blank.store, follow(SECRET, "other"))

    def erase_once(name, size):
        blank.progress = ignore_stage
        blank.erase(["never stored"])
        return ignore_stage(name, size)

    if blank.store.remote:  # There, any write during the copy fails it.
        blank.progress = lambda name, size: leftovers.remove_all(blank.settings.home) or ignore_stage(name, size)
    else:
        blank.progress = erase_once
    blank.backup(blank.settings.home / "monday")
    assert (blank.settings.home / "monday" / "enwalk.db").exists()


def test_an_erased_account_ties_no_campaign_and_stays_only_in_others_posts(blank, serve):
    store, members = blank.store, [f"bot{number}" for number in range(6)]
    text = f"buy now @{SECRET} @Its_Handle @bystander http://site.test/u/{SECRET} #bargain"
    posts = [tweet(member, str(day), text, day) for member in members for day in range(5)]
    own = [event("profile", SECRET, 1, handle="its_handle"), tweet(SECRET, "1", "hello", 1), follow(SECRET, "bot0")]
    ingest(store, *posts, *own, *(label(member, "spammer") for member in members))
    blank.models.add(Model(TrainingReport("rank", 7, 6, 0, 0)), None)
    store.write(
        lambda tx: stored_lists.update_service_list(tx, "safe-browsing", {f"site.test/u/{SECRET}", "bad.test"}, set())
    )

    def ties():
        (campaign,) = store.read(campaigns.list_all)
        return {tie.value for tie in campaign.ties if tie.sort in ("mention", "link", "hashtag")}

    search_campaigns(blank.store, blank.settings)
    assert ties() >= {"@its_handle", f"http://site.test/u/{SECRET}"}
    blank.erase([SECRET])
    assert ties() == {"@bystander", "#bargain"}
    search_campaigns(blank.store, blank.settings)
    assert ties() == {"@bystander", "#bargain"}
    assert store.read(lambda tx: stored_lists.read_entries(tx, "safe-browsing")) == ["bad.test"]

    wrong = [event("follow", SECRET), event("follow", "bot0", target=SECRET, time="never")]
    assert len(serve(blank)("ingest").post("/api/v1/events", json=[*wrong, *own]).json()["rejected"]) == 2
    assert (blank.status()["rejected"], len(blank.export("rejects"))) == (0, 0)
    assert SECRET.lower() not in records(store).lower()
    blank.erase(members)
    assert traces(blank.settings.home, SECRET, SECRET.lower(), "its_handle") == []


def test_erasing_the_id_1_spares_other_accounts_rejects(blank, tmp_path):
    rows = ["id,account,time,text", "1,2,never,1", "2,1,never,mine", "3,2,2020-01-01,sound"]
    (tmp_path / "posts.csv").write_text("\n".join(rows))
    blank.ingest(tmp_path / "posts.csv")
    others = event("profile", "2", followers=1, created="never")
    apply(blank.store, others, event("follow", "2", target=1, time="never"))
    blank.erase(["1"])
    assert set(blank.export("rejects")["payload"]) == {"1,2,never,1", json.dumps(others)}
