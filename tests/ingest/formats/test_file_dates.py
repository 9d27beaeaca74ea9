"""The order of the day and the month, which the other dates of a file decide."""

import io
import random
import sys
from datetime import UTC, date, datetime, timedelta

import pytest

from enwalk.review import times as stored_times
from graphstore.runtime.errors import EnwalkError
from ingest import events
from ingest.files import sources
from tests.support.events import follow
from tests.support.platforms import json_lines


def table(*cells):
    return "follower,followed,time\n" + "".join(f"a,b{number},{cell}\n" for number, cell in enumerate(cells))


def days(batch):
    return [str(stored_times.to_datetime(time).date()) for time in batch.follows["time"]]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["01/02/2024", "01/13/2024"], ["2024-01-02", "2024-01-13"]),
        (["01/02/2024 9:30 PM", "13/01/2024 14:30"], ["2024-02-01", "2024-01-13"]),
        (["Tue 1/2/24", "Sat 1/13/24"], ["2024-01-02", "2024-01-13"]),
        (["01-02-03", "99-12-31"], ["2001-02-03", "1999-12-31"]),
        (["01.02.2024", "2024-03-04"], ["2024-02-01", "2024-03-04"]),
    ],
)
def test_one_cell_settles_its_column(checked_file, cells, expected):
    assert days(checked_file(table(*cells))) == expected
    assert days(checked_file(json_lines(*(follow("a", "b", time=cell) for cell in cells)))) == expected


@pytest.mark.parametrize("form", ["%m/%d/%Y", "%d/%m/%Y"])
def test_the_cell_that_settles_a_column_may_be_far_below(checked_file, monkeypatch, form):
    monkeypatch.setattr(sources, "_CHUNK_BYTES", 100)
    rng = random.Random(0)
    written = [*(date(2024, rng.randint(1, 12), rng.randint(1, 12)) for _ in range(50)), date(2024, 5, 31)]
    assert days(checked_file(table(*(day.strftime(form) for day in written)))) == list(map(str, written))


def test_a_pipe_is_settled_too(project, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(table("01/02/2024", "01/13/2024").encode())))
    assert project.ingest("-").stored == 2


def test_a_column_with_both_orders_settles_nothing(checked_file):
    found = checked_file(table("01/02/2024", "01/13/2024", "14/01/2024"))
    assert (days(found), [reject.position for reject in found.rejects]) == (["2024-01-13", "2024-01-14"], [2])


def test_if_no_cell_settles_it_the_message_names_an_option(run, save):
    save("file", "id,account,text,time\n1,ann,Hi,01/02/2024\n")
    assert "--dates day-first or --dates month-first" in run("ingest", "file", code=1).stderr
    run("ingest", "file", "--dates", "day-first")
    assert "2024-02-01T00:00:00Z" in run("export", "accounts").stdout


def test_a_replay_knows_the_order_of_the_file(project, save, monkeypatch):
    year = (datetime.now(UTC) + timedelta(days=800)).year
    with pytest.raises(EnwalkError, match="future"):
        project.ingest(save("file", f"id,account,text,time\n1,ann,Hi,01/02/{year}\n2,bob,Hi,01/13/{year}\n"))
    monkeypatch.setattr(events, "DAY", 10**17)
    assert project.replay().stored == 2
    assert project.export("accounts")["first_tweet"].dt.date().to_list() == [date(year, 1, 2), date(year, 1, 13)]
