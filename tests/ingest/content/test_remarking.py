"""After the lists change, the graph must be that of a clean ingest under the new ones."""

import gzip
import json
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice
from threading import Event
from zipfile import ZipFile

import pytest

from enwalk import settings
from enwalk.operations import list_jobs, lists
from graphstore import reducer
from graphstore.records import marking, watchlist
from graphstore.reducer import tweets as stored_tweets
from graphstore.reducer.erasure import SWEEPS
from graphstore.refresher import Refresher
from ingest.content import remarking, stored_lists
from ingest.content.stored_lists import ListsCache
from tests.support.events import accounts, apply, batch, event, everything, follow, ingest, tangle, tweet
from tests.support.waiting import until

NEW = {"blocklist": ["x.test"], "promotional": ["world"], "violent": ["hello"]}
POSTS = [tweet("ann", "1", "see http://bad.test/x"), tweet("bob", "1", "kauf jetzt"), follow("ann", "bob")]


@pytest.fixture
def with_lists(tmp_path):
    """Return a function that makes settings which name lists with these entries."""

    def with_lists(blocklist=None, promotional=None):
        given = {}
        if blocklist is not None:
            (tmp_path / "bad.txt").write_text(blocklist)
            given["blocklists"] = [tmp_path / "bad.txt"]
        if promotional is not None:
            (tmp_path / "words.txt").write_text(promotional)
            given["promotional_words"] = tmp_path / "words.txt"
        return settings.load(**given)

    return with_lists


def in_force(store, **changes):
    stored_lists.publish(store, changes)
    return ListsCache(store).current()


def settled(store):
    lists.remark(store)
    while store.read(lambda tx: tx.staleness()[0] or SWEEPS.all(tx)):
        Refresher(store).refresh_all()
    return everything(store)


def fraud(store):
    return {name: row["fraud_tweets"] for name, row in accounts(store).items()}


def without_deletes(events):
    return [each for each in events if each["type"] != "delete"]


def test_new_lists_give_the_graph_of_a_clean_ingest_even_if_the_work_is_cut_off(store, reference, monkeypatch):
    monkeypatch.setattr(marking, "PAGE_ACCOUNTS", 3)
    events = without_deletes(tangle(3, 300, 14))
    apply(store, *events, lists=in_force(store))
    stored_lists.publish(store, {"adult": ["hello"]})
    assert len(list(islice(remarking.run_steps(store, ListsCache(store)), 2))) == 2
    stored_lists.publish(store, NEW | {"adult": None})
    apply(reference, *events, lists=stored_lists.build_lists(NEW))
    assert settled(store) == settled(reference)
    assert sum(row["blocklisted_tweets"] for row in accounts(store).values()) > 0
    assert lists.remark(store) == 0


@pytest.mark.parametrize("seed", range(2))
def test_any_interleaving_of_writers_changes_and_steps_ends_in_that_graph(sqlite, reference, monkeypatch, seed):
    monkeypatch.setattr(marking, "PAGE_ACCOUNTS", 4)
    rng, events = random.Random(seed), without_deletes(tangle(seed, 120, 12))
    versions_seen = [replace(in_force(sqlite), latest=None)]
    passes = [iter(()), iter(())]
    for start in range(0, len(events), 10):
        apply(sqlite, *events[max(0, start - 5) : start + 10], lists=rng.choice(versions_seen))
        name = rng.choice(list(NEW))
        changed = in_force(sqlite, **{name: rng.choice([NEW[name], None, ["buy now"]])})
        versions_seen.append(replace(changed, latest=None))
        which = rng.randrange(2)
        if next(passes[which], None) is None:
            passes[which] = remarking.run_steps(sqlite, ListsCache(sqlite))
    stored_lists.publish(sqlite, NEW)
    lists.remark(sqlite)
    apply(sqlite, *events[:40], lists=versions_seen[0])
    for steps in passes:
        list(steps)
    apply(reference, *events, lists=stored_lists.build_lists(NEW))
    assert settled(sqlite) == settled(reference)


def test_a_writer_in_the_middle_of_its_transaction_is_not_missed(store):
    written, published = Event(), Event()
    ingest(store, POSTS[1], lists=in_force(store))
    old = batch(POSTS, in_force(store))

    def write(tx):
        reducer.apply(tx, old)
        written.set()
        published.wait(0.3)  # the change must wait for this transaction, so this runs out

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(store.write, write)
        written.wait()
        stored_lists.publish(store, {"blocklist": ["bad.test"]})
        lists.remark(store)
        published.set()
        writing.result()
    assert fraud(store) == {"ann": 1, "bob": 0}


def test_a_deleted_tweet_follows_the_blocklist_and_keeps_the_marks_of_its_words(store):
    ingest(store, tweet("ann", "1", "buy now http://x.test"), event("delete", "ann", id="1"), lists=in_force(store))
    stored_lists.publish(store, NEW)
    assert settled(store)[3] == {("ann", "1"): None}
    assert [accounts(store)["ann"][f"{kind}_tweets"] for kind in ("promotional", "blocklisted", "fraud")] == [1, 1, 1]


