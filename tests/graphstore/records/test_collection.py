"""Indexes, counters, erasure and retention must all follow from what a collection declares."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait

import msgspec
import pytest

from graphstore.records import lifecycle, tombstones
from graphstore.records.collection import (
    COLLECTIONS,
    Index,
    RecordCollection,
    Retention,
    account_key,
    in_key,
    in_key_prefix,
)
from tests.support.events import event, ingest
from tests.support.waiting import until


class Note(msgspec.Struct, frozen=True):
    number: int
    colour: str
    accounts: list[str] = []


BY_COLOUR = Index("note by colour", lambda note: [f"{note.colour} {note.number:03}"])


@pytest.fixture
def declare():
    """Declares collections that exist for one test only."""
    before = list(COLLECTIONS)
    yield RecordCollection
    COLLECTIONS[:] = before


@pytest.fixture
def notes(declare):
    return declare(
        "note",
        Note,
        accounts=lambda _, note: note.accounts,
        redact=lambda note, erased: Note(note.number, "redacted", [id for id in note.accounts if id not in erased]),
        indexes=(BY_COLOUR,),
        counted_as=lambda note: [note.colour],
        retention=Retention("keep_notes_days", lambda note, cutoff: note if note.number >= cutoff else None),
    )


def assert_holds(store, notes, expected):
    """The records, the index and the counters all agree with a plain dictionary."""
    colours = ("red", "blue", "redacted")
    assert store.read(notes.all) == expected
    assert store.read(notes.count) == len(expected)
    assert store.read(lambda tx: notes.counts(tx, colours)) == Counter(note.colour for note in expected.values())
    for colour in colours:
        found = store.read(lambda tx: BY_COLOUR.scan(tx, f"{colour} ", "", 999))  # noqa: B023
        assert list(found.values()) == sorted((key for key in expected if expected[key].colour == colour), key=int)


def test_indexes_and_counters_follow_any_series_of_writes(store, notes):
    rng, expected = random.Random(0), {}
    for _ in range(25):
        numbers = rng.sample(range(20), rng.randint(1, 8))
        values = {str(n): rng.choice([None, Note(n, "red"), Note(n, "blue")]) for n in numbers}
        store.write(lambda tx: notes.put(tx, values))  # noqa: B023
        expected = {key: note for key, note in (expected | values).items() if note}
        assert_holds(store, notes, expected)


def test_writers_at_once_lose_no_count(store, notes):
    def write(start):
        for number in range(start, start + 10):
            store.write(lambda tx: notes.put(tx, {str(number): Note(number, "red")}))  # noqa: B023

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write, (0, 5, 10)))
    assert_holds(store, notes, {str(number): Note(number, "red") for number in range(20)})


def test_a_count_and_a_page_read_only_their_own_records(sqlite, notes):
    sqlite.write(lambda tx: notes.put(tx, {str(n): Note(n, "red" if n < 3 else "blue") for n in range(900)}))

    def steps_and_answers(tx):
        steps = []
        tx.records._db.set_progress_handler(lambda: steps.append(1), 1)
        answers = notes.count(tx), notes.counts(tx, ["blue"])["blue"], BY_COLOUR.scan(tx, "red ", "000", 5)
        tx.records._db.set_progress_handler(None, 1)
        return len(steps), answers

    steps, answers = sqlite.read(steps_and_answers)
    assert answers == (900, 897, {"001": "1", "002": "2"})
    assert steps < 900


def test_records_that_were_stored_without_indexes_gain_them_once(store, notes):
    store.write(lambda tx: tx.records.put("note", {"1": '{"number": 1, "colour": "red"}'}))
    store.write(lambda tx: tx.records.put(BY_COLOUR.kind, {"blue 001": "an entry in an older form"}))
    assert lifecycle.build_indexes(store) == ["note"]
    assert lifecycle.build_indexes(store) == []
    assert_holds(store, notes, {"1": Note(1, "red")})


def test_an_erasure_reaches_a_new_collection_wherever_it_holds_the_id(store, declare, notes):
    keyed, prefixed = declare("keyed", int, accounts=in_key), declare("prefixed", int, accounts=in_key_prefix)
    links = declare("link", str, accounts=lambda *_: (), mentions=lambda link: link.split("/"))

    def write(tx):
        notes.put(tx, {"1": Note(1, "red", ["ann", "bob"]), "2": Note(2, "red", ["anna"])})
        keyed.put(tx, {"ann": 1, "anna": 2})
        prefixed.put(tx, {account_key("ann", "a"): 1, account_key("anna"): 2})
        links.put(tx, {"1": "site.test/@Ann_Handle", "2": "site.test/anna"})

    def assert_only_others_are_left():
        assert_holds(store, notes, {"1": Note(1, "redacted", ["bob"]), "2": Note(2, "red", ["anna"])})
        left = [store.read(each.all) for each in (keyed, prefixed, links)]
        assert left == [{"anna": 2}, {account_key("anna"): 2}, {"2": "site.test/anna"}]

    ingest(store, event("profile", "ann", handle="ann_handle"))
    store.write(write)
    ingest(store, event("erase", "ann"))
    lifecycle.erase(store, ["ann"])
    assert_only_others_are_left()
    store.write(write)  # A writer that read the account before the erasure cannot bring it back.
    assert_only_others_are_left()


def test_an_erasure_waits_for_a_writer_that_has_already_looked_for_tombstones(neo4j, declare, notes):
    keyed, erasures = declare("keyed", int, accounts=in_key), []

    def erase():
        ingest(neo4j, event("erase", "ann"))
        lifecycle.erase(neo4j, ["ann"])

    def write(tx):
        keyed.put(tx, {"ann": 1})
        notes.put(tx, {"1": Note(1, "red", ["ann", "bob"])})
        erasures.append(pool.submit(erase))
        until(lambda: neo4j.read(tombstones.exist))
        assert not wait(erasures, timeout=2).done

    with ThreadPoolExecutor(1) as pool:
        neo4j.write(write)
    erasures[0].result()
    assert neo4j.read(keyed.all) == {}
    assert_holds(neo4j, notes, {"1": Note(1, "redacted", ["bob"])})


def test_retention_applies_only_where_its_setting_is_set(store, declare, notes):
    undated = declare("undated", int, accounts=None, retention=Retention("keep_undated_days"))
    store.write(lambda tx: (notes.put(tx, {"1": Note(1, "red"), "5": Note(5, "red")}), undated.put(tx, {"old": 1})))
    lifecycle.expire(store, {"keep_undated_days": 90}, now=100)
    assert (store.read(notes.count), store.read(undated.all)) == (2, {"old": 1})
    store.write(lambda tx: undated.put(tx, {"new": 2}))
    lifecycle.expire(store, {"keep_notes_days": 3, "keep_undated_days": 110}, now=120)
    assert_holds(store, notes, {"5": Note(5, "red")})
    assert store.read(undated.all) == {"new": 2}
