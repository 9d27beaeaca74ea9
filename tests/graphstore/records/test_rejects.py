import json

from graphstore.records import rejects
from graphstore.records.totals import totals
from tests.support.events import apply, event, follow, ingest


def test_a_wrong_event_that_names_an_erased_account_is_not_kept(store):
    ingest(store, follow("1", "2"), event("erase", "1"), event("follow", "1"))
    others = event("profile", "2", followers=1, created="never")
    apply(store, event("follow", "1"), b'{"account": "\\ud83d", "target": "1"', others)
    assert [json.loads(each.payload) for page in rejects.REJECTS.pages(store) for each in page.values()] == [others]
    assert store.read(totals)["rejected"] == 1