def test_an_account_that_is_erased_meanwhile_does_not_come_back(store):
    ingest(store, *POSTS, tweet("cat", "1", "hello"), lists=in_force(store))
    keys = batch([*POSTS, tweet("cat", "1")]).tweets.select("account", "id")
    ingest(store, event("erase", "ann"))
    apply(store, event("erase", "bob"))
    assert store.write(lambda tx: stored_tweets.remark(tx, keys, lambda tweets: tweets["marks"] | 2, 1)) == 1
    assert [row[0] for row in settled(store)[0]] == ["cat"]


def test_a_new_listing_may_alert_and_new_words_are_a_backlog(sqlite):
    ingest(sqlite, *POSTS, lists=in_force(sqlite))
    sqlite.write(watchlist.record_reader)
    stored_lists.publish(sqlite, {"blocklist": ["bad.test"], "promotional": ["kauf"]})
    assert lists.remark(sqlite) == 2
    assert sqlite.read(lambda tx: tx.staleness())[0] == 2
    for expected in ((["ann"], True), (["bob"], False)):
        ((key, entry),) = sqlite.read(watchlist.next_entries).items()
        assert (entry.accounts, entry.live) == expected
        sqlite.write(lambda tx: watchlist.remove(tx, {key: entry}))  # noqa: B023


def test_a_command_that_names_no_list_uses_those_in_force_until_they_are_reset(sqlite, with_lists):
    ingest(sqlite, *POSTS, lists=lists.in_force(sqlite, with_lists("bad.test", "kauf jetzt")))
    ingest(sqlite, *POSTS, tweet("cat", "1", "http://bad.test"), lists=lists.in_force(sqlite, with_lists()))
    assert (lists.remark(sqlite), fraud(sqlite)) == (0, {"ann": 1, "bob": 1, "cat": 1})
    list_jobs.reset(sqlite, with_lists(promotional="kauf jetzt"))
    assert (lists.remark(sqlite), fraud(sqlite)) == (2, {"ann": 0, "bob": 1, "cat": 0})


def test_a_lists_version_that_the_first_release_stored_opens_and_its_pass_goes_on(sqlite):
    ingest(sqlite, *POSTS, lists=in_force(sqlite))
    stored_lists.publish(sqlite, {"blocklist": ["bad.test"], "promotional": ["kauf"]})
    digests = sqlite.read(marking.lists_version).digests
    stored = {"number": 2, "digests": digests, "inherited": 0, "due": 0, "sweeping": 18, "sweeps": 1, "after": "ann"}
    sqlite.write(lambda tx: tx.records.put("store", {"lists": json.dumps(stored)}))
    assert (lists.remark(sqlite), fraud(sqlite)) == (1, {"ann": 0, "bob": 1})
    del stored["inherited"]
    written = json.loads(sqlite.read(lambda tx: tx.records.get("store", ["lists"]))["lists"])
    assert written == stored | {"sweeping": 0, "after": ""}


def test_erasure_takes_an_account_out_of_the_pass_that_stopped_at_it(sqlite, monkeypatch):
    monkeypatch.setattr(marking, "PAGE_ACCOUNTS", 1)
    ingest(sqlite, *POSTS, lists=in_force(sqlite))
    stored_lists.publish(sqlite, {"promotional": ["kauf"]})
    list(islice(remarking.run_steps(sqlite, ListsCache(sqlite)), 2))
    assert sqlite.read(marking.lists_version).after == "ann"
    ingest(sqlite, event("erase", "ann"))
    sqlite.write(stored_lists.remove_erased)
    assert sqlite.read(marking.lists_version).after == ""
    assert (lists.remark(sqlite), fraud(sqlite)) == (1, {"bob": 1})


def test_a_blocklist_may_be_packed_as_it_is_published(tmp_path):
    with ZipFile(tmp_path / "urlhaus.zip", "w") as archive:
        archive.writestr("csv.txt", '# id,url\r\n"1","http://a.test/x"\r\n')
    (tmp_path / "hosts.gz").write_bytes(gzip.compress("\ufeff0.0.0.0 b.test".encode()))
    found = lists.configured(settings.load(blocklists=[tmp_path / "urlhaus.zip", tmp_path / "hosts.gz"]))
    assert found.blocklist.entries == {"a.test/x", "b.test"}


def test_a_running_writer_follows_the_file_and_outlives_a_bad_download(sqlite, with_lists, monkeypatch, caplog):
    monkeypatch.setattr(list_jobs, "_POLL_SECONDS", 0.02)
    monkeypatch.setattr(stored_lists, "_CACHE_SECONDS", 0)
    with list_jobs.kept_current(sqlite, with_lists("other.test"), Event()) as live:
        apply(sqlite, *POSTS, lists=live)
        path = with_lists("bad.test").blocklists[0]
        until(lambda: fraud(sqlite)["ann"] == 1)
        path.write_text("<html>Not found</html>")
        until(lambda: "The list in force stays" in caplog.text)
        path.unlink()
        until(lambda: "cannot be read" in caplog.text)
        assert batch(POSTS[:1], live).tweets["marks"].item() % marking.VERSION_UNIT == 16
        path.write_bytes(b"# nothing today, Andr\xe9\n")
        until(lambda: fraud(sqlite)["ann"] == 0)
