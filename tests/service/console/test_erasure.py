import json
from threading import Event

import numpy as np
import polars as pl
import pytest

from detector import model_files
from enwalk import erasure, retention
from enwalk.review import alerts, campaigns, evidence, history, outbox, spot_checks, times, verdicts
from enwalk.review.alerts import Alert
from enwalk.review.watcher import Watcher
from graphstore import watchlist
from graphstore.columns import DAY, UNDATED
from graphstore.reducer.erasure import tombstone
from tests.events import apply, event, everything, follow, ingest, label, texts, tweet, write_lines
from tests.waiting import until


def traces(home, *secrets):
    files = [path for path in home.rglob("*") if path.is_file()]
    return [(path.name, secret) for path in files for secret in secrets if secret.encode() in path.read_bytes()]


def records(store):
    return repr(store.read(lambda tx: {kind: dict(tx.records.each(kind)) for kind in tx.records.kinds()}))


def alert(account, time=0, outward=True):
    return Alert(f"a{time}", account, None, 0.9, "probability", "vigilant", 1, [], "m", time, outward, UNDATED)


def test_erasing_leaves_no_trace_in_any_file_and_every_model_goes_on_working(project):
    store, registry, first = project.store, project.models, project.models.current()
    before = registry.load()
    registry.add(before, None)
    spot_checks.draw(store, evidence.Judge.of(store, "m", before), 3, Event())
    members = [member.account for member in store.read(campaigns.listed)[0].members[:4]]
    checked = store.read(spot_checks.waiting)[0].account
    # Neighbours in the order of ids, and enough others that some rows have moved between the file's pages.
    gone = list(
        {*project.alerts()["account"][:30], *members, checked, *before.learned.ids[:3], *before.learned.ids[::9]}
    )
    watcher = Watcher(store, registry, project.policy())
    watcher.model()
    apply(store, tweet(members[0], "own", "a telltale sentence"))
    verdicts.judge(store, "spammer", members, "ann")
    kept = project.score().filter(~pl.col("account").is_in(gone))

    assert erasure.erase(project, gone[1:]).matched == len(gone) - 1
    erasure.erase(project, gone[:1])
    assert traces(project.settings.home, *gone, "telltale") == []
    rows = before.numbers(pl.Series(gone))
    for version in registry.shelf().versions:
        arrays = [np.load(path) for path in (project.settings.home / "models" / version.name).glob("*.npy")]
        by_account = [array for array in arrays if array.ndim == 2 and len(array) == len(before.learned.ids)]
        assert len(by_account) > 2
        assert not any(array[rows[rows >= 0]].any() for array in by_account)
    assert (watcher.model()[1].numbers(pl.Series(gone)) == -1).all()
    assert (registry.load(first).numbers(kept["account"]) == before.numbers(kept["account"])).all()
    after = kept.join(project.score(), on="account")
    assert np.corrcoef(after["score"], after["score_right"])[0, 1] > 0.9
    assert registry.roll_back().startswith(first)


def test_a_training_that_began_before_an_erasure_does_not_bring_the_account_back(project, monkeypatch):
    model, write = project.models.load(), model_files.write
    early, late = model.learned.ids[5], model.learned.ids[50]
    erasure.erase(project, [early])

    def write_during_an_erasure(*arguments):
        monkeypatch.setattr(model_files, "write", write)
        erasure.erase(project, [late])
        write(*arguments)

    monkeypatch.setattr(model_files, "write", write_during_an_erasure)
    project.models.add(model, None)
    assert traces(project.settings.home, early, late) == []


def test_two_erasures_at_once_both_reach_the_model(project, monkeypatch):
    first, second = project.models.load().learned.ids[5:7]
    write = model_files.write

    def write_after_the_other(*arguments):
        monkeypatch.setattr(model_files, "write", write)
        project.models.forget({tombstone(second)})
        write(*arguments)

    monkeypatch.setattr(model_files, "write", write_after_the_other)
    project.models.forget({tombstone(first)})
    assert traces(project.settings.home / "models", first, second) == []
    assert project.models.current().endswith(".2")


def test_an_erase_event_in_a_file_is_finished_by_the_ingest(project, tmp_path):
    account = project.alerts()["account"][0]
    assert project.store.read(lambda tx: history.of(tx, account))
    project.ingest(write_lines(tmp_path / "erase.jsonl", [event("erase", account)]))
    assert traces(project.settings.home, account) == []


def test_an_erasure_that_a_crash_cut_short_is_finished_by_the_next_call(project, monkeypatch):
    account = project.models.load().learned.ids[5]

    def crash(path, **_):
        if path.exists():
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("shutil.rmtree", crash)
        erasure.erase(project, [account])
    assert traces(project.settings.home / "models", account)
    erasure.finish(project)
    assert traces(project.settings.home, account) == []


def test_an_erase_event_reaches_all_that_is_kept_beside_the_graph_and_spares_other_accounts(blank, serve):
    store, secret = blank.store, 'sé/c"ret'
    store.write(watchlist.start)
    wrong = [
        event("follow", secret),
        event("tweet", "never stored"),
        event("follow", f"{secret}2"),
        event("follow", "x"),
    ]
    apply(store, follow(secret, "other"), tweet(secret, "1"), *wrong, json.dumps(wrong[0], ensure_ascii=False).encode())

    def flag(tx):
        alerts.keep(tx, [alert(secret), alert("other")])
        outbox.enqueue(tx, [alert(secret, 1), alert("other", 2)], ["webhook"])
        alerts.admitted(tx, {secret: 0.5}, 5, 0)
        history.note(tx, pl.Series([secret]), np.ones(1), 0.1, 0)

    store.write(flag)
    verdicts.judge(store, "genuine", [secret, "other"], "ann")
    erases = [event("erase", secret), event("erase", "never stored")]
    assert serve(blank)("ingest").post("/api/v1/events", json=erases).json()["stored"] == 2
    until(lambda: not store.read(erasure.is_unfinished))

    assert "sé" not in records(store) + repr(everything(store))
    assert [json.loads(each)["account"] for each in blank.export("rejects")["payload"]] == [f"{secret}2", "x"]
    assert (blank.status()["rejected"], blank.status()["undelivered_alerts"]) == (2, 1)
    assert blank.alerts(reviewed=True)["account"].to_list() == ["other"]
    assert store.read(lambda tx: verdicts.trail(tx, None, 9))[0].accounts == ["other"]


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
        lambda tx: alerts.keep(tx, [alert("a"), alert("b", outward=False), alert("c", outward=False), alert("d", now)])
    )
    for time in (0, now):
        store.write(lambda tx: history.note(tx, pl.Series(["a"]), np.ones(1), 0.1, time))  # noqa: B023
    before = everything(store), records(store)
    retention.age_out(store, blank.settings, times.now(), stop)
    assert (everything(store), records(store)) == before

    settings = blank.settings.model_copy(
        update={f"keep_{what}_days": 10 for what in ("text", "rejects", "alerts", "scores")}
    )
    retention.age_out(store, settings, now, stop)
    ingest(store, *events)
    assert texts(store) == {("a", "old"): None, ("a", "new"): "hi", ("a", "undated"): "ho"}
    assert everything(store)[:3] == before[0][:3]
    assert sorted(blank.alerts(reviewed=True)["account"]) == ["c", "d"]
    assert store.read(lambda tx: history.of(tx, "a")) == [(now, 1)]
    assert blank.status()["rejected"] == 1
    retention.age_out(store, settings, now + 11 * DAY, stop)
    assert (blank.status()["rejected"], len(blank.export("rejects"))) == (0, 0)
