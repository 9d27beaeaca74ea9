"""Ids that a spreadsheet or a database has changed by taking them for numbers."""

import json

import pytest

from graphstore.runtime.errors import EnwalkError
from ingest.files import sources
from tests.support.events import follows


def pairs(batch):
    return batch.follows["follower", "followed"].rows()


ROUNDED = ["4.0211873355021E+017", "8.76543e+17", "8,76543E+17", "1.2E18", "1E+18", "4e17", "1168529001599533056.0", "1,234,567", "1.234.567"]  # fmt: skip


def test_ids_written_as_floats_are_mended_among_numbers_only(checked_file):
    assert pairs(checked_file("follower;followed\n1001.0;1002\n1003,00;1004.0\n")) == [
        ("1001", "1002"),
        ("1003", "1004"),
    ]
    assert pairs(checked_file("follower,followed\n2.0,ann\nbob,NA\n1e5,null\n")) == [
        ("2.0", "ann"),
        ("bob", "NA"),
        ("1e5", "null"),
    ]
    mapped = checked_file(json.dumps({"a": 1001.0, "b": "NA"}), columns={"follower": "a", "followed": "b"})
    assert pairs(mapped) == [("1001", "NA")]


@pytest.mark.parametrize("missing", ["NULL", "nan", "NA", "None", "\\N", "#N/A", "<NA>"])
def test_a_missing_id_among_numbers_is_rejected_and_a_replay_does_not_store_it(project, save, missing):
    summary = project.ingest(save("file", f"follower,followed\nann,1002\nbob,{missing}\n"))
    assert (summary.rejected, project.replay().stored, follows(project.store)) == (1, 0, [("ann", "1002")])


def test_a_column_is_known_to_hold_numbers_in_its_later_parts_too(checked_file, monkeypatch):
    monkeypatch.setattr(sources, "_CHUNK_BYTES", 30)
    found = checked_file("id,account,text\n1,1001,x\n2,1002,x\n" + "3,NULL,x\n" * 20)
    assert (len(found.tweets), len(found.rejects)) == (2, 20)


@pytest.mark.parametrize("id", ROUNDED)
def test_a_rounded_id_is_rejected_however_it_is_spelled(checked_file, project, save, id):
    found = checked_file(f"follower;followed\n{id};1002\n1001;1002\n")
    assert (pairs(found), ["may be rounded" in each.reason for each in found.rejects]) == ([("1001", "1002")], [True])
    with pytest.raises(EnwalkError, match=r"line 2: .*may be rounded"):
        project.label(label="spammer", file=save("bans", f'1001\n"{id}"\n'))
    assert project.status()["accounts"] == 0
