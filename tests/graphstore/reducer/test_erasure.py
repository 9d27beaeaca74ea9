import polars as pl

from graphstore.records.tombstones import erased_among
from graphstore.reducer import erasure
from tests.support.events import (
    accounts,
    event,
    everything,
    follow,
    ingest,
    label,
    tweet,
    unfollow,
)


def test_an_erased_account_leaves_no_trace_and_replay_does_not_bring_it_back(store, monkeypatch):
    monkeypatch.setattr(erasure, "_CHUNK_SIZE", 2)
    history = [follow(f"fan{n}", "secret", key="k") for n in range(5)] + [tweet("secret", str(n)) for n in range(5)]
    history += [follow("secret", "fan0", key="k"), unfollow("fan1", "secret", 2), event("delete", "secret", id="1")]
    ingest(store, *history, label("secret", "spammer"))
    ingest(store, event("erase", "secret"))
    assert ingest(store, *history, follow("late", "secret")).dropped == len(history) + 1
    assert "secret" not in repr(everything(store))
    assert {name: row["following"] for name, row in accounts(store).items()} == dict.fromkeys(
        ["fan0", "fan1", "fan2", "fan3", "fan4", "late"], 0
    )
    assert store.read(lambda tx: tx.tweets(pl.DataFrame({"id": ["3"]}))).is_empty()


def test_an_erased_accounts_handle_is_recognised_whether_it_came_before_the_erasure_or_with_it(store):
    ingest(store, event("profile", "1", handle="@Before"), event("profile", "3", handle="kept"))
    ingest(store, event("erase", "1"), event("erase", "2"), event("profile", "2", handle="with"))
    assert store.read(lambda tx: erased_among(tx, set(), {"before", "with", "kept"})) == {"before", "with"}


def test_replaying_an_erased_accounts_events_leaves_its_id_in_no_file(sqlite, tmp_path):
    erased = [f"{number}-secret" for number in range(0, 3_000, 7)]
    ingest(sqlite, *(event("erase", account) for account in erased))
    sqlite.write(lambda tx: tx.records.put("to forget", dict.fromkeys(erased)))
    sqlite.scrub()
    ingest(sqlite, *(follow(account, "hub") for account in (*erased, *(f"{n}-other" for n in range(3_000)))))
    assert [path.name for path in tmp_path.iterdir() if b"-secret" in path.read_bytes()] == []
