"""Stored rejects are read again in the format that they came from."""

import pytest

from graphstore.runtime.errors import EnwalkError
from ingest import events
from tests.ingest.helpers import parquet, workbook
from tests.support import platforms as p
from tests.support.events import texts
from tests.support.platforms import json_lines


def test_rejects_of_every_kind_are_replayed_once_their_time_has_come(project, save, monkeypatch):
    soon = "2100-01-01T00:00:00Z"
    save("in/v1", json_lines(p.v1_tweet("1", "1", "v1", created_at=soon)))
    save("in/twitter7", p.twitter7("ann", "snap", soon))
    save("in/cresci", f"id,user_id,text,created_at\n1,2,cresci,{soon}\n")
    save("own/table", f"n,who,body,at\n1,3,table,{soon}\n")
    save("own/json", json_lines({"n": 1, "who": 4, "body": "json", "at": soon}))
    save("own/parquet", parquet(n=[1], who=[5], body=['"parquet",\n2'], at=[soon]))
    save("own/xlsx", workbook([["n", "who", "body", "at"], [1, 6, "xlsx", soon]]))
    for folder, options in (("in", {}), ("own", {"columns": "id=n,account=who,text=body,time=at"})):
        with pytest.raises(EnwalkError, match="over a day in the future"):
            project.ingest(folder, **options)
    before = project.export("rejects")
    assert (project.replay().stored, project.export("rejects").equals(before), len(before)) == (0, True, 8)

    monkeypatch.setattr(events, "DAY", 10**17)
    assert (project.replay().stored, project.status()["rejected"]) == (8, 0)
    assert set(texts(project.store).values()) == {
        "v1",
        "snap",
        "cresci",
        "table",
        "json",
        '"parquet",\n2',
        "xlsx",
    }
